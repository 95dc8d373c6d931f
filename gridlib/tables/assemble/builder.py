"""From statuses and histories to a Table. A row is made again only when something has changed."""

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...experiment.core import Experiment
from ...experiment.inputs import described
from ...experiment.state import State
from ...explore.explorer import Explorer
from ...ranking.objective import Objective, metric_at_best, overruled
from ...status.status import Status
from ...store.agenda import Outlook
from ...store.overlap import each
from ...store.xp.attempts import Attempt
from ...store.xp.history import Ahead, Stamps
from ..columns import schema_of
from ..measure.histories import ShownHistory, Trim, has_hook, history_of
from ..measure.metrics import Extent, Measured, Measurer
from ..measure.pace import Progress, silence, time_left
from ..options import TableOptions, asked_directions
from ..outlook import later_rows, outdated_choices
from ..row import Row
from ..savings import savings, unmeasured
from ..table import RowFilter, Table
from .code_versions import VersionReader
from .cost import attempts_of, spent_by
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


class _KnownRow(NamedTuple):
    row: Row
    measured: Measured
    shown: object
    """Whatever else the row shows. It is made again when that changes."""


class TableBuilder:
    """It serves one grid, whose statuses each call gives anew."""

    def __init__(
        self,
        name: str,
        statuses: Sequence[Status],
        explorer: Explorer | None = None,
        trimmer: Callable[[Sequence[Status]], Trim | None] | None = None,
    ) -> None:
        self._name = name
        self._explorer = explorer or Explorer(print)
        self._trimmer = trimmer
        self._versions = VersionReader()
        self._attempts: dict[str, list[Attempt]] = {}
        self._progress: dict[Row, Progress] = {}
        self._name_rows(statuses)

    def _name_rows(self, statuses: Sequence[Status]) -> None:
        xps = [status.xp for status in statuses]
        self._names = names_of(described(xps, hides_secrets=True))
        self._secrets = frozenset(secret for xp in xps for secret in xp.secrets)
        self._measurer = Measurer(self._name, statuses, self._explorer, self.history)
        self._known: dict[int, _KnownRow] = {}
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
        rows = self._rows(statuses, extent, info)
        problems = (known.measured.problem for known in self._known.values())
        outlook = info.outlook
        later = later_rows(outlook, first_index=rows[-1].index + 1 if rows else 0)
        headings = dict(self._names.headings)
        for row in later:
            headings.setdefault(row.main, row.main or "main")
        faults = [*outlook.problems, *outdated_choices(outlook, statuses)]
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
            problem=next(filter(None, problems), ""),
            headings=headings if len(headings) > 1 else {},
            later=later,
            notes=[*unmeasured(rows, () if faults else outlook.directions), *outlook.notes],
            savings=list(savings(statuses)),
            faults=faults,
            versions=self._versions.versions(),
            time_left=time_left([*rows, *later], lambda row: self._progress_of(row, statuses)),
        )

    def _fitted(self, objective: Objective, rows: Sequence[Row]) -> Objective:
        is_whole = any(objective.metric in row.metrics for row in rows) if objective.call else False
        needs_hook = objective.needs_hook and not has_hook(self._explorer)
        return replace(objective, is_whole_name=is_whole, needs_hook=needs_hook)

    def history(
        self, status: Status, stamps: Stamps | None = None, ahead: Ahead | None = None
    ) -> ShownHistory:
        return history_of(status, stamps, ahead)

    def _rows(self, statuses: Sequence[Status], extent: Extent, info: GridInfo) -> list[Row]:
        superseded = set(info.outlook.superseded)
        tick = time.monotonic() // CLOCK_S
        known_rows = {}
        have_run = []
        for position, (stamps, measured) in enumerate(self._measurer.measure(statuses, extent)):
            status = statuses[position]
            facts = status.facts
            marks = status.stale, status.xp.sig in superseded, status.xp.sig in info.overrun
            age = status.state is State.RUNNING and tick
            shown = status.note, status.job_id, status.alive, facts.log, facts.stamp, marks, age
            known = self._known.get(status.row)
            if not (known and known.measured is measured and known.shown == shown):
                name = self._names.short[position]
                row = row_of(status, name, self._names.described[position], measured, self._secrets)
                row.has_overrun = row.sig in info.overrun
                if row.sig in superseded:
                    row.is_superseded = True
                    row.remarks.append(_SUPERSEDED)
                known = _KnownRow(row, measured, shown)
                if facts.attempt and facts.attempt.ended and facts.attempt.number == 1:
                    self._add_attempts(known, status, stamps)  # That reads no file.
                elif facts.attempt:
                    have_run.append((known, status, stamps))
            known_rows[status.row] = known
        each(lambda arguments: self._add_attempts(*arguments), have_run, "Reading attempts")
        self._known = known_rows  # Only now, since a table is made again after Ctrl-C.
        return [known.row for known in known_rows.values()]

    def _add_attempts(self, known: _KnownRow, status: Status, stamps: Stamps) -> None:
        row = known.row
        attempts = self._attempts.get(row.sig, [])
        if attempts[-1:] != [status.facts.attempt]:
            attempts = self._attempts[row.sig] = attempts_of(status)
        row.elapsed_s, row.gpu_hours = spent_by(status, attempts)
        row.code, *earlier = self._versions.codes(status, attempts)
        row.earlier_code = [code for code in dict.fromkeys(earlier) if code and code != row.code]
        if status.state is State.RUNNING:
            row.silence = silence(status, stamps, known.measured.progress, row.elapsed_s or 0)

    def _progress_of(self, row: Row, statuses: Sequence[Status]) -> Progress:
        if row.state is State.RUNNING:
            return self._known[row.index].measured.progress
        if row not in self._progress:
            status = next(status for status in statuses if status.row == row.index)
            self._progress[row] = self._measurer.progress(status)
        return self._progress[row]


def best_shown(options: TableOptions, objectives: Sequence[Objective]) -> str | None:
    """The metric at whose best entry the XPs are shown."""
    if options.best or options.last:
        return options.best
    return metric_at_best(objectives)


def lone_row(status: Status) -> Row:
    return TableBuilder("", [status]).table([status], TableOptions()).rows[0]


def _places(statuses: Sequence[Status]) -> list[tuple[Experiment, int]]:
    """What is known of XPs is kept by row, so it holds only while these stay."""
    return [(status.xp, status.row) for status in statuses]
