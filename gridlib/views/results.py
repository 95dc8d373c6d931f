"""A grid's XPs as a list, a table, a frame and a plot."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, SupportsIndex, overload

from ..errors import UsageError, import_extra, refuse_unknown
from ..experiment.state import State
from ..ranking.statistics import number_in
from ..status.sheep import Sheep, status_of
from ..tables.arrange.folding import ranked, varied_keys
from ..tables.assemble.builder import TableBuilder
from ..tables.curves import PlotOptions, flat, panels_of
from ..tables.measure.histories import History
from ..tables.options import TableOptions, checked_options
from ..tables.row import Row
from ..tables.table import Table
from ..text import as_list, some
from .export import export, records
from .notebook import NotebookView, render_html
from .origins import Origin, origin_of_strays, table_of
from .terminal import render

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ..keywords import PlotKeywords, TableKeywords


class Results(list[Sheep]):
    """A list of Sheep that a notebook draws as its grid's table.

    Its slices and sums are Results too. The `options` of its methods are the table's, such as
    `sort` and `over`: see `RunGridArgs`.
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
        self._origin, self._options, self._view = Origin(sheeps, builder, warning), options, view
        self._origins = dict.fromkeys(sheeps, self._origin)

    @overload
    def __getitem__(self, index: SupportsIndex) -> Sheep: ...
    @overload
    def __getitem__(self, index: slice) -> Results: ...
    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return self._like(found) if isinstance(index, slice) else found

    def __add__(self, other: Any) -> Any:
        both = super().__add__(other)
        if not all(isinstance(own, Sheep) for own in both):
            return both
        return self._like(both, other).table(top=None)  # Or `other` might not be shown at all.

    def __radd__(self, other: Any) -> Any:
        """So that `sum` works."""
        if other == 0 or (type(other) is list and all(isinstance(own, Sheep) for own in other)):
            return self._like([*(other or ()), *self])
        return NotImplemented

    def __iadd__(self, other: Any) -> Results:  # type: ignore[override]
        self._origins = getattr(other, "_origins", {}) | self._origins
        self.extend(other)
        return self

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """A part is pickled as a list, without the whole grid and its explorer."""
        is_whole = list(self) == list(self._origin.sheeps)
        return super().__reduce_ex__(protocol) if is_whole else (list, (list(self),))

    def table(self, **options: Unpack[TableKeywords]) -> Results:
        """The same XPs, shown otherwise."""
        shown = self._like(self)
        shown._options = checked_options({**vars(self._options), **options})
        return shown

    def frame(self, **options: Unpack[TableKeywords]) -> Any:
        """A pandas frame with a row an XP, or with `over=...` a row a group."""
        table = self.table(**options)._table()
        _warn_of_mixed_code(table, if_compared=bool(table.options.over))
        return _frame(records(table, every_parameter=True))

    def steps(self) -> Any:
        """A pandas frame with a row for each entry of each history, and the varied parameters."""
        table, sheeps = self._table_and_sheeps()
        keys, lines = varied_keys(rows := table.rows), []
        histories = list(map(flat, self._histories(rows, sheeps).values()))
        taken = {"sig", "entry", *(name for history in histories for e in history for name in e)}
        for row, history in zip(rows, histories, strict=True):
            own = {f"config.{k}" if k in taken else k: row.parameters.get(k) for k in keys}
            lines += [
                {"sig": row.sig, "entry": number}
                | own
                | {f"metric.{k}" if k in ("sig", "entry") else k: v for k, v in entry.items()}
                for number, entry in enumerate(history, 1)
            ]
        return _frame(lines)

    def best(self, metric: str, **options: Unpack[TableKeywords]) -> Sheep:
        """The completed XP with the best `metric`. With `over`, that of the best group."""
        table, sheeps = self.table(**options)._table_and_sheeps()
        rows = {r: own for r, own in zip(table.rows, sheeps, strict=True) if not r.is_superseded}
        if not any(row.state is State.COMPLETED for row in rows):
            raise UsageError(f"No XP of {table.name} has completed, so none is best.")
        winner = ranked(list(rows), metric, table.options.over, table.directions)[0][0]
        if stale := [row.sig for row in table.rows if row.stale]:
            warnings.warn(f"The best {metric} counts stale XPs: {some(stale)}", stacklevel=2)
        _warn_of_mixed_code(table._replace(rows=[row for row in rows if row.main == winner.main]))
        return rows[winner]

    def export(self, format: str, **options: Unpack[TableKeywords]) -> str:
        """The table as `csv`, `markdown` or `latex`."""
        _warn_of_mixed_code(table := self.table(**options)._table())
        return export(table, format)

    def report(
        self, file: str | os.PathLike[str] | None = None, **options: Unpack[TableKeywords]
    ) -> object:
        """A page with the table, the curves and the parameters, which a notebook draws.

        With `file`, it is also saved as HTML, which opens anywhere without a network.
        """
        from .report import Report

        table, sheeps = (shown := self.table(**options))._table_and_sheeps()
        by_row = dict(zip(table.rows, sheeps, strict=True))
        report = Report(table, lambda row: shown._history(by_row[row]))
        if file is not None:
            report.save(file)
        return report

    def plot(
        self,
        *metrics: str,
        also: Sequence[Results] = (),
        file: str | os.PathLike[str] | None = None,
        ax: Any = None,
        **options: Unpack[PlotKeywords],
    ) -> Any:
        """A matplotlib Figure with the curves of these metrics, or of the first six.

        Args:
            also: Further grids to draw in the same panels.
            file: A `.png`, `.svg` or `.pdf` to save it as.
            ax: Draw into these matplotlib axes: one, or as many as there are panels.
            x: The metric on the x axis. By default the step, the epoch, or the entry's number.
            against: Draw each XP's final value against this parameter.
            over: Draw a mean and its band over these parameters, such as `seed`.
            spread: The band's width: `"ci95"`, `"std"` or `"sem"`.
            panel: A panel for each value of this parameter.
            limit: End the curves at this x.
            ylim, logy, title: The y axis's two ends, whether it is logarithmic, and the title.
        """
        refuse_unknown("option", options, vars(PlotOptions()))
        import_extra("matplotlib", "plots")
        from .plotting import draw

        over = as_list(options.get("over") or self._options.over)
        spread = checked_options({"spread": options.get("spread") or self._options.spread}).spread
        given: dict[str, Any] = {"metrics": metrics, **options, "over": over, "spread": spread}
        chosen, tables, histories = PlotOptions(**given), [], dict[Row, History]()
        for results in (self, *also):
            table, sheeps = results._table_and_sheeps()
            _warn_of_mixed_code(table, if_compared=bool(over or chosen.against))
            tables.append(table)
            histories |= {} if chosen.against else results._histories(table.rows, sheeps)
        return draw(panels_of(tables, histories, chosen), chosen, file, ax)

    def _like(self, sheeps: Iterable[Sheep], other: object = None) -> Results:
        new = Results([], self._origin.builder, self._options)
        new += sheeps
        new._origin, new._origins = self._origin, getattr(other, "_origins", {}) | self._origins
        return new

    def _history(self, sheep: Sheep) -> History:
        return self._origins[sheep].builder.history(status_of(sheep))

    def _histories(self, rows: Sequence[Row], sheeps: Sequence[Sheep]) -> dict[Row, History]:
        found = dict(zip(rows, map(self._history, sheeps), strict=True))
        for row, history in found.items():
            if history.flaw and not history.entries:
                warnings.warn(f"XP {row.sig} is left out: {history.flaw}", stacklevel=3)
        return found

    def _table_and_sheeps(self) -> tuple[Table, list[Sheep]]:
        if strays := [sheep for sheep in dict.fromkeys(self) if sheep not in self._origins]:
            self._origins |= dict.fromkeys(strays, origin_of_strays(strays))
        return table_of({own: self._origins[own] for own in self}, self._options, self._origin)

    def _table(self) -> Table:
        return self._table_and_sheeps()[0]

    def _repr_html_(self) -> str:
        if isinstance(self._view, NotebookView):
            self._view.give_way()
        return render_html(self._table())

    def __str__(self) -> str:
        return render(self._table())


def _warn_of_mixed_code(table: Table, if_compared: bool = True) -> None:
    for warning in table.code_warnings() if if_compared else ():
        warnings.warn(warning, stacklevel=3)


def _frame(lines: list[dict[str, Any]]) -> Any:
    """pandas refuses a column with an integer that no float holds."""
    fitting = [{k: number_in(v) if type(v) is int else v for k, v in x.items()} for x in lines]
    return import_extra("pandas", "results").DataFrame(fitting)
