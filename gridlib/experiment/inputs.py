"""XPs as the values of other XPs: how they are spelt, and how they are named for people."""

import functools
import hashlib
from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import UsageError
from ..store.layout import Store
from ..store.xp.checkpoints import IN_A_CHECKPOINT
from .core import Experiment, stored_xp
from .input_paths import sig_of, step_in
from .names import name_of
from .needs import source_of
from .placeholders import INPUT, substitute
from .tags import FROM, MAIN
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
    source: str = ""
    """For a branch, as in `97d170e1@200`."""

    @property
    def name(self) -> str:
        return name_of(self.delta, self.input_keys)


def described(
    xps: Iterable[Experiment], hides_secrets: bool = False
) -> list[Experiment | Described]:
    """An XP without inputs stays as it is. An input that is not among `xps` is read."""
    xps = list(xps)
    known = {xp.sig: xp for xp in xps}

    @functools.cache
    def lineage(sig: str) -> str:
        """A digest of how a branch differs from its sources. Unlike a sig, its seeds share it."""
        xp = known[sig]
        path = source_of(xp.config)
        if not path:
            return ""
        if sig_of(path) not in known:
            known[sig_of(path)] = input_xp(xp, sig_of(path))
        source = known[sig_of(path)]
        keys = sorted({key for key, _ in (*xp.delta, *source.delta)} - {FROM})
        pairs = [(key, source.config.get(key), xp.config.get(key)) for key in keys]
        changes = [(key, old) for key, old, new in pairs if repr(old) != repr(new)]
        story = step_in(path), changes, lineage(source.sig)
        return hashlib.sha1(repr(story).encode()).hexdigest()[:8]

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
                place = _place_of(key, known[sig].stage, value.partition("}")[2])
                config |= place
                delta |= place if key in delta else {}
                config |= _below(key, inner.config)
                delta |= _below(key, dict(inner.delta)) if key in delta else {}
                interpolations |= _below(key, inner.interpolations)
                keys.append(key)
            elif key == FROM and depth == MAX_DEPTH:
                config[key] = f"(lineage {lineage(xp.sig)})"
            else:
                config[key] = substitute(value, lambda found: found[1], INPUT)
            if key in delta and config[key] != value:
                delta[key] = config[key]
        items = [[key, value] for key, value in delta.items()]
        source = IN_A_CHECKPOINT.sub(r"@\1", source_of(xp.config))
        return Described(
            xp.sig, xp.stage, xp.label, xp.repetition, items, config, keys, interpolations, source
        )

    return _without_inherited([describe(xp, 0) for xp in xps])


def _place_of(key: str, stage: str, path: str) -> dict[str, Any]:
    """An input's main, its file and its checkpoint's step. A branch has its source's main."""
    checkpoint = IN_A_CHECKPOINT.match(path)
    if key == FROM:
        return {key: int(checkpoint[1]) if checkpoint else "end"}
    if checkpoint:
        return {key: stage + path[checkpoint.end() :], f"{key}.@step": int(checkpoint[1])}
    return {key: stage + path}


def _without_inherited(told: list[Experiment | Described]) -> list[Experiment | Described]:
    """`@from.lr` says nothing if every branch has its source's `lr`, and would part their seeds."""
    staged = [xp for xp in told if isinstance(xp, Described)]
    keys = {key for xp in staged for key in (*xp.config, *dict(xp.delta)) if f"{FROM}." in key}
    if not keys:
        return told
    values = [dict(xp.delta) | xp.config for xp in staged]
    inherited = {key for key in keys if all(_is_inherited(key, each) for each in values)}

    def shortened(xp: Described) -> Described:
        delta = [item for item in xp.delta if item[0] not in inherited]
        config = {key: value for key, value in xp.config.items() if key not in inherited}
        return xp._replace(delta=delta, config=config)

    return [shortened(xp) if isinstance(xp, Described) else xp for xp in told]


def _is_inherited(key: str, values: Mapping[str, Any]) -> bool:
    """It also is for an XP that is no such branch."""
    branch, _, name = key.rpartition(f"{FROM}.")
    return branch + FROM not in values or repr(values.get(key)) == repr(values.get(branch + name))


def input_xp(xp: Experiment, sig: str) -> Experiment:
    return xp.peers.get(sig) or stored_xp(xp.store, sig, xp.store.xp(sig).record_if_readable())


def _below(key: str, values: Mapping[str, Any]) -> dict[str, Any]:
    return {f"{key}.{name}": value for name, value in values.items() if name != MAIN}
