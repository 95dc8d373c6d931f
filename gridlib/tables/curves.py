"""What a plot shows, apart from how it is drawn."""

import bisect
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..errors import UsageError, unknown
from ..experiment.names import name_of
from ..experiment.state import State
from ..experiment.values import flatten
from ..metrics.names import matching, split_at_slashes, the_one
from ..ranking.configs import folded_keys, parameter_names, varied_keys
from ..ranking.statistics import Estimate, number_in
from ..ranking.units import estimate_over_units
from ..store.xp.history import STEP
from .arrange.folding import folded_rows, refuse_wrong_means
from .assemble.several_grids import joined
from .measure.histories import ShownHistory
from .row import Row
from .table import Table

Points = list[tuple[float, float]]
ENTRY_OPTIONS = ("best", "last", "maximize", "minimize")
"""The table's options that a plot takes. They say which value of an XP is its final one."""


@dataclass(kw_only=True)
class PlotOptions:
    metrics: Sequence[str] = ()
    x: str | None = None
    against: str | None = None
    over: Sequence[str] = ()
    spread: str | None = None
    panel: str | None = None
    limit: float | None = None
    ylim: Sequence[float] | None = None
    logx: bool = False
    logy: bool = False
    title: str | None = None


class Curve(NamedTuple):
    label: str
    metric: str
    xs: list[Any]
    ys: list[Estimate]
    is_faded: bool = False
    """Whether a race has stopped its XP, or it is a final mean that lacks some seeds."""
    x_margin: float | None = None
    """Of its one point, if that is a mean of one metric against that of another."""


class Panel(NamedTuple):
    title: str
    x: str
    lines: list[Curve]
    is_by_parameter: bool = False


def flat(history: ShownHistory) -> list[dict[str, Any]]:
    return list(map(flatten, history.entries))


def curves_in(
    entries: Sequence[dict[str, Any]], x: str | None, inherited: int, metrics: Sequence[str] = ()
) -> dict[str, Points]:
    """That of each of these metrics, or else of every metric, in one pass.

    It is against the latest value of the metric `x`, or else against the count of the values. A
    branch's begins at the last point of the entries that it has `inherited`.
    """
    curves: dict[str, Points] = defaultdict(list)
    starts = {}
    latest = None
    for place, entry in enumerate(entries):
        latest = number_in(entry[x]) if x in entry else latest
        if x is not None and latest is None:
            continue
        for metric in metrics or entry:
            value = entry.get(metric)
            y = value if type(value) is float else number_in(value)  # Most are, by the million.
            if y is not None:
                points = curves[metric]
                if place < inherited:
                    starts[metric] = len(points)
                points.append((len(points) + 1 if latest is None else latest, y))
    return {metric: points[starts.get(metric, 0) :] for metric, points in curves.items()}


def axis_of(histories: Sequence[ShownHistory]) -> tuple[str | None, str]:
    """The metric on the x axis, or None to count a metric's values; and what to call the axis."""
    begun = [history for history in histories if history.entries]
    if begun and all(history.by_step for history in begun):
        return STEP, STEP
    if not any("epoch" in entry for history in begun for entry in history.entries):
        return None, "epoch"
    return ("epoch", "epoch") if all(map(_is_by_epoch, begun)) else (None, "entry")


def _is_by_epoch(history: ShownHistory) -> bool:
    """Whether each metric has one value at most for each of the program's own epochs."""
    seen: set[tuple[float | None, str]] = set()
    epoch = None
    for entry in flat(history):
        epoch = number_in(entry.get("epoch", epoch))
        pushed = {(epoch, name) for name in entry if name != "epoch"}
        if epoch is None or not seen.isdisjoint(pushed):
            return False
        seen |= pushed
    return True


