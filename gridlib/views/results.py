"""A grid's XPs as a list, a table, a frame and a plot."""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..errors import UsageError, import_extra, refuse_unknown
from ..experiment.metrics import the_one
from ..experiment.state import State
from ..experiment.text import as_list, some
from ..experiment.values import flatten
from ..results.arranging import arrange
from ..results.builder import TableBuilder
from ..results.curves import PlotOptions, flat, panels_of
from ..results.folding import varied_keys
from ..results.histories import History
from ..results.metrics import best_position, needed_direction
from ..results.options import TableOptions, checked_options
from ..results.row import Row
from ..results.sheep import Sheep, status_of
from ..results.table import Table
from .export import export, records
from .notebook import NotebookView, render_html
from .terminal import render

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ..keywords import PlotKeywords, TableKeywords


class Results(list[Sheep]):
    """A list of Sheep that a notebook draws as its grid's table.

    The `options` of its methods are the table's, such as `sort` and `over`: see `RunGridArgs`.
    """

    def __init__(
        self,
        sheeps: Sequence[Sheep],
        builder: TableBuilder,
        options: TableOptions,
        warning: str = "",
        view: object = None,
    ) -> None:
        super().__init__(sheeps)
        self._sheeps, self._builder, self._options = sheeps, builder, options
        self._warning, self._view = warning, view

    def table(self, **options: Unpack[TableKeywords]) -> Results:
        """The same XPs, shown otherwise."""
        merged = checked_options({**vars(self._options), **options})
        return Results(self._sheeps, self._builder, merged, self._warning)

    def frame(self, **options: Unpack[TableKeywords]) -> Any:
        """A pandas frame with a row an XP, or with `over=...` a row a group."""
        arranged = arrange(self.table(**options)._table(), strict=True)
        return import_extra("pandas", "results").DataFrame(records(arranged, every_parameter=True))

    def steps(self) -> Any:
        """A pandas frame with a row for each entry of each history, and the varied parameters."""
        rows, lines = self._table().rows, []
        keys = varied_keys(rows)
        histories = list(map(flat, self._histories(rows).values()))
        taken = {"sig", "entry", *(name for history in histories for e in history for name in e)}
        for row, history in zip(rows, histories, strict=True):
            own = {f"config.{k}" if k in taken else k: row.parameters.get(k) for k in keys}
            lines += [
                {"sig": row.sig, "entry": number}
                | own
                | {f"metric.{k}" if k in ("sig", "entry") else k: v for k, v in entry.items()}
                for number, entry in enumerate(history, 1)
            ]
        return import_extra("pandas", "results").DataFrame(lines)

    def best(self, metric: str, **options: Unpack[TableKeywords]) -> Sheep:
        """The completed XP with the best value of `metric`."""
        table = self.table(**options)._table()
        done = {r for r in table.rows if r.state is State.COMPLETED and not r.is_superseded}
        values = [flatten(row.metrics) if row in done else {} for row in table.rows]
        if not done:
            raise UsageError(f"No XP of {table.name} has completed, so none is best.")
        name = the_one(metric, dict.fromkeys(key for own in values for key in own))
        way = needed_direction(name, table.directions)
        if (position := best_position([own.get(name) for own in values], way)) is None:
            raise UsageError(f"No completed XP of {table.name} has a number for {name}.")
        if stale := [row.sig for row in table.rows if row.stale]:
            warnings.warn(f"The best {name} counts stale XPs: {some(stale)}", stacklevel=2)
        return self._sheeps[position]

    def export(self, format: str, **options: Unpack[TableKeywords]) -> str:
        """The table as `csv`, `markdown` or `latex`."""
        return export(self.table(**options)._table(), format)

    def plot(
        self,
        *metrics: str,
        also: Sequence[Results] = (),
        file: str | os.PathLike[str] | None = None,
        **options: Unpack[PlotKeywords],
    ) -> Any:
        """A matplotlib Figure with the curves of these metrics, or of the first six.

        Args:
            also: Further grids to draw in the same panels.
            file: A `.png`, `.svg` or `.pdf` to save it as.
            x: The metric on the x axis. By default the step, or the number of the entry.
            against: Draw each XP's final value against this parameter.
            over: Draw a mean and its band over these parameters, such as `seed`.
            panel: A panel for each value of this parameter.
            limit: End the curves at this x.
            ylim, logy, title: The y axis's two ends, whether it is logarithmic, and the title.
        """
        refuse_unknown("option", options, vars(PlotOptions()))
        import_extra("matplotlib", "plots")
        from .plotting import draw

        over = as_list(options.get("over") or self._options.over)
        given: dict[str, Any] = {"metrics": metrics, **options, "over": over}
        chosen, tables, histories = PlotOptions(**given), [], dict[Row, History]()
        for results in (self, *also):
            tables.append(table := results._table())
            histories |= {} if chosen.against else results._histories(table.rows)
        return draw(panels_of(tables, histories, chosen), chosen, file)

    def _histories(self, rows: Sequence[Row]) -> dict[Row, History]:
        histories = (self._builder.history(status_of(sheep)) for sheep in self._sheeps)
        found = dict(zip(rows, histories, strict=True))
        for row, history in found.items():
            if history.flaw and not history.entries:
                warnings.warn(f"XP {row.sig} is left out: {history.flaw}", stacklevel=3)
        return found

    def _table(self) -> Table:
        return self._builder.table(list(map(status_of, self._sheeps)), self._options, self._warning)

    def _repr_html_(self) -> str:
        if isinstance(self._view, NotebookView):
            self._view.give_way()
        return render_html(self._table())

    def __str__(self) -> str:
        return render(self._table())
