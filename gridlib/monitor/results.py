"""A grid's XPs as a list, a table, a frame and a plot."""

from __future__ import annotations

import copy
import os
from collections.abc import Sequence
from typing import Any

from ..errors import UsageError, import_extra, refuse_unknown
from ..experiment.state import State
from ..experiment.values import flatten
from ..shepherd.sheep import Sheep
from .arranging import arrange
from .curves import PlotOptions, flat_history
from .export import export, records
from .folding import varied_keys
from .metrics import best_position, needed_direction, the_one
from .notebook import NotebookView, render_html
from .rows import Board
from .table import render
from .table_options import as_list, checked_options


class Results(list[Sheep]):
    """A list of Sheep that a notebook draws as its grid's table."""

    def __init__(self, board: Board, view: object = None) -> None:
        super().__init__(row.sheep for row in board.rows)
        self._board = board
        self._view = view

    def table(self, **options: Any) -> Results:
        """The same XPs, shown otherwise. The options are the table's: `sort`, `over` and so on."""
        board = copy.copy(self._board)
        board.options = checked_options(vars(board.options) | options)
        board.rows = [copy.copy(row) for row in board.rows]
        return Results(board)

    def frame(self, **options: Any) -> Any:
        """A pandas frame with a row an XP, or with `over=...` a row a group."""
        table = arrange(self.table(**options)._updated(), strict=True)
        return import_extra("pandas", "results").DataFrame(records(table, every_parameter=True))

    def steps(self) -> Any:
        """A pandas frame with a row for each entry of each history, and the varied parameters."""
        rows, lines = self._board.rows, []
        keys = varied_keys(rows)
        histories = list(map(flat_history, rows))
        taken = {"sig", "entry", *(name for history in histories for e in history for name in e)}
        for row, history in zip(rows, histories, strict=True):
            own = {f"config.{key}" if key in taken else key: row.config.get(key) for key in keys}
            lines += [
                {"sig": row.sheep.xp.sig, "entry": number}
                | own
                | {f"metric.{k}" if k in ("sig", "entry") else k: v for k, v in entry.items()}
                for number, entry in enumerate(history, 1)
            ]
        return import_extra("pandas", "results").DataFrame(lines)

    def best(self, metric: str, **options: Any) -> Sheep:
        """The completed XP with the best value of `metric`."""
        board = self.table(**options)._updated()
        rows = [row for row in board.rows if row.sheep._state is State.COMPLETED]
        values = [flatten(row.metrics) for row in rows]
        if not rows:
            raise UsageError(f"No XP of {board.name} has completed, so none is best.")
        name = the_one(metric, dict.fromkeys(key for own in values for key in own))
        way = needed_direction(name, board.directions)
        if (position := best_position([own.get(name) for own in values], way)) is None:
            raise UsageError(f"No completed XP of {board.name} has a number for {name}.")
        return rows[position].sheep

    def export(self, format: str, **options: Any) -> str:
        """The table as `csv`, `markdown` or `latex`."""
        return export(self.table(**options)._updated(), format)

    def plot(
        self,
        *metrics: str,
        also: Sequence[Results] = (),
        file: str | os.PathLike[str] | None = None,
        **options: Any,
    ) -> Any:
        """A matplotlib Figure of these XPs and those of `also`. See docs/results.md."""
        refuse_unknown("option", options, vars(PlotOptions()))
        import_extra("matplotlib", "plots")
        from .plotting import draw

        options["over"] = as_list(options.get("over") or self._board.options.over)
        boards = [results._updated() for results in (self, *also)]
        return draw(boards, PlotOptions(**{"metrics": metrics, **options}), file)

    def _updated(self) -> Board:
        self._board.update()
        return self._board

    def _repr_html_(self) -> str:
        if isinstance(self._view, NotebookView):
            self._view.give_way()
        return render_html(self._updated())

    def __str__(self) -> str:
        return render(self._updated())