def panels_of(
    tables: Sequence[Table], whole: Mapping[Row, ShownHistory], options: PlotOptions
) -> dict[str, list[Panel]]:
    """A row of panels for each metric asked for, with one panel for each value of `panel`."""
    rows = [row for table in tables for row in table.rows]
    if not rows:
        raise UsageError("No XP matches, so there is nothing to plot.")
    keys = parameter_names(rows)
    panel = options.panel and the_one(options.panel, keys, "parameter")
    against, against_metric = _against(options, rows)
    is_final = bool(options.against)
    folded = folded_keys(options.over, rows)
    for key in {panel, against}.intersection(folded):
        raise UsageError(f"{key} is averaged over, so it cannot be an axis or a panel too.")
    problem = is_final and joined(tables).problem
    if problem:
        raise UsageError(problem)
    for table in tables:
        refuse_wrong_means(table, options.over)
    groups = [(table, row) for table in tables for row in folded_rows(table, options.over)]
    histories = {row: [flatten(row.metrics)] if is_final else flat(whole[row]) for row in rows}
    items = (item for entries in histories.values() for entry in entries for item in entry.items())
    names = dict.fromkeys(name for name, value in items if number_in(value) is not None)
    asked_x = against_metric or (options.x and the_one(options.x, names))
    has_steps = is_final or any(history.by_step for history in whole.values())
    drawn = [name for name in names if name not in (asked_x, "epoch", has_steps and STEP)]
    leaves = dict.fromkeys(split_at_slashes(name.rpartition(".")[2])[-1] for name in drawn)
    figure: dict[str, list[Panel]] = {}
    for word in options.metrics or list(leaves)[:6]:
        metrics = matching(word, names)
        if not metrics:
            raise unknown("metric", word, names)
        mains = {r.main for r in rows if any(m in e for e in histories[r] for m in metrics)}
        # Another stage, such as an evaluation, may have no steps.
        x, x_name = axis_of([whole[row] for row in whole if row.main in mains])
        if asked_x:
            x = x_name = asked_x
        shown_otherwise = filter(None, [panel, against, *folded])
        labelled = varied_keys([row for row in rows if row.main in mains], shown_otherwise)
        panels: dict[str, Panel] = {}
        for table, group in groups:
            if group.main not in mains:
                continue
            config = group.parameters
            title = name_of([(panel, config.get(panel))], group.input_keys) if panel else ""
            lines = panels.setdefault(title, Panel(title, x_name, [], bool(against))).lines
            varied = [(key, config[key]) for key in labelled if key in config]
            names_of_line = [table.name if tables[1:] else "", name_of(varied, group.input_keys)]
            if group.is_fresh and not against:  # There it is one point of a line.
                names_of_line.append("(fresh)")
            label = " ".join(filter(None, names_of_line))
            units = dict(zip(group.runs, group.units or [""], strict=True))
            runs = group.runs
            if options.over or is_final:  # A mean, or a final value, is of completed XPs.
                runs = [row for row in runs if row.state is State.COMPLETED]
            is_stopped = not options.over and group.state is State.STOPPED
            of_runs = {r: curves_in(histories[r], x, r.inherited_entries, metrics) for r in runs}
            for metric in metrics:
                curves = [(units[r], of_runs[r][metric]) for r in runs if metric in of_runs[r]]
                if not curves:
                    continue
                mean_of = _mean_point if against_metric else _mean_curve
                line = mean_of(Curve(label, metric, [], [], is_stopped), curves, options)
                if against:
                    line = line._replace(xs=[config.get(against)])
                if len(curves) < len(group.members):
                    partial = f"{label} ({len(curves)} of {len(group.members)})".strip()
                    line = line._replace(label=partial, is_faded=is_final)
                if line.ys:
                    lines.append(line)
        figure[word] = [
            found._replace(lines=_joined(found.lines)) if against else found
            for found in panels.values()
        ]
    if not any(found.lines for line_of_panels in figure.values() for found in line_of_panels):
        wanted = f"both that metric and {against_metric}" if against_metric else "such a metric"
        raise UsageError(f"There is nothing to plot: no XP that counts has recorded {wanted}.")
    return figure


def _against(options: PlotOptions, rows: Sequence[Row]) -> tuple[str | None, str | None]:
    """The parameter that it names, or else the metric. The other is None."""
    word = options.against
    if not word:
        return None, None
    if options.x:
        raise UsageError("`x` and `against` both name the x axis. Give one.")
    keys = parameter_names(rows)
    metrics = dict.fromkeys(name for row in rows for name in flatten(row.metrics))
    if matching(word, keys) and (word in keys or word not in metrics):
        return the_one(word, keys, "parameter"), None
    return None, the_one(word, keys | metrics, "parameter or metric")


def _mean_point(empty: Curve, runs: list[tuple[str, Points]], options: PlotOptions) -> Curve:
    """Each run comes with its unit, and has one point."""
    x = estimate_over_units(((unit, points[0][0]) for unit, points in runs), options.spread)
    y = estimate_over_units(((unit, points[0][1]) for unit, points in runs), options.spread)
    if not (x and y) or (options.limit is not None and x.mean > options.limit):
        return empty
    return empty._replace(xs=[x.mean], ys=[y], x_margin=x.margin)


def _mean_curve(empty: Curve, runs: list[tuple[str, Points]], options: PlotOptions) -> Curve:
    """At the first curve's positions, where all have been, so that n is the same throughout.

    Each run comes with its unit.
    """
    units = [unit for unit, _ in runs]
    curves = [points for _, points in runs]
    if curves[1:]:
        curves = [sorted(points, key=lambda point: point[0]) for points in curves]
        low = max(points[0][0] for points in curves)
        high = min(points[-1][0] for points in curves)
        curves[0] = [(x, y) for x, y in curves[0] if low <= x <= high]
    first = [(x, y) for x, y in curves[0] if options.limit is None or x <= options.limit]
    columns = ([y, *(_between(points, x) for points in curves[1:])] for x, y in first)
    means = (estimate_over_units(zip(units, ys, strict=True), options.spread) for ys in columns)
    return empty._replace(xs=[x for x, _ in first], ys=list(filter(None, means)))


def _between(points: Points, x: float) -> float:
    after = bisect.bisect_left(points, x, key=lambda point: point[0])
    if points[after][0] == x:
        return points[after][1]
    (x0, y0), (x1, y1) = points[after - 1], points[after]
    return y0 + (y1 - y0) * (x - x0) / (x1 - x0)


def _joined(points: Sequence[Curve]) -> list[Curve]:
    """Single values, as one line for each label."""
    if all(number_in(point.xs[0]) is not None for point in points):
        points = sorted(points, key=lambda point: point.xs)
    else:
        points = [point._replace(xs=[str(point.xs[0])]) for point in points]
    lines: dict[tuple[str, str], Curve] = {}
    for point in points:
        line = lines.setdefault((point.label, point.metric), point._replace(xs=[], ys=[]))
        line.xs.extend(point.xs)
        line.ys.extend(point.ys)
    return list(lines.values())
