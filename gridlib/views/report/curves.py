"""The report's curves, thinned to fit in a file that can be sent."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

from ...store.xp.history import STEP
from ...tables.curves import Points, axis_of, curves_in, flat
from ...tables.measure.histories import ShownHistory
from ...tables.row import Row
from ...text import one_line

ALL_POINTS = 450_000
FEWEST_POINTS = 10
MOST_POINTS = 2_000
"""Of one curve."""


def curves_of(
    rows: Sequence[Row], history: Callable[[Row], ShownHistory], room: int, goal: str | None
) -> dict[str, Any]:
    """`room` is in points, for each XP. Curves that have the same x values share them.

    A curve is the number of its x values, and its y values. A thinned one has two more: those of
    its stretches' means. The page smooths and averages these, since extremes would skew that.
    """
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

    def packed(points: Points) -> tuple[int, list[float]]:
        xs = shared.setdefault(tuple(x for x, _ in points), len(shared))
        return xs, [float(f"{y:.6g}") for _, y in points]

    for row, curves in drawn.items():
        for name, (points, means) in curves.items():
            parts = (*packed(points), *packed(means)) if means else packed(points)
            metrics.setdefault(one_line(name), {})[row.index] = parts
    lines = [(name, xps) for name, xps in metrics.items() if any(c[1][1:] for c in xps.values())]
    return {"axis": min(axes, default=""), "xs": list(shared), "metrics": lines}


def _curves_of_one(
    row: Row, history: ShownHistory, axis: str | None, room: int, goal: str | None
) -> dict[str, tuple[Points, Points]]:
    curves = {}
    for name, points in curves_in(flat(history), axis, row.inherited_entries).items():
        finite = [point for point in points if math.isfinite(point[0] + point[1])]
        if finite and name not in ("epoch", history.by_step and STEP):
            curves[name] = finite
    # The curve that the page opens with may take half the room. What a short one leaves is shared.
    thinned = {}
    for done, name in enumerate(sorted(curves, key=lambda name: (name != goal, len(curves[name])))):
        share = room // min(len(curves) - done, 2 if name == goal else len(curves))
        thinned[name] = _thinned(curves[name], max(FEWEST_POINTS, min(MOST_POINTS, share)))
        room -= len(thinned[name][0])
    return {name: thinned[name] for name in curves}


def _thinned(points: Points, most: int) -> tuple[Points, Points]:
    """The lowest and the highest point of each stretch, and then its mean. Both ends stay."""
    if len(points) <= most:
        return points, []
    xs, ys = zip(*points, strict=True)
    kept = {0, len(points) - 1}
    means = []
    stretches = (most - 2) // 2
    ends = (1 + (len(ys) - 2) * number // stretches for number in range(stretches + 1))
    for start, end in itertools.pairwise(ends):
        stretch = ys[start:end]
        kept.add(start + stretch.index(min(stretch)))
        kept.add(start + stretch.index(max(stretch)))
        means.append(((xs[start] + xs[end - 1]) / 2, sum(stretch) / len(stretch)))
    return [points[position] for position in sorted(kept)], [points[0], *means, points[-1]]
