"""Taking together the XPs that differ only in their seed, or in some other keys."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..experiment.names import split_names
from ..experiment.state import State
from ..experiment.tags import REPETITION
from .metrics import the_one
from .row import Row
from .statistics import estimate, number_in


def parameter_names(rows: Sequence[Row]) -> dict[str, None]:
    return dict.fromkeys(key for row in rows for key in row.parameters)


def folded_keys(over: Iterable[str], names: Collection[str]) -> list[str]:
    keys = [the_one(word, names, "parameter") for word in over if word != "repetition"]
    return [*keys, REPETITION]


def fold_rows(rows: Sequence[Row], over: Iterable[str]) -> list[Row]:
    """A row for each group. Only its completed XPs count in its means."""
    varied = varied_keys(rows, besides=folded_keys(over, parameter_names(rows)) if rows else ())
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(json.dumps([row.parameters.get(key) for key in varied]), []).append(row)
    firsts = [members[0].parameters for members in groups.values()]
    # A default is named too: a table in a paper has no base to compare with.
    deltas = [[(key, own[key]) for key in varied if key in own] for own in firsts]
    labels, _ = split_names(deltas, firsts)
    folded = []
    for label, members in zip(labels, groups.values(), strict=True):
        done = [row.metrics for row in members if row.state is State.COMPLETED]
        name, means = label or "(base)", _means(done)
        folded.append(replace(members[0], short_name=name, metrics=means, members=members))
    return folded


def varied_keys(rows: Sequence[Row], besides: Iterable[str] = ()) -> list[str]:
    """The parameters that count in signatures, and that are not the same in every row."""
    hashed = {key for row in rows for key in (*dict(row.delta), *row.kept)}
    keys = sorted(hashed.difference(besides))
    return [key for key in keys if len({json.dumps(row.parameters.get(key)) for row in rows}) > 1]


def _means(trees: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    means: dict[str, Any] = {}
    for key in dict.fromkeys(key for tree in trees for key in tree):
        values = [tree[key] for tree in trees if key in tree]
        if subtrees := [value for value in values if isinstance(value, Mapping)]:
            means[key] = _means(subtrees)
        elif numbers := [number for number in map(number_in, values) if number is not None]:
            means[key] = estimate(numbers)
    return means
