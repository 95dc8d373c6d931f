"""A grid's XPs as a list, a table, a frame and a plot."""

from __future__ import annotations

import dataclasses
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, SupportsIndex, overload

from ..errors import UsageError, import_extra, refuse_unknown
from ..ranking.configs import varied_keys
from ..ranking.objective import BEST, checked_at, needed_objective
from ..ranking.statistics import number_in
from ..status.sheep import Sheep, status_of
from ..tables.arrange.winners import best_row, is_at_its_entry, metric_column
from ..tables.assemble.builder import NO_INFO, GridInfo, TableBuilder
from ..tables.assemble.several_grids import joined
from ..tables.curves import ENTRY_OPTIONS, PlotOptions, flat, panels_of
from ..tables.measure.histories import ShownHistory
from ..tables.options import TableOptions, checked_options
from ..tables.row import Row
from ..tables.table import Table
from ..text import as_list, some
from .export import export, records
from .notebook import NotebookView, render_html
from .stored_grids import LoadedGrid
from .terminal import render

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ..keywords import CompareKeywords, PlotKeywords, TableKeywords
    from .comparison import ComparisonTable


@dataclasses.dataclass(eq=False)
class SheepOrigin:
    """The XPs that one call has loaded, and what makes their table."""

    sheeps: Sequence[Sheep]
    builder: TableBuilder
    info: GridInfo = NO_INFO

    def part(self, wanted: Sequence[Sheep], options: TableOptions) -> Table:
        """Rows keep the numbers and names that they have in the whole."""
        statuses = list(map(status_of, self.sheeps))
        if len({status.row for status in statuses}) < len(statuses):
            statuses = [status._replace(row=row) for row, status in enumerate(statuses)]
        table = self.builder.table(statuses, options, self.info)
        if list(wanted) == list(self.sheeps):
            return table
        rows = dict(zip(self.sheeps, table.rows, strict=True))
        shown = [rows[sheep] for sheep in wanted]
        return table._replace(rows=shown, later=(), notes=(), checks=(), savings=(), time_left="")


