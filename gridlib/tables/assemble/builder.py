"""From statuses and histories to a Table. A row is made again only when something has changed."""

import copy
import functools
import time
from collections.abc import Callable, Collection, Sequence

from ...experiment.core import Experiment
from ...experiment.environment import variable_of
from ...experiment.inputs import Described, described
from ...experiment.names import name_of
from ...experiment.placeholders import INPUT, substitute
from ...experiment.state import State
from ...experiment.tags import MAIN
from ...explore.explorer import Explorer
from ...mains.command.words import left_out
from ...secrets import hidden, hidden_in_message
from ...status.status import Status
from ...store.agenda import Outlook
from ...store.overlap import each
from ...store.xp.attempts import Attempt
from ...store.xp.history import Ahead, Stamps
from ...text import some
from ..columns import schema_of
from ..measure.histories import History, Trim, history_of
from ..measure.metrics import Measurer, Metrics, Part
from ..measure.pace import Progress, silence, time_left
from ..options import TableOptions
from ..outlook import later_rows, outdated_choices
from ..row import Row
from ..savings import race_directions, savings, unmeasured
from ..table import Table
from .code_versions import VersionReader
from .cost import attempts_of, behind_the_results, spent_by
from .row_names import names_of

CLOCK_S = 5
"""How often the row of a running XP is made again, since its time goes on."""


class TableBuilder:
    """It serves one grid, whose statuses each call gives anew."""

    def __init__(
        self,
        name: str,
        statuses: Sequence[Status],
        explorer: Explorer | None = None,
        trimmer: Callable[[Sequence[Status]], Trim | None] | None = None,
        outlook: Callable[[], Outlook] = Outlook,
    ) -> None:
        self._name, self._trimmer, self._outlook = name, trimmer, outlook
        self._explorer = explorer or Explorer(lambda _: None)
        self._declared_directions: dict[str, str] = {}
        self._versions = VersionReader()
        self._attempts: dict[str, list[Attempt]] = {}
        self._progress: dict[Row, Progress] = {}
        self._name_rows(statuses)

    def _name_rows(self, statuses: Sequence[Status]) -> None:
        xps = [status.xp for status in statuses]
        self._names = names_of(described(xps, hides_secrets=True))
        self._secrets = frozenset(secret for xp in xps for secret in xp.secrets)
        self._measurer = Measurer(self._name, statuses, self._explorer, self.history)
        self._known: dict[int, tuple[Metrics, object, Row]] = {}
        self._places = _places(statuses)

    def table(self, statuses: Sequence[Status], options: TableOptions, warning: str = "") -> Table:
        if _places(statuses) != self._places:
            self._name_rows(statuses)
        explorer, outlook = self._explorer, self._outlook()
        self._declared_directions = outlook.directions | race_directions(statuses)
        directions = self.directions(options)
        trim = self._trimmer(statuses) if self._trimmer else None
        part = Part(trim, options.best, directions if options.best else {})
        rows, problem = self._rows(statuses, part, set(outlook.superseded))
        style = (*schema_of(explorer), directions, explorer.get_colors())
        table = Table(self._name, self._names.shared, rows, options, *style, trim, warning, problem)
        later = later_rows(outlook, first_index=rows[-1].index + 1 if rows else 0)
        headings = dict(self._names.headings)
        headings |= {row.main: row.main or "main" for row in later if row.main not in headings}
        headings = headings if len(headings) > 1 else {}
        faults = [*outlook.problems, *outdated_choices(outlook, statuses)]
        notes = [*unmeasured(rows, () if faults else outlook.directions), *outlook.notes]
        versions = self._versions.versions()
        left = time_left([*rows, *later], lambda row: self._progress_of(row, statuses))
        table = table._replace(headings=headings, later=later, notes=notes, faults=faults)
        return table._replace(versions=versions, time_left=left, savings=list(savings(statuses)))

    def _rows(
        self, statuses: Sequence[Status], part: Part, superseded: Collection[str]
    ) -> tuple[list[Row], str]:
        """Also the first reason why `best` could not be applied."""
        rows, due, new, problem, tick = [], [], {}, "", time.monotonic() // CLOCK_S
        measured = zip(statuses, self._measurer.measure(statuses, part), strict=True)
        for position, (status, (stamps, metrics)) in enumerate(measured):
            facts, marks = status.facts, (status.stale, status.xp.sig in superseded)
            age = status.state is State.RUNNING and tick
            shown = status.note, status.job_id, status.alive, facts.log, facts.stamp, marks, age
            known = self._known.get(status.row)
            if not (known and known[0] is metrics and known[1] == shown):
                row = _row(status, self._names.short[position], metrics)
                _hide_secrets(row, status, self._secrets)
                _add_stages(row, status, self._names.described[position], marks[1])
                due += [(row, status, stamps, metrics)] if facts.attempt else []
                known = new[status.row] = metrics, shown, row
            rows.append(known[2])
            problem = problem or metrics.problem
        each(lambda own: self._add_attempts(*own), due, "Reading attempts")
        self._known |= new  # Only now, since a table is made again after Ctrl-C.
        return rows, problem

    def _add_attempts(self, row: Row, status: Status, stamps: Stamps, metrics: Metrics) -> None:
        attempts = self._attempts.get(row.sig, [])
        if attempts[-1:] != [status.facts.attempt]:
            attempts = self._attempts[row.sig] = attempts_of(status)
        row.elapsed_s, row.gpu_hours = spent_by(status, attempts)
        behind = behind_the_results(status, attempts)
        row.code, *earlier = (self._versions.version(status, own) for own in behind)
        row.earlier_code = [code for code in dict.fromkeys(earlier) if code and code != row.code]
        if status.state is State.RUNNING:
            row.silence = silence(status, stamps, metrics.progress, row.elapsed_s or 0)

    def _progress_of(self, row: Row, statuses: Sequence[Status]) -> Progress:
        if row.state is State.RUNNING:
            return self._known[row.index][0].progress
        if row not in self._progress:
            status = next(status for status in statuses if status.row == row.index)
            self._progress[row] = self._measurer.progress(status)
        return self._progress[row]

    def keep_outlook(self) -> None:
        """From now on it stays as it is, and nothing that would renew it is held."""
        self._outlook = functools.partial(copy.copy, self._outlook())

    def directions(self, options: TableOptions) -> dict[str, str]:
        """The last that fits a metric counts, so the options come after the explorer's."""
        asked = dict.fromkeys(options.maximize, "max") | dict.fromkeys(options.minimize, "min")
        own = self._explorer.get_directions() | self._declared_directions
        return {name: own[name] for name in own if name not in asked} | asked

    def history(
        self, status: Status, stamps: Stamps | None = None, ahead: Ahead | None = None
    ) -> History:
        return history_of(status, stamps, ahead)


