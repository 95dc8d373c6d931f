"""The report's curves, thinned to fit in a file that can be sent."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from ...store.xp.history import STEP
from ...tables.curves import Points, axis_of, curve, flat
from ...tables.measure.histories import ShownHistory
from ...tables.row import Row

ALL_POINTS = 500_000
FEWEST_POINTS = 10
MOST_POINTS = 2_000
"""Of one curve."""


def curves_of(
    rows: Sequence[Row], history: Callable[[Row], ShownHistory], room: int, goal: str | None
) -> dict[str, Any]:
    """`room` is in points, for each XP. Curves that have the same x values share them."""
    axes = set()
    drawn = {}
    for row in rows:
        whole = history(row)
        x, axis = axis_of([whole])
        drawn[row] = _curves_of_one(row, whole, x, room, goal)
        if whole.entries:
            axes.add(axis)
    if len(axes) > 1:
        axes = {"entry"}
        drawn = {row: _curves_of_one(row, history(row), None, room, goal) for row in rows}
    shared: dict[tuple[float, ...], int] = {}
    metrics: dict[str, dict[int, Any]] = {}
    for row, curves in drawn.items():
        for name, points in curves.items():
            xs = shared.setdefault(tuple(x for x, _ in points), len(shared))
            metrics.setdefault(name, {})[row.index] = xs, [float(f"{y:.6g}") for _, y in points]
    lines = [(name, xps) for name, xps in metrics.items() if any(ys[1:] for _, ys in xps.values())]
    return {"axis": min(axes, default=""), "xs": list(shared), "metrics": lines}


def _curves_of_one(
    row: Row, history: ShownHistory, axis: str | None, room: int, goal: str | None
) -> dict[str, Points]:
    entries = flat(history)
    curves = {}
    for name in dict.fromkeys(name for entry in entries for name in entry):
        if name in ("epoch", history.by_step and STEP):
            continue
        points = curve(entries, name, axis, row.inherited_entries)
        points = [(x, y) for x, y in points if math.isfinite(x + y)]
        if points:
            curves[name] = points
    # The curve that the page opens with may take half the room. What a short one leaves is shared.
    for done, name in enumerate(sorted(curves, key=lambda name: (name != goal, len(curves[name])))):
        share = room // min(len(curves) - done, 2 if name == goal else len(curves))
        curves[name] = _thinned(curves[name], max(FEWEST_POINTS, min(MOST_POINTS, share)))
        room -= len(curves[name])
    return curves


def _thinned(points: Points, most: int) -> Points:
    """Both ends stay, and the lowest and the highest point of each stretch."""
    if len(points) <= most:
        return points
    ys = [y for _, y in points]
    kept = {0, len(points) - 1}
    stretches = (most - 2) // 2
    for number in range(stretches):
        stretch = range(len(ys) * number // stretches, len(ys) * (number + 1) // stretches)
        kept |= {min(stretch, key=ys.__getitem__), max(stretch, key=ys.__getitem__)}
    return [points[position] for position in sorted(kept)]
