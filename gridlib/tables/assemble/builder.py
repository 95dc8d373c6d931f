"""From statuses and histories to a Table. A row is made again only when something has changed."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...experiment.core import Experiment
from ...experiment.describing import described
from ...experiment.state import State
from ...explore.explorer import Explorer
from ...ranking.objective import BEST, Objective, needed_objective, overruled
from ...status.status import Status
from ...store.agenda import Outlook
from ...store.overlap import each
from ...store.xp.attempts import Attempt
from ...store.xp.history import Ahead, Stamps
from ..columns import schema_of
from ..measure.histories import ShownHistory, Trim, has_hook, history_of
from ..measure.metrics import Extent, Measured, Measurer
from ..measure.pace import Progress, progress_of, silence, time_left
from ..options import TableOptions, asked_directions
from ..outlook import later_rows, outdated_choices, unmeasured
from ..row import Row
from ..savings import saved_by_branches, savings
from ..table import RowFilter, Table
from ..usage import fits_of
from .cached_rows import CachedRow, CachedRows, Packed, packed_row
from .code_versions import VersionReader, behind_the_results
from .cost import attempts_of, spent_by, used_by
from .row_names import names_of
from .rows import row_of

CLOCK_S = 5
"""How often the row of a running XP is made again, since its time goes on."""
_SUPERSEDED = "superseded: the explorer no longer declares it, so a launch drops it"


class GridInfo(NamedTuple):
    """What a table must know of its grid, beyond the XPs."""

    outlook: Outlook = Outlook()
    objectives: Sequence[Objective] = ()
    row_filter: RowFilter = RowFilter()
    warning: str = ""
    overrun: Collection[str] = ()
    """The XPs that lost their race, and completed before they could be stopped."""


NO_INFO = GridInfo()


class _Makings(NamedTuple):
    """What a row is made of."""

    status: Status
    measured: Measured
    is_superseded: bool
    has_overrun: bool
    age: float

    def show_the_same_as(self, old: "_Makings") -> bool:
        """An XP that has ended keeps its very Status, and others get a new one at each refresh."""
        is_same_job = self.status is old.status or _job_of(self.status) == _job_of(old.status)
        return is_same_job and self[1:] == old[1:]  # All but the status.


def _job_of(status: Status) -> object:
    return status.note, status.job_id, status.facts.log, status.facts.stamp, status.stale


class TableBuilder:
    """It serves one grid, whose statuses each call gives anew."""

    def __init__(
        self,
        name: str,
        statuses: Sequence[Status],
        explorer: Explorer | None = None,
        trimmer: Callable[[Sequence[Status]], Trim | None] | None = None,
        cached: CachedRows | None = None,
    ) -> None:
        """`cached` are further rows, whose XPs are not among the statuses."""
        self._name = name
        self._explorer = explorer or Explorer(print)
        self._trimmer = trimmer
        self._versions = VersionReader()
        self._attempts: dict[str, list[Attempt]] = {}
        self._cached = cached
        self._name_rows(statuses)

    def _name_rows(self, statuses: Sequence[Status]) -> None:
        xps = [status.xp for status in statuses]
        self._told = described(xps, hides_secrets=True)
        told = dict(zip((status.row for status in statuses), self._told, strict=True))
        if self._cached:
            told |= {index: self._cached.told(index) for index in self._cached.packed}
            told = dict(sorted(told.items()))
        self._names = names_of(list(told.values()))
        self._short_names = dict(zip(told, self._names.short, strict=True))
        self._secrets = frozenset(secret for xp in xps for secret in xp.secrets)
        self._measurer = Measurer(self._name, statuses, self._explorer, self.history)
        self._known: dict[int, tuple[_Makings, Row]] = {}
        self._places = _places(statuses)

    def table(
        self, statuses: Sequence[Status], options: TableOptions, info: GridInfo = NO_INFO
    ) -> Table:
        if _places(statuses) != self._places:
            self._name_rows(statuses)
        objectives = overruled(info.objectives, asked_directions(options))
        trim = self._trimmer(statuses) if self._trimmer else None
        best = best_shown(options, objectives)
        extent = Extent(trim, best, objectives, not options.best) if best else Extent(trim)
        measures = self._measurer.measure(statuses, extent)
        rows = self._rows(statuses, measures, info)
        outlook = info.outlook
        cached = list(self._cached_rows(self._cached, outlook)) if self._cached else []
        if cached:
            rows = sorted([*rows, *cached], key=lambda row: row.index)
        later = later_rows(outlook, first_index=rows[-1].index + 1 if rows else 0)
        headings = dict(self._names.headings)
        for row in later:
            headings.setdefault(row.main, row.main or "main")
        faults = [*outlook.problems, *outdated_choices(outlook, _starts(statuses, cached))]
        meta, metrics = schema_of(self._explorer)
        return Table(
            name=self._name,
            shared=self._names.shared,
            rows=rows,
            options=options,
            meta=meta,
            metrics=metrics,
            objectives=[self._fitted(objective, rows) for objective in objectives],
            best=best,
            row_filter=info.row_filter,
            colors=self._explorer.get_colors(),
            trim=trim,
            warning=info.warning,
            problem=next((measured.problem for measured in measures if measured.problem), ""),
            headings=headings if len(headings) > 1 else {},
            later=later,
            notes=[*unmeasured(rows, () if faults else outlook.directions), *outlook.notes],
            choices=[choice.candidates for choice in outlook.contests],
            checks=outlook.checks,
            savings=[*savings(statuses), *saved_by_branches(rows)],
            faults=faults,
            versions=self._versions.versions(),
            fits=fits_of(statuses, rows) if options.usage else (),
            time_left=time_left([*rows, *later], self._progress),
        )

    def packed(self, place: int, status: Status) -> Packed | None:
        """The row that the latest table has for one of its statuses, if a cache may keep it."""
        return packed_row(status, self._known[place][1], self._told[place])

    def _cached_rows(self, cached: CachedRows, outlook: Outlook) -> Iterator[Row]:
        superseded = set(outlook.superseded)
        for index in list(cached.packed):
            row = cached.take(index, self._short_names[index])
            if row.sig in superseded:
                _mark_superseded(row)
            if not all(map(self._versions.knows, row.all_code)):
                status = cached.read_status(row)
                self._versions.codes(status, attempts_of(status))
            yield row

    def _progress(self, row: Row) -> Progress:
        if self._cached and isinstance(row, CachedRow):
            return progress_of(history_of(self._cached.read_status(row)))
        return self._measurer.progress(row)

    def _fitted(self, objective: Objective, rows: Sequence[Row]) -> Objective:
        is_whole = bool(objective.call) and any(objective.metric in row.metrics for row in rows)
        needs_hook = objective.needs_hook and not has_hook(self._explorer)
        return replace(objective, is_whole_name=is_whole, needs_hook=needs_hook)

    def history(
        self, status: Status, stamps: Stamps | None = None, ahead: Ahead | None = None
    ) -> ShownHistory:
        return history_of(status, stamps, ahead)

    def _rows(
        self, statuses: Sequence[Status], measures: Sequence[Measured], info: GridInfo
    ) -> list[Row]:
        superseded = set(info.outlook.superseded)
        tick = time.monotonic() // CLOCK_S
        changed = []
        for place, status in enumerate(statuses):
            sig = status.xp.sig
            age = status.state is State.RUNNING and tick
            now = _Makings(status, measures[place], sig in superseded, sig in info.overrun, age)
            if place not in self._known or not now.show_the_same_as(self._known[place][0]):
                changed.append((place, now))

        def renew(change: tuple[int, _Makings]) -> None:
            place, makings = change
            self._known[place] = makings, self._row(place, makings)

        each(renew, changed, "Reading attempts")
        return [self._known[place][1] for place in range(len(statuses))]

    def _row(self, place: int, makings: _Makings) -> Row:
        status, measured, is_superseded, has_overrun, _ = makings
        row = row_of(
            status, self._short_names[status.row], self._told[place], measured, self._secrets
        )
        row.has_overrun = has_overrun
        if is_superseded:
            _mark_superseded(row)
        if status.facts.attempt:
            self._add_attempts(row, status)
            if status.state is State.RUNNING:
                row.silence = silence(status, measured.stamps, measured.progress, row.elapsed_s)
        return row

    def _add_attempts(self, row: Row, status: Status) -> None:
        attempts = self._attempts.get(row.sig, [])
        if not attempts or attempts[-1] != status.facts.attempt:
            attempts = self._attempts[row.sig] = attempts_of(status)
        row.elapsed_s, row.gpu_hours = spent_by(status, attempts)
        row.usage = used_by(behind_the_results(status, attempts))
        row.code, *earlier = self._versions.codes(status, attempts)
        row.earlier_code = [code for code in dict.fromkeys(earlier) if code and code != row.code]


def _starts(statuses: Sequence[Status], cached: Sequence[Row]) -> Iterator[tuple[str, float]]:
    yield from ((status.xp.sig, status.started) for status in statuses)
    yield from ((row.sig, row.date) for row in cached if row.elapsed_s is not None)


def _mark_superseded(row: Row) -> None:
    row.is_superseded = True
    row.remarks.append(_SUPERSEDED)


def best_shown(options: TableOptions, objectives: Sequence[Objective]) -> str | None:
    """The metric at whose best entry the XPs are shown. A grid that has several gets none."""
    if options.best or options.last:
        return options.best
    asked = {objective.metric for objective in objectives if objective.at == BEST}
    metrics = [metric for metric in asked if needed_objective(metric, objectives).at == BEST]
    return metrics[0] if len(metrics) == 1 else None


def lone_row(status: Status) -> Row:
    return TableBuilder("", [status]).table([status], TableOptions()).rows[0]


def _places(statuses: Sequence[Status]) -> list[tuple[Experiment, int]]:
    """What is known of XPs is kept by row, so it holds only while these stay."""
    return [(status.xp, status.row) for status in statuses]
