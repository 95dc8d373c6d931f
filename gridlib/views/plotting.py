"""Drawing panels with matplotlib. It never touches pyplot, so it needs no screen."""

import io
import itertools
import math
import os
import textwrap
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator

from ..errors import UsageError
from ..tables.curves import Curve, Panel, PlotOptions
from ..text import one_line, short_floats, some

SUFFIXES = (".png", ".svg", ".pdf")
MAX_PANELS = 60
MAX_LEGEND = 30
Look = dict[str, Any]
_STYLES: Sequence[Look] = [
    {"linestyle": line, "fillstyle": fill}
    for line, fill in (("-", "full"), ("--", "none"), (":", "left"), ("-.", "top"))
]
"""They tell a panel's metrics apart, also where each is a single point."""


class NotebookFigure(Figure):
    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()


def draw(
    rows: dict[str, list[Panel]],
    options: PlotOptions,
    file: str | os.PathLike[str] | None,
    ax: Any = None,
) -> Figure:
    if file is not None and Path(file).suffix.lower() not in SUFFIXES:
        raise UsageError(f"{file} must end in {' or '.join(SUFFIXES)}.")
    cells = [(word, panel) for word, panels in rows.items() for panel in panels]
    if len(cells) > MAX_PANELS:
        raise UsageError(f"That makes {len(cells)} panels, over the {MAX_PANELS} that are drawn.")
    across = min(4, len(cells) // len(rows) if options.panel else len(cells))
    places = _new_axes(len(cells), across) if ax is None else list(numpy.ravel(ax))
    if len(places) < len(cells):
        raise UsageError(
            f"That makes {len(cells)} panels, and `ax` has room for {len(places)}. Name one "
            "metric, or give as many axes."
        )
    lines = sorted((line for _, panel in cells for line in panel.lines), key=lambda c: c.is_faded)
    if options.against:
        _warn_of_unseen_points(lines, options.against)
    looks: dict[str, Look] = {}
    for line in lines:
        turn, color = divmod(len(looks), 10)
        look = {"color": f"C{color}", "marker": ("", "s", "^")[turn % 3], "markersize": 4}
        looks.setdefault(line.label, look | {"alpha": 0.3} if line.is_faded else look)
    for axes, (word, panel) in zip(places, cells, strict=False):
        _draw_panel(axes, word, panel, looks, options)
    figure: Figure = places[0].figure
    if any(looks) and ax is None:
        _add_legend_beside(figure, looks)
    elif any(looks):
        _add_legend(places[len(cells) - 1], looks)
    if options.title:
        (figure.suptitle if ax is None else places[0].set_title)(_text(options.title))
    if file is not None:
        figure.savefig(file)
    return figure


def _warn_of_unseen_points(lines: Sequence[Curve], against: str) -> None:
    unseen = [
        f"{line.label} {against}={x}".strip()
        for line in lines
        for x, y in zip(line.xs, line.ys, strict=True)
        if not math.isfinite(y.mean + (0 if isinstance(x, str) else x))
    ]
    if unseen:
        names = short_floats(some([*dict.fromkeys(unseen)], 8, "; "))
        warnings.warn(f"Not drawn, since they ended in NaN or infinity: {names}", stacklevel=4)


def _new_axes(number: int, across: int) -> list[Any]:
    down = -(-number // across)
    figure = NotebookFigure(figsize=(4.4 * across, 3.3 * down), dpi=120, layout="constrained")
    return [figure.add_subplot(down, across, place + 1) for place in range(number)]


def _legend(looks: dict[str, Look]) -> dict[str, Any]:
    shown = list(looks)[:MAX_LEGEND]
    return {
        "handles": [Line2D([], [], **looks[label]) for label in shown],
        "labels": [textwrap.fill(_text(label), 60, max_lines=2) for label in shown],
        "title": f"{len(shown)} of {len(looks)}" if len(looks) > len(shown) else None,
        "fontsize": "small" if len(shown) > 6 else None,
        "frameon": False,
    }


def _add_legend_beside(figure: Figure, looks: dict[str, Look]) -> None:
    """The panels keep their size, however large the legend is."""
    FigureCanvasAgg(figure)
    legend: Any = figure.legend(**_legend(looks), loc="outside right center")
    size = legend.get_window_extent().size / figure.dpi
    width, height = figure.get_size_inches()
    figure.set_size_inches(width + size[0] + 0.2, max(height, size[1] + 0.3))


def _add_legend(axes: Any, looks: dict[str, Look]) -> None:
    """In the user's own figure. A long one goes beside the axes."""
    legend = _legend(looks)
    if there := axes.get_legend():
        legend["handles"] += there.legend_handles
        legend["labels"] += [text.get_text() for text in there.get_texts()]
    is_long = len(looks) > 6 or max(map(len, legend["labels"])) > 30
    axes.legend(**legend | ({"loc": "center left", "bbox_to_anchor": (1, 0.5)} if is_long else {}))


def _draw_panel(
    axes: Any, word: str, panel: Panel, looks: dict[str, Look], options: PlotOptions
) -> None:
    metrics = list(dict.fromkeys(line.metric for line in panel.lines))
    metrics.sort(key=lambda metric: metric.startswith("train"))  # Evaluation gets the solid line.
    styles = dict(zip(metrics, itertools.cycle(_STYLES)))
    for line in panel.lines:
        _draw_line(axes, line, looks[line.label] | styles[line.metric], options)
    if metrics[1:]:
        gray: Look = {"color": "gray", "marker": "o" if options.against else ""}
        handles = [Line2D([], [], **gray, **style) for style in styles.values()]
        axes.legend(handles, map(_text, metrics), frameon=False)
    _scale_the_x_axis(axes, panel, options)
    axes.set(
        title=_text(panel.title) or axes.get_title(),
        xlabel=_text(str(options.against) if panel.is_by_parameter else options.x or panel.x),
        ylabel=_text(metrics[0] if len(metrics) == 1 else word),
        yscale="log" if options.logy else "linear",
    )
    if options.ylim:
        axes.set_ylim(*options.ylim)
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)


def _scale_the_x_axis(axes: Any, panel: Panel, options: PlotOptions) -> None:
    xs = [x for line in panel.lines for x in line.xs]
    if options.logx:
        _refuse_what_a_log_axis_would_drop(xs, options)
    is_positive = bool(xs) and not isinstance(xs[0], str) and min(xs) > 0
    is_wide = is_positive and max(xs) > 10 * min(xs)
    if options.logx or (panel.is_by_parameter and is_wide):
        axes.set_xscale("log", nonpositive="mask")
    elif all(type(x) is int for x in xs):
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    if options.logx and is_positive and not is_wide:  # The usual labels would overlap.
        axes.xaxis.set_minor_locator(LogLocator(subs=(2, 3, 5, 7)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter("{x:g}")


def _refuse_what_a_log_axis_would_drop(xs: Sequence[Any], options: PlotOptions) -> None:
    """A curve may lose its step 0, but no XP may vanish."""
    unfit = [x for x in xs if isinstance(x, str) or x <= 0]
    if unfit and (options.against or len(unfit) == len(xs)):
        raise UsageError(
            f"A logarithmic x axis has no place for {unfit[0]!r}. Leave out `logx`, or leave out "
            "those XPs with a pattern."
        )


def _draw_line(axes: Any, line: Curve, look: Look, options: PlotOptions) -> None:
    xs = [_text(x) if isinstance(x, str) else x for x in line.xs]
    means = [y.mean for y in line.ys]
    margins = [y.margin or 0 for y in line.ys]
    if options.against or len(xs) == 1:
        if line.is_faded:  # A line through means that lack seeds would show a false trend.
            look = look | {"linestyle": ""}
        errors = margins if any(margins) else None
        look = look | {"marker": look["marker"] or "o"}
        axes.errorbar(xs, means, errors, line.x_margin, capsize=3, **look)
        return
    axes.plot(xs, means, markevery=0.1, **look)
    if any(margins):
        lows, highs = ([y.mean + side * (y.margin or 0) for y in line.ys] for side in (-1, 1))
        axes.fill_between(xs, lows, highs, color=look["color"], alpha=0.18, linewidth=0)


def _text(text: str) -> str:
    """A dollar would start a formula, and a legend would drop a leading underscore."""
    escaped = one_line(short_floats(text)).replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped
