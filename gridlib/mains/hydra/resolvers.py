"""Keeping what changes from one launch to the next, such as the time or an id, out of configs."""

import contextlib
import functools
import time
from collections.abc import Iterator
from typing import Any

from omegaconf import OmegaConf
from omegaconf.basecontainer import BaseContainer

TRIES = 24
"""So that even a resolver that tosses a coin gives itself away."""
TRIES_S = 0.1


class Resolvers:
    def __init__(self) -> None:
        self._varies = {"now": True, "hydra": True}

    @contextlib.contextmanager
    def steady(self, for_signature: bool) -> Iterator[list[str]]:
        """Within it a varying resolver fails, so that its value stays as it is written.

        A call with fixed arguments may be a clock that has not ticked yet, so a signature never
        takes its value. Yields the names of the resolvers that were stopped.
        """
        registered, stopped = dict(BaseContainer._resolvers), list[str]()

        def guarded(name: str, config: Any, *call: Any) -> Any:
            resolve = functools.partial(registered[name], config, *call)
            is_fixed = for_signature and not any("${" in text for text in call[-1])
            if not is_fixed and name not in self._varies:
                self._varies[name] = _varies(config, resolve)
            if is_fixed or self._varies[name]:
                stopped.append(name)
                raise ValueError(f"{name} is resolved in the job")
            return resolve()

        own = [name for name in registered if not name.startswith("oc.")]
        BaseContainer._resolvers.update({name: functools.partial(guarded, name) for name in own})
        try:
            yield stopped
        finally:
            BaseContainer._resolvers.update(registered)


def _varies(config: Any, resolve: Any) -> bool:
    results, end = set[str](), time.monotonic() + TRIES_S
    for tries in range(TRIES):
        if len(results) > 1 or (tries > 1 and time.monotonic() > end):
            break
        OmegaConf.clear_cache(config)
        results.add(repr(resolve()))
    return len(results) > 1
