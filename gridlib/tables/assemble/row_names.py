"""Naming the rows of a table by what differs among the XPs of each main."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from ...experiment.core import Experiment
from ...experiment.inputs import MAX_DEPTH, Described
from ...experiment.names import name_of, split_names
from ...experiment.tags import MAIN


class Names(NamedTuple):
    short: list[str]
    described: list[Experiment | Described]
    shared: str
    """If there is one main: the parameters that all its XPs have."""
    headings: dict[str, str]
    """By the `name` of each main."""


def names_of(told: list[Experiment | Described]) -> Names:
    blocks = defaultdict(list)
    for position, xp in enumerate(told):
        blocks[xp.config.get(MAIN, "")].append(position)
    short = [""] * len(told)
    headings = {}
    shared = ""
    said: list[list[Any]] = []
    for main, positions in blocks.items():
        names, shared = _names([told[position] for position in positions], said)
        headings[main] = ", all with ".join(filter(None, [told[positions[0]].stage, shared]))
        for position, name in zip(positions, names, strict=True):
            short[position] = name
    return Names(short, told, "" if len(blocks) > 1 else shared, headings)


def _names(xps: Sequence[Experiment | Described], said: list[list[Any]]) -> tuple[list[str], str]:
    """`said` collects what headings say. After `vocab=8000`, no row needs `data.vocab=8000`."""
    if all(xp.label for xp in xps):
        experiments = [str(xp.config.get("name", xp.config.get("@name", ""))) for xp in xps]
        several = len(set(experiments)) > 1
        return [
            _labelled(xp, name if several else "")
            for xp, name in zip(xps, experiments, strict=True)
        ], ""
    inputs = {key for xp in xps if isinstance(xp, Described) for key in xp.input_keys}
    common = [item for item in xps[0].delta if all(item in xp.delta for xp in xps)]
    said += common
    needless, known = [item for item in common if item[0] == MAIN], said
    keys = {key for xp in xps for key, _ in xp.delta} if inputs else set()
    for _ in range(MAX_DEPTH):
        known = [[f"{key}.{name}", value] for key in inputs for name, value in known]
        named = ((key, value) for key, value in known if key in keys)
        needless += [[k, v] for k, v in named if all(xp.config.get(k, v) == v for xp in xps)]
    deltas = [[i for i in xp.delta if i not in needless] if needless else xp.delta for xp in xps]
    names, shared = split_names(deltas, [xp.config for xp in xps], inputs)
    if len(xps) == 1:
        names = [name_of((item for item in deltas[0] if item[0] != "@command"), inputs)]
        shared = name_of(item for item in deltas[0] if item[0] == "@command")
    return [name or ("(base)" if shared else "(defaults)") for name in names], shared


def _labelled(xp: Experiment | Described, experiment: str) -> str:
    return " ".join(
        filter(None, [experiment, xp.label, f"#{xp.repetition}" if xp.repetition else ""])
    )
