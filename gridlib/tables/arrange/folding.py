"""Taking together the XPs that differ only in their seed, or in some other keys."""

import json
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ...errors import UsageError
from ...experiment.names import split_names
from ...experiment.state import State
from ...experiment.tags import REPETITION
from ...experiment.values import flatten
from ...metrics.names import the_one
from ...ranking.statistics import estimate, number_in
from ..assemble.code_versions import Versions, mixed_files
from ..assemble.cost import total
from ..measure.best_entry import needed_direction
from ..row import Row


def parameter_names(rows: Sequence[Row]) -> dict[str, None]:
    return dict.fromkeys(key for row in rows for key in row.parameters)


def folded_keys(over: Iterable[str], names: Collection[str]) -> list[str]:
    keys = [the_one(word, names, "parameter") for word in over if word != "repetition"]
    return [*keys, REPETITION]


def fold_rows(
    rows: Sequence[Row],
    over: Iterable[str],
    spread: str | None = None,
    versions: Versions | None = None,
) -> list[Row]:
    """A row for each group. Only its completed XPs count in its means."""
    varied = varied_keys(rows, besides=folded_keys(over, parameter_names(rows)) if rows else ())
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(json.dumps([row.parameters.get(key) for key in varied]), []).append(row)
    firsts = [members[0].parameters for members in groups.values()]
    # A default is named too: a table in a paper has no base to compare with.
    deltas = [[(key, own[key]) for key in varied if key in own] for own in firsts]
    labels, _ = split_names(deltas, firsts, {key for row in rows for key in row.input_keys})
    folded = []
    for label, members in zip(labels, groups.values(), strict=True):
        done = [row for row in members if row.state is State.COMPLETED]
        name = label or (members[0].short_name if len(rows) == 1 else "(base)")
        means = _means([row.metrics for row in done], spread)
        folded.append(mean := replace(members[0], short_name=name, metrics=means, members=members))
        mean.stale = any(row.stale for row in members)
        mean.is_superseded = all(row.is_superseded for row in members)
        mean.is_mixed = bool(mixed_files(done, versions or {}))
        mean.code = " ".join(dict.fromkeys(code for row in done for code in row.all_code)) or None
        mean.elapsed_s = total([row.elapsed_s for row in members])
        mean.gpu_hours = total([row.gpu_hours for row in members])
    return folded


def ranked(
    rows: Sequence[Row], metric: str, over: Sequence[str], directions: Mapping[str, str]
) -> tuple[list[Row], list[Row]]:
    """The completed rows, the best first, and those that have no number for the metric.

    With `over`, groups are ranked by their means, and each is represented by its best row.
    """
    done = {row: flatten(row.metrics) for row in rows if row.state is State.COMPLETED}
    name = the_one(metric, {key for values in done.values() for key in values})
    sign = 1 if needed_direction(name, directions) == "min" else -1
    numbers = {row: number_in(values.get(name)) for row, values in done.items()}
    scores = {row: sign * n for row, n in numbers.items() if n is not None and not math.isnan(n)}
    groups = [own.members for own in fold_rows(rows, over)] if over else [[row] for row in rows]
    # The mean of a config that was stopped would be that of its luckier seeds.
    groups = [group for group in groups if all(row.state is not State.STOPPED for row in group)]
    # As in a table, a NaN spoils its group's mean.
    groups = [[row for row in group if numbers.get(row) is not None] for group in groups]
    groups = [group for group in groups if group and all(row in scores for row in group)]
    if not groups:
        raise UsageError(f"no completed XP has a number for {name}.")
    groups.sort(key=lambda group: sum(scores[row] for row in group) / len(group))
    unranked = [row for row in done if row not in scores]
    return [min(group, key=scores.__getitem__) for group in groups], unranked


def varied_keys(rows: Sequence[Row], besides: Iterable[str] = ()) -> list[str]:
    """The parameters that count in signatures, and that are not the same in every row."""
    hashed = {key for row in rows for key in (*dict(row.delta), *row.kept)}
    return [key for key in sorted(hashed.difference(besides)) if _varies(key, rows)]


def _varies(key: str, rows: Sequence[Row]) -> bool:
    first = repr(rows[0].parameters.get(key))
    return any(repr(row.parameters.get(key)) != first for row in rows)


def _means(trees: Sequence[Mapping[str, Any]], spread: str | None) -> dict[str, Any]:
    means: dict[str, Any] = {}
    for key in dict.fromkeys(key for tree in trees for key in tree):
        values = [tree[key] for tree in trees if key in tree]
        if subtrees := [value for value in values if isinstance(value, Mapping)]:
            means[key] = _means(subtrees, spread)
        elif numbers := [number for number in map(number_in, values) if number is not None]:
            means[key] = estimate(numbers, spread)
    return means