class Results(list[Sheep]):
    """A list of Sheep that a notebook draws as its grid's table.

    Its slices and sums are Results too. The `options` of its methods are the table's, such as
    `sort` and `over`: see `RunGridArgs`.
    """

    def __init__(self, grid: LoadedGrid, options: TableOptions, view: object = None) -> None:
        super().__init__(map(Sheep, grid.statuses))
        self._origin = SheepOrigin(list(self), grid.builder, grid.info)
        self._origins = dict.fromkeys(self, self._origin)
        self._options = options
        self._view = view

    @overload
    def __getitem__(self, index: SupportsIndex) -> Sheep: ...
    @overload
    def __getitem__(self, index: slice) -> Results: ...
    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return self._like(found) if isinstance(index, slice) else found

    def __add__(self, other: Any) -> Any:
        both = super().__add__(other)
        if not all(isinstance(item, Sheep) for item in both):
            return both
        return self._like(both, other).table(top=None)

    def __radd__(self, other: Any) -> Any:
        """So that `sum` works."""
        if other == 0 or (type(other) is list and all(isinstance(item, Sheep) for item in other)):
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
        table = self._table(options)
        if table.options.over:
            _warn_of_mixed_code(table)
        return _frame(records(table, every_parameter=True))

    def steps(self) -> Any:
        """A pandas frame with a row for each entry of each history, and the varied parameters."""
        table = self._table()
        keys = varied_keys(table.rows)
        histories = {row: flat(history) for row, history in self._histories(table).items()}
        taken = {name for history in histories.values() for entry in history for name in entry}
        taken |= {"sig", "entry"}
        lines = []
        for row, history in histories.items():
            config = {f"config.{k}" if k in taken else k: row.parameters.get(k) for k in keys}
            for number, entry in enumerate(history, 1):
                values = {f"metric.{k}" if k in ("sig", "entry") else k: entry[k] for k in entry}
                lines.append({"sig": row.sig, "entry": number} | config | values)
        return _frame(lines)

    def best(
        self, metric: str, *, at: str | None = None, **options: Unpack[TableKeywords]
    ) -> Sheep:
        """The completed XP with the best `metric`. With `over`, that of the best config.

        With `at="best"` an XP counts by its best entry, and with `"last"` by its last. `over` and
        `at` default to what the grid has declared for that metric.
        """
        table = self._table(options)
        objective = needed_objective(metric_column(table, metric).name, table.objectives)
        if checked_at(at) and (options.get("best") or options.get("last")):
            raise UsageError("`at` says which entry counts, so leave out `best` and `last`.")
        if at or not (is_at_its_entry(table, objective) or objective.needs_hook):
            is_at_best = (at or objective.at) == BEST
            entry = {"best": metric if is_at_best else None, "last": not is_at_best}
            table = self._table({**options, **entry})
        if "over" in options:
            objective = dataclasses.replace(objective, over=())
        winner = best_row(table, metric_column(table, metric), objective)
        stale = [row.sig for row in table.rows if row.stale]
        if stale:
            warnings.warn(f"The best {metric} counts stale XPs: {some(stale)}", stacklevel=2)
        rivals = [row for row in table.rows if row.main == winner.main and not row.is_superseded]
        _warn_of_mixed_code(table._replace(rows=rivals))
        return self._by_folder()[winner.folder]

    def compare(
        self,
        *metrics: str,
        rows: str,
        per: str | None = None,
        baseline: Any = None,
        select: str | None = None,
        **options: Unpack[CompareKeywords],
    ) -> ComparisonTable:
        """The table for a paper: means over seeds, which are bold only as far as a test can tell.

        Args:
            rows: The parameter down the side, such as `"method"`.
            per: A column for each value of this parameter, such as `"dataset"`.
            baseline: The value of `rows` that each `p` is against. By default the column's best.
            select: The metric that picks one of a cell's configs, where none has fresh runs.
            options: The table's `over`, `best`, `last`, `maximize`, `minimize` and `digits`.
        """
        from ..tables.compare.findings import findings_of
        from ..tables.compare.options import COMPARING_OPTIONS, CompareOptions
        from .comparison import ComparisonTable

        refuse_unknown("option", options, COMPARING_OPTIONS)
        names = [name for given in metrics for name in as_list(given)]
        asked = CompareOptions(names, rows, per, baseline, select)
        return ComparisonTable(findings_of(self._table_of_all_stages(options), asked))

    def export(self, format: str, **options: Unpack[TableKeywords]) -> str:
        """The table as `csv`, `markdown` or `latex`."""
        table = self._table(options)
        _warn_of_mixed_code(table)
        return export(table, format)

    def report(
        self,
        file: str | os.PathLike[str] | None = None,
        *,
        metrics: str | Sequence[str] = (),
        rows: str | None = None,
        per: str | None = None,
        baseline: Any = None,
        select: str | None = None,
        **options: Unpack[TableKeywords],
    ) -> object:
        """A page with the study's answer, the curves and the table, which a notebook draws.

        Args:
            file: Also save it as HTML, which opens anywhere without a network.
            metrics, rows, per, baseline, select: What the answer compares, as for `compare`. By
                default it is the configs that have fresh runs.
        """
        from .report import ReportPage
        from .report.answer import AnswerOptions

        question = AnswerOptions(as_list(metrics), rows, per, baseline, select)
        table = self._table_of_all_stages(options)
        sheeps = self._by_folder()
        report = ReportPage(table, lambda row: self._history(sheeps[row.folder]), question)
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
            against: Draw each XP's final value against this parameter, or this metric.
            best, last, maximize, minimize: With `against`, which value counts, as in a table.
            over: Draw a mean and its band over these parameters, such as `seed`.
            spread: The band's width: `"ci95"`, `"std"` or `"sem"`.
            panel: A panel for each value of this parameter.
            limit: End the curves at this x.
            logx, logy: Whether that axis is logarithmic.
            ylim, title: The y axis's two ends, and the title.
        """
        refuse_unknown("option", options, [*vars(PlotOptions()), *ENTRY_OPTIONS])
        import_extra("matplotlib", "plots")
        from .plotting import draw

        over = as_list(options.get("over") or self._options.over)
        spread = checked_options({"spread": options.get("spread") or self._options.spread}).spread
        given: dict[str, Any] = {"metrics": metrics, **options, "over": over, "spread": spread}
        entry = {name: given.pop(name) for name in ENTRY_OPTIONS if name in given}
        chosen = PlotOptions(**given)
        tables = []
        histories: dict[Row, ShownHistory] = {}
        for results in (self, *also):
            table = results._table(entry)
            if over or chosen.against:
                _warn_of_mixed_code(table)
            tables.append(table)
            if not chosen.against:
                histories |= results._histories(table)
        return draw(panels_of(tables, histories, chosen), chosen, file, ax)

    def _like(self, sheeps: Iterable[Sheep], other: object = None) -> Results:
        new = Results(LoadedGrid([], self._origin.builder, self._origin.info), self._options)
        new.extend(sheeps)
        new._origin = self._origin
        new._origins = getattr(other, "_origins", {}) | self._origins
        return new

    def _history(self, sheep: Sheep) -> ShownHistory:
        return self._origins[sheep].builder.history(status_of(sheep))

    def _histories(self, table: Table) -> dict[Row, ShownHistory]:
        sheeps = self._by_folder()
        found = {row: self._history(sheeps[row.folder]) for row in table.rows}
        for row, history in found.items():
            if history.flaw and not history.entries:
                warnings.warn(f"XP {row.sig} is left out: {history.flaw}", stacklevel=3)
        return found

    def _by_folder(self) -> dict[str, Sheep]:
        return {str(sheep.xp.folder): sheep for sheep in reversed(self)}

    def _table(self, options: Mapping[str, Any] = {}) -> Table:
        strays = [sheep for sheep in dict.fromkeys(self) if sheep not in self._origins]
        if strays:  # They came another way, as from a Shepherd or by `append`.
            builder = TableBuilder("others", list(map(status_of, strays)))
            self._origins |= dict.fromkeys(strays, SheepOrigin(strays, builder))
        parts: dict[SheepOrigin, list[Sheep]] = {} if self else {self._origin: []}
        for sheep in dict.fromkeys(self):
            parts.setdefault(self._origins[sheep], []).append(sheep)
        shown = checked_options({**vars(self._options), **options})
        return joined([origin.part(sheeps, shown) for origin, sheeps in parts.items()])

    def _table_of_all_stages(self, options: Mapping[str, Any]) -> Table:
        from ..tables.compare.stages import with_other_stages

        table = self._table(options)
        if not (table.options.best and table.headings):
            return table
        return with_other_stages(table, self._table({**options, "best": None, "last": True}))

    def _repr_html_(self) -> str:
        if isinstance(self._view, NotebookView):
            self._view.give_way()
        return render_html(self._table())

    def __str__(self) -> str:
        return render(self._table())


def _warn_of_mixed_code(table: Table) -> None:
    for warning in table.code_warnings():
        warnings.warn(warning, stacklevel=3)


def _frame(lines: list[dict[str, Any]]) -> Any:
    """pandas refuses a column with an integer that no float holds."""
    fitting = [{k: number_in(v) if type(v) is int else v for k, v in x.items()} for x in lines]
    return import_extra("pandas", "results").DataFrame(fitting)
