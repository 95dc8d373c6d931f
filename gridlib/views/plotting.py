"""Drawing panels with matplotlib. It never touches pyplot, so it needs no screen."""

import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ..errors import UsageError
from ..experiment.text import one_line
from ..results.curves import Curve, Panel, PlotOptions

SUFFIXES = (".png", ".svg", ".pdf")
MAX_PANELS = 60
MAX_LEGEND = 30
_STYLES: Sequence[Any] = ("-", "--", ":", "-.")


class NotebookFigure(Figure):
    def _repr_png_(self) -> bytes:
        self.savefig(picture := io.BytesIO(), format="png")
        return picture.getvalue()


def draw(
    rows: dict[str, list[Panel]], options: PlotOptions, file: str | os.PathLike[str] | None
) -> Figure:
    if file is not None and Path(file).suffix.lower() not in SUFFIXES:
        raise UsageError(f"{file} must end in {' or '.join(SUFFIXES)}.")
    cells = [(word, panel) for word, panels in rows.items() for panel in panels]
    if len(cells) > MAX_PANELS:
        raise UsageError(f"That makes {len(cells)} panels, over the {MAX_PANELS} that are drawn.")
    across = min(4, len(cells) // len(rows) if options.panel else len(cells))
    down = -(-len(cells) // across)
    figure = NotebookFigure(figsize=(4.2 * across + 1.8, 3.3 * down), dpi=120, layout="constrained")
    labels = list(dict.fromkeys(line.label for _, panel in cells for line in panel.lines))
    for number, (word, panel) in enumerate(cells, 1):
        _draw_panel(figure.add_subplot(down, across, number), word, panel, labels, options)
    if any(labels):
        shown = labels[:MAX_LEGEND]
        handles = [Line2D([], [], **_look(labels, label)) for label in shown]
        rest = f"{len(shown)} of {len(labels)}" if labels[MAX_LEGEND:] else None
        names = list(map(_text, shown))
        figure.legend(handles, names, loc="outside right center", frameon=False, title=rest)
    if options.title:
        figure.suptitle(_text(options.title))
    if file is not None:
        figure.savefig(file)
    return figure


def _draw_panel(
    axes: Any, word: str, panel: Panel, labels: list[str], options: PlotOptions
) -> None:
    metrics = list(dict.fromkeys(line.metric for line in panel.lines))
    metrics.sort(key=lambda metric: metric.startswith("train"))  # Evaluation gets the solid line.
    styles = {metric: _STYLES[number % len(_STYLES)] for number, metric in enumerate(metrics)}
    for line in panel.lines:
        look = _look(labels, line.label) | {"linestyle": styles[line.metric]}
        _draw_line(axes, line, look, options)
    if metrics[1:]:
        handles = [Line2D([], [], color="gray", linestyle=style) for style in styles.values()]
        axes.legend(handles, map(_text, metrics), frameon=False)
    xs = [x for line in panel.lines for x in line.xs]
    if options.against and xs and not isinstance(xs[0], str) and 0 < 10 * min(xs) < max(xs):
        axes.set_xscale("log")
    elif all(type(x) is int for x in xs):
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    axes.set(
        title=_text(panel.title),
        xlabel=_text(options.against or options.x or panel.x),
        ylabel=_text(metrics[0] if len(metrics) == 1 else word),
        yscale="log" if options.logy else "linear",
    )
    if options.ylim:
        axes.set_ylim(*options.ylim)
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)


def _draw_line(axes: Any, line: Curve, look: dict[str, Any], options: PlotOptions) -> None:
    xs = [_text(x) if isinstance(x, str) else x for x in line.xs]
    means, margins = [y.mean for y in line.ys], [y.margin or 0 for y in line.ys]
    if options.against or len(xs) == 1:
        errors = margins if any(margins) else None
        axes.errorbar(xs, means, errors, capsize=3, **look | {"marker": look["marker"] or "o"})
        return
    axes.plot(xs, means, markevery=0.1, **look)
    if any(margins):
        lows, highs = ([y.mean + side * (y.margin or 0) for y in line.ys] for side in (-1, 1))
        axes.fill_between(xs, lows, highs, color=look["color"], alpha=0.18, linewidth=0)


def _look(labels: list[str], label: str) -> dict[str, Any]:
    turn, color = divmod(labels.index(label), 10)
    return {"color": f"C{color}", "marker": ("", "s", "^")[turn % 3], "markersize": 4}


def _text(text: str) -> str:
    """A dollar would start a formula, and a legend would drop a leading underscore."""
    escaped = one_line(text).replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped
