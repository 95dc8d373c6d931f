"""The notes under a table that cast doubt on a winner."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from ...experiment.values import flatten
from ...explore.declaration import Declaration
from ...ranking.checks import edge_among, was_still_improving
from ...ranking.configs import SEED, runs_of, varied_keys
from ...ranking.objective import Objective
from ...ranking.statistics import mean, number_in
from ...status.status import Status
from ...tables.measure.histories import history_of
from ...tables.measure.metrics import metrics_of
from ...text import count, float_text
from .candidates import Candidates, Config


def add_checks(
    declaration: Declaration, candidates: Candidates, winner: Config, has_won_alone: bool
) -> None:
    """Each stands once, though several calls may choose the same winner."""
    objective = candidates.objective
    notes = [*_diverged(declaration, candidates), *_still_improving(winner, objective)]
    if has_won_alone:  # Otherwise it is at the edge only for being the first in the table.
        notes += _edges(candidates, winner[0])
    shown = declaration.outlook.notes
    shown += [note for note in notes if note not in shown]


def _diverged(declaration: Declaration, candidates: Candidates) -> Iterator[str]:
    """A run may have been stopped for that, or have failed by it."""
    name = candidates.objective.metric
    metrics = metrics_of(candidates.statuses, declaration.explorer)
    numbers = [number_in(values.get(name)) for values in metrics]
    diverged = sum(number is not None and not math.isfinite(number) for number in numbers)
    if 3 * diverged > len(numbers):
        yield (
            f"Check: {diverged:,} of {count(len(numbers))} diverged, and ended without a finite "
            f"{name}. Narrow the ranges, so that more runs count."
        )


def _still_improving(winner: Config, objective: Objective) -> Iterator[str]:
    curves = [_curve(status, objective.metric) for status in winner]
    if was_still_improving(list(map(mean, zip(*curves, strict=False))), objective):
        yield (
            f"Check: the winner's {objective.metric} was still improving at its last step. With "
            "longer runs, another config may win."
        )


def _curve(status: Status, name: str) -> list[float]:
    numbers = (number_in(flatten(entry).get(name)) for entry in history_of(status).entries)
    return [number for number in numbers if number is not None]


def _edges(candidates: Candidates, winner: Status) -> Iterator[str]:
    runs = runs_of(status.xp.without_secrets() for status in candidates.statuses)
    values = next(run.parameters for run in runs if run.sig == winner.xp.sig)
    found = []
    for key in varied_keys(runs, besides=candidates.objective.over):
        tried = [run.parameters.get(key) for run in runs]
        if SEED.fullmatch(key) or key.startswith("@") or not _are_numbers(tried):
            continue
        edge = edge_among(values[key], tried)  # type: ignore[arg-type]
        if edge:
            found.append(f"{key}={float_text(values[key])} is at the {edge} edge")
    if found:
        yield f"Check: the winner's {' and '.join(found)} of its range. A better may lie beyond."


def _are_numbers(values: Sequence[Any]) -> bool:
    return all(type(value) in (int, float) and math.isfinite(value) for value in values)
