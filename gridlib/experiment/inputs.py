"""XPs as the values of other XPs."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..errors import UsageError
from ..store.layout import Store
from .core import Experiment, stored_xp
from .xp import XP, XPFile


def with_inputs(value: Any, spell: Callable[[XP | XPFile], Any]) -> Any:
    """Replace each XP, at any depth of lists, tuples and dicts."""
    if isinstance(value, XP | XPFile):
        return spell(value)
    if type(value) in (list, tuple):
        return type(value)(with_inputs(item, spell) for item in value)
    if type(value) is dict:
        return {key: with_inputs(item, spell) for key, item in value.items()}
    return value


def spelt(value: XP | XPFile, store: Store) -> Path:
    file = value / "" if isinstance(value, XP) else value
    other = file.xp.folder.parents[1]
    if other != store.root:
        raise UsageError(
            f"XP {file.xp.sig} is in the store {other}, and an XP in {store.root} cannot need it. "
            "Declare it here with launcher.using(main), or pass its `folder` as a plain path."
        )
    return Path(str(file))


def input_xp(xp: Experiment, sig: str) -> Experiment:
    return xp.peers.get(sig) or stored_xp(xp.store, sig, xp.store.xp(sig).record_if_readable())
