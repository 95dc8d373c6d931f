"""Naming the rows of a table by what differs among the XPs of each main."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ...experiment.core import Experiment
from ...experiment.inputs import Described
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
    for main, positions in blocks.items():
        names, shared = _names([told[position] for position in positions])
        headings[main] = ", all with ".join(filter(None, [told[positions[0]].stage, shared]))
        for position, name in zip(positions, names, strict=True):
            short[position] = name
    return Names(short, told, "" if len(blocks) > 1 else shared, headings)


def _names(xps: Sequence[Experiment | Described]) -> tuple[list[str], str]:
    """Each one's name, and what they share."""
    if all(xp.label for xp in xps):
        return _labels(xps), ""
    inputs = {key for xp in xps if isinstance(xp, Described) for key in xp.input_keys}
    deltas = [[item for item in xp.delta if item[0] != MAIN] for xp in xps]
    names, shared = split_names(deltas, [xp.config for xp in xps], inputs)
    if len(xps) == 1:
        names = [name_of((item for item in deltas[0] if item[0] != "@command"), inputs)]
        shared = name_of(item for item in deltas[0] if item[0] == "@command")
    return [name or ("(base)" if shared else "(defaults)") for name in names], shared


def _labels(xps: Sequence[Experiment | Described]) -> list[str]:
    experiments = [str(xp.config.get("name", xp.config.get("@name", ""))) for xp in xps]
    are_several = len(set(experiments)) > 1
    labels = []
    for xp, experiment in zip(xps, experiments, strict=True):
        parts = [are_several and experiment, xp.label, xp.repetition and f"#{xp.repetition}"]
        labels.append(" ".join(str(part) for part in parts if part))
    return labels