def _places(statuses: Sequence[Status]) -> list[tuple[Experiment, int]]:
    """What is known of XPs is kept by row, so it holds only while these stay."""
    return [(status.xp, status.row) for status in statuses]


def _row(status: Status, short_name: str, metrics: Metrics) -> Row:
    xp, record = status.xp, status.facts.record
    config, remarks = xp.config, [metrics.remark] if metrics.remark else []
    if record and (record.kept or record.began_with or xp.interpolations):
        computed = {key: record.config[key] for key in xp.interpolations if key in record.config}
        config = config | computed | record.kept
        past = {"ran": record.kept, "began": record.began_with}
        for verb, old in past.items():
            values = [(key, old[key]) for key in old if key not in record.digests]
            files = [
                f"an earlier {variable_of(key) or key}" for key in old if key in record.digests
            ]
            if what := " and ".join(filter(None, [name_of(values), *files])):
                remarks.append(f"{verb} with {what}")
    if xp.tags:
        remarks += [f"{k}={value} is left out of its command" for k, value in left_out(xp).items()]
    names = status.row, xp.sig, short_name, xp.label, xp.repetition, xp.store.xp_path(xp.sig)
    kept, log = list(record.kept) if record else [], status.facts.log
    state = status.state, status.is_done, status.job_id, status.note, status.never_starts, log
    return Row(*names, xp.argv, xp.delta, config, kept, *state, metrics.values, remarks)


def _hide_secrets(row: Row, status: Status, secrets: frozenset[str]) -> None:
    """Every view draws rows, so none has to know of secrets."""
    record = status.facts.record
    if record and row.config is not status.xp.config:  # It has values that only the record knows.
        secrets |= record.secrets()
    if row.note:
        row.note = hidden_in_message(row.note, secrets)
    if secrets:
        for name in ("argv", "delta", "config", "metrics", "remarks"):
            setattr(row, name, hidden(getattr(row, name), secrets))


def _add_stages(
    row: Row, status: Status, told: Experiment | Described, is_superseded: bool
) -> None:
    xp, record = status.xp.without_secrets(), status.facts.record
    row.main, row.needs = xp.config.get(MAIN, ""), record.needs if record else xp.inputs
    row.stage, row.stale, row.is_superseded = xp.stage, bool(status.stale), is_superseded
    if status.stale:
        row.remarks.append(f"stale: it used earlier results of {some(status.stale)}")
    if is_superseded:
        row.remarks.append("superseded: the explorer no longer declares it, so a launch drops it")
    if isinstance(told, Described):
        row.config = substitute(row.config, lambda match: xp.store.xp_path(match[1]), INPUT)
        row.delta, row.input_keys = told.delta, told.input_keys
        row.of_inputs = {
            k: v for k, v in told.config.items() if k not in xp.config or v != xp.config[k]
        }
