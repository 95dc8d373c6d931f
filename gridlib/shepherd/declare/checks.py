"""The lines under a table that cast doubt on a grid's winners. Each kind of doubt has one."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...experiment.values import flatten
from ...explore.declaration import Declaration
from ...ranking.checks import FEWEST_VALUES, edge_among, edge_of, was_still_improving
from ...ranking.configs import SEED, runs_of, varied_keys
from ...ranking.statistics import mean, number_in
from ...search.space import Axis, Point, Range, size_of
from ...status.status import Status
from ...tables.measure.histories import history_of
from ...tables.measure.metrics import metrics_of
from ...text import count, float_text, some
from .candidates import Winner


def checks_of(
    declaration: Declaration, winners: Sequence[Winner], points: Mapping[str, Point]
) -> Iterator[str]:
    """`points` has those of the searches' trials, by signature."""
    configs = list({winner.config[0].xp.sig: winner for winner in winners}.values())
    fields = list({winner.candidates.sigs: winner for winner in winners}.values())

    def of(winner: Winner, among: Sequence[Winner]) -> str:
        return f" ({winner.xp.sig})" if among[1:] else ""

    edges = [f"{edge}{of(w, configs)}" for w in configs for edge in _edges(w, points)]
    if edges:
        yield (
            f"Check: the winner lies at the edge of its range: {some(edges, 8, ', ')}. A better "
            "value may lie beyond."
        )
    shares = [f"{share}{of(w, fields)}" for w in fields if (share := _diverged(declaration, w))]
    if shares:
        yield f"Check: {some(shares, 8, ', ')} diverged. Narrow the ranges, so that more count."
    improving = [f"{w.candidates.objective.metric}{of(w, configs)}" for w in configs if _gains(w)]
    if improving:
        yield (
            f"Check: the winner was still improving at its last step, in {some(improving, 8, ', ')}"
            ". With longer runs, another config may win."
        )


def _diverged(declaration: Declaration, winner: Winner) -> str:
    """Their share, if it is over a third. Stopped and failed runs count too."""
    statuses = winner.candidates.statuses
    name = winner.candidates.objective.metric
    numbers = (number_in(values.get(name)) for values in metrics_of(statuses, declaration.explorer))
    diverged = sum(number is not None and not math.isfinite(number) for number in numbers)
    return f"{diverged:,} of {count(len(statuses))}" if 3 * diverged > len(statuses) else ""


def _gains(winner: Winner) -> bool:
    objective = winner.candidates.objective
    curves = [_curve(status, objective.metric) for status in winner.config]
    return was_still_improving(list(map(mean, zip(*curves, strict=False))), objective)


def _curve(status: Status, name: str) -> list[float]:
    numbers = (number_in(flatten(entry).get(name)) for entry in history_of(status).entries)
    return [number for number in numbers if number is not None]


def _edges(winner: Winner, points: Mapping[str, Point]) -> Iterator[str]:
    if winner.ties > 1:  # It may be at an edge only for being the first in the table.
        return
    sig = winner.config[0].xp.sig
    point = points.get(sig) or _point_among(sig, winner.candidates.statuses)
    for name, axis in point.axes.items():
        value = point.params[name]
        edge = "" if SEED.fullmatch(name) else _edge_on(axis, value)
        if edge:
            yield f"{name}={float_text(value)} at the {edge} end"


def _point_among(sig: str, statuses: Sequence[Status]) -> Point:
    """Where no search has declared them, the axes are the values that were tried."""
    runs = runs_of(status.xp.without_secrets() for status in statuses)
    values = next(dict(run.parameters) for run in runs if run.sig == sig)
    keys = (key for key in varied_keys(runs) if key in values and not key.startswith("@"))
    return Point(values, values, {key: [run.parameters.get(key) for run in runs] for key in keys})


def _edge_on(axis: Axis, value: Any) -> str:
    if isinstance(axis, Range):
        if (size_of(axis) or FEWEST_VALUES) < FEWEST_VALUES:
            return ""
        return edge_of(value, min(axis.low, axis.high), max(axis.low, axis.high), axis.log)
    if callable(axis) or not all(type(v) in (int, float) and math.isfinite(v) for v in axis):
        return ""
    return edge_among(value, axis)
