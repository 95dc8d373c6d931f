"""The report's curves, thinned to fit in a file that can be sent."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ...store.xp.history import STEP
from ...tables.curves import Points, axis_of, curve, flat
from ...tables.measure.histories import ShownHistory
from ...tables.row import Row

ALL_POINTS = 500_000
FEWEST_POINTS, MOST_POINTS = 10, 2_000
"""Of one curve."""


class _Drawn(NamedTuple):
    axis: str | None
    """None if its history is empty."""
    curves: dict[str, Points]


def curves_of(
    rows: Sequence[Row], history: Callable[[Row], ShownHistory], room: int, goal: str | None
) -> dict[str, Any]:
    """`room` is in points, for each XP. Curves that have the same x values share them."""
    drawn = {row: _drawn(history(row), room, goal) for row in rows}
    axes = {xp.axis for xp in drawn.values() if xp.axis}
    if len(axes) > 1:
        drawn, axes = (
            {row: _drawn(history(row), room, goal, by_entry=True) for row in rows},
            {"entry"},
        )
    shared: dict[tuple[float, ...], int] = {}
    metrics: dict[str, dict[int, Any]] = {}
    for row, xp in drawn.items():
        for name, points in xp.curves.items():
            xs = shared.setdefault(tuple(x for x, _ in points), len(shared))
            metrics.setdefault(name, {})[row.index] = xs, [float(f"{y:.6g}") for _, y in points]
    lines = [
        (name, by_xp) for name, by_xp in metrics.items() if any(ys[1:] for _, ys in by_xp.values())
    ]
    return {"axis": min(axes, default=""), "xs": list(shared), "metrics": lines}


def _drawn(history: ShownHistory, room: int, goal: str | None, by_entry: bool = False) -> _Drawn:
    x, axis = (None, "entry") if by_entry else axis_of([history])
    entries, counters = flat(history), ("epoch", history.by_step and STEP)
    names = dict.fromkeys(name for entry in entries for name in entry if name not in counters)
    curves = {name: points for name in names if (points := _finite(curve(entries, name, x)))}
    # The curve that the page opens with may take half the room. What a short one leaves is shared.
    for done, name in enumerate(sorted(curves, key=lambda name: (name != goal, len(curves[name])))):
        share = room // min(len(curves) - done, 2 if name == goal else len(curves))
        curves[name] = _thinned(curves[name], max(FEWEST_POINTS, min(MOST_POINTS, share)))
        room -= len(curves[name])
    return _Drawn(axis if entries else None, curves)


def _finite(points: Points) -> Points:
    return [(x, y) for x, y in points if math.isfinite(x) and math.isfinite(y)]


def _thinned(points: Points, most: int) -> Points:
    """Both ends stay, and the lowest and the highest point of each stretch."""
    if len(points) <= most:
        return points
    ys, kept, stretches = [y for _, y in points], {0, len(points) - 1}, (most - 2) // 2
    for number in range(stretches):
        stretch = range(len(ys) * number // stretches, len(ys) * (number + 1) // stretches)
        kept |= {min(stretch, key=ys.__getitem__), max(stretch, key=ys.__getitem__)}
    return [points[position] for position in sorted(kept)]
