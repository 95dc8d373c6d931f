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
OF_A_RUN = ("now", "hydra")
"""Hydra's own resolvers, whose values belong to one run."""


class Resolvers:
    def __init__(self) -> None:
        self._varies: dict[tuple[str, Any], bool] = {}
        self._fixed: dict[tuple[str, Any], Any] = {}
        """The first value of each call with fixed arguments, so that no tick makes a difference."""

    @contextlib.contextmanager
    def steady(self, for_signature: bool) -> Iterator[list[str]]:
        """Within it a varying resolver fails, so that its value stays as it is written.

        Text that a call makes of fixed arguments, or any value that it makes of none, may be from
        a clock that has not ticked yet. So a signature never takes it. Yields the names of the
        resolvers that were stopped.
        """
        registered, stopped = dict(BaseContainer._resolvers), list[str]()

        def guarded(name: str, config: Any, *call: Any) -> Any:
            resolve, texts = functools.partial(registered[name], config, *call), call[-1]
            is_fixed = not any("${" in text for text in texts)
            key = (name, texts if is_fixed else None)
            if name not in OF_A_RUN and key not in self._varies:
                self._varies[key] = _varies(config, resolve)
            if not self._varies.get(key, True):
                if is_fixed and key not in self._fixed:
                    self._fixed[key] = resolve()
                value = self._fixed[key] if is_fixed else resolve()
                if not (for_signature and is_fixed and (isinstance(value, str) or not any(texts))):
                    return value
            stopped.append(name)
            raise ValueError(f"{name} is resolved in the job")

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
