"""Keeping what changes from one launch to the next, such as the time or an id, out of configs."""

import contextlib
import functools
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from omegaconf import OmegaConf
from omegaconf.basecontainer import BaseContainer

TRIES = 24
"""So that even a resolver that tosses a coin gives itself away."""
TRIES_S = 0.1
OF_A_RUN = ("now", "hydra")
"""Hydra's own resolvers, whose values belong to one run."""


class Call(NamedTuple):
    """One use of a resolver, as in `${oc.env:HOME}`."""

    resolver: str
    config: Any
    values: tuple[Any, ...]
    texts: tuple[str, ...]
    """The values as they are written."""
    resolve: Callable[[], Any]


@contextlib.contextmanager
def intercepted(names: Iterable[str], handle: Callable[[Call], Any]) -> Iterator[None]:
    """Within it, `handle` gets each call of these resolvers."""
    registered = dict(BaseContainer._resolvers)

    def intercept(name: str, config: Any, parent: Any, node: Any, values: Any, texts: Any) -> Any:
        resolve = functools.partial(registered[name], config, parent, node, values, texts)
        return handle(Call(name, config, values, texts, resolve))

    BaseContainer._resolvers.update({name: functools.partial(intercept, name) for name in names})
    try:
        yield
    finally:
        BaseContainer._resolvers.update(registered)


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
        stopped: list[str] = []

        def guarded(call: Call) -> Any:
            is_fixed = not any("${" in text for text in call.texts)
            key = (call.resolver, call.texts if is_fixed else None)
            if key not in self._varies:
                self._varies[key] = call.resolver in OF_A_RUN or _varies(call)
            if not self._varies[key]:
                if not is_fixed:
                    return call.resolve()
                if key not in self._fixed:
                    self._fixed[key] = call.resolve()
                may_be_a_clock = isinstance(self._fixed[key], str) or not any(call.texts)
                if not (for_signature and may_be_a_clock):
                    return self._fixed[key]
            stopped.append(call.resolver)
            raise ValueError(f"{call.resolver} is resolved in the job")

        names = [name for name in BaseContainer._resolvers if not name.startswith("oc.")]
        with intercepted(names, guarded):
            yield stopped


def _varies(call: Call) -> bool:
    results: set[str] = set()
    end = time.monotonic() + TRIES_S
    for tries in range(TRIES):
        if len(results) > 1 or (tries > 1 and time.monotonic() > end):
            break
        OmegaConf.clear_cache(call.config)
        results.add(repr(call.resolve()))
    return len(results) > 1
