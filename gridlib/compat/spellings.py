"""Dora's spellings on gridlib's own classes. Other projects never see them."""

import functools
from collections.abc import Callable
from typing import Any

from ..experiment.xp import XP, experiment_of
from ..mains.base import Main


def add_to_mains_and_xps() -> None:
    for kind, find in ((Main, lambda main: main), (XP, _main_of)):
        kind.dora = property(find, doc="The main, under Dora's name for its settings.")  # type: ignore[union-attr]


@functools.cache
def add_to_grids() -> None:
    """Apart from the others, since a job need not import these classes."""
    from ..explore.launcher import Launcher
    from ..status.sheep import Sheep

    Launcher._argv = property(lambda launcher: launcher.get_xp().argv)  # type: ignore[attr-defined]
    for name in ("state", "is_done"):
        setattr(Sheep, name, _with_mode(getattr(Sheep, name)))


def _main_of(xp: XP) -> Any:
    owner = experiment_of(xp).owner
    return owner and owner.main


def _with_mode(method: Callable[[Any], Any]) -> Callable[..., Any]:
    """`mode` tells submitit how fresh a state must be. Here it has no effect."""

    def call(self: Any, mode: str = "standard") -> Any:
        return method(self)

    call.__doc__ = method.__doc__
    return call
