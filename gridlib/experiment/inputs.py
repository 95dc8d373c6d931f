"""XPs as the values of other XPs: how they are spelt, and how they are named for people."""

from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import UsageError
from ..store.layout import Store
from .core import Experiment, stored_xp
from .names import name_of
from .placeholders import INPUT, substitute
from .tags import MAIN
from .xp import XP, XPFile

MAX_DEPTH = 3
"""How many inputs of inputs a name looks through. Beyond that it has a signature."""
is_exploring = ContextVar("is_exploring", default=False)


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


class Described(NamedTuple):
    """An XP whose inputs are told by their own parameters, as in `data.vocab=8000`."""

    sig: str
    stage: str
    label: str | None
    repetition: int
    delta: list[list[Any]]
    config: dict[str, Any]
    input_keys: list[str]
    interpolations: Mapping[str, Any] = {}

    @property
    def name(self) -> str:
        return name_of(self.delta, self.input_keys)


def described(
    xps: Iterable[Experiment], hides_secrets: bool = False
) -> list[Experiment | Described]:
    """An XP without inputs stays as it is. An input that is not among `xps` is read."""
    xps = list(xps)
    known = {xp.sig: xp for xp in xps}

    def describe(xp: Experiment, depth: int) -> Experiment | Described:
        if hides_secrets:
            xp = xp.without_secrets()
        if not xp.inputs:
            return xp
        delta = dict(xp.delta)
        config = dict(xp.config)
        interpolations = dict(xp.interpolations)
        keys = []
        for key, value in (delta | config).items():
            match = INPUT.match(value) if isinstance(value, str) else None
            sig = match[1] if match and depth < MAX_DEPTH else None
            if sig and sig not in known:
                known[sig] = input_xp(xp, sig)
            if sig and known[sig].main_name:
                inner = describe(known[sig], depth + 1)
                config[key] = known[sig].stage + value.partition("}")[2]
                config |= _below(key, inner.config)
                delta |= _below(key, dict(inner.delta)) if key in delta else {}
                interpolations |= _below(key, inner.interpolations)
                keys.append(key)
            else:
                config[key] = substitute(value, lambda found: found[1], INPUT)
            if key in delta and config[key] != value:
                delta[key] = config[key]
        items = [[key, value] for key, value in delta.items()]
        return Described(
            xp.sig, xp.stage, xp.label, xp.repetition, items, config, keys, interpolations
        )

    return [describe(xp, 0) for xp in xps]


def input_xp(xp: Experiment, sig: str) -> Experiment:
    return xp.peers.get(sig) or stored_xp(xp.store, sig, xp.store.xp(sig).record_if_readable())


def _below(key: str, values: Mapping[str, Any]) -> dict[str, Any]:
    return {f"{key}.{name}": value for name, value in values.items() if name != MAIN}
