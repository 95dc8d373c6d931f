"""From XPs' last statuses to their present ones: by their own records, then by their scheduler."""

import functools
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence

from ..backends.base import Backend, Gone, Report
from ..errors import SchedulerError
from ..experiment.attempt.claim import silence_s
from ..experiment.state import HALTED, State
from ..store.overlap import overlapped
from . import states
from .needs import judge_needs, needs_of
from .reader import Reader, keep_silent_end, with_silent_end
from .stalls import noted_stalls
from .status import Facts, Judgement, Status, stored
from .workspace import Workspace


def refresh_to_act(
    workspace: Workspace, last: Sequence[Status], thorough: bool = False
) -> list[Status]:
    """For acting on. `thorough` also asks about XPs that ended badly: a job can be requeued."""
    work = _Refresh(workspace, last, thorough, to_show=False)
    if error := work.run() or work.follow_needs():
        raise SchedulerError(
            f"Slurm does not say how the jobs are doing, so nothing was changed: {error}"
        )
    return work.statuses


def refresh_to_show(workspace: Workspace, last: Sequence[Status]) -> tuple[list[Status], str]:
    """For showing. If a scheduler does not answer, its XPs stay as they were, with a warning."""
    work = _Refresh(workspace, last, thorough=False, to_show=True)
    error = work.run()
    error = work.follow_needs() or error
    if not error:
        work.note_stalls()
    return work.statuses, f"Slurm does not answer: {error}" if error else ""


def with_needs(workspace: Workspace, statuses: Sequence[Status]) -> list[Status]:
    """For statuses that are fresh, but for what their needs mean."""
    (work := _Refresh(workspace, statuses, thorough=False, to_show=True)).follow_needs()
    return work.statuses


def read_records(workspace: Workspace, last: Status) -> Status:
    """By its records alone. If they do not tell, its state stays as it was."""
    work = _Refresh(workspace, [last], thorough=False, to_show=False)
    work.read(0)
    return work.statuses[0]


class _Refresh:
    """It replaces `statuses` one by one, with one query to each scheduler at most."""

    def __init__(
        self, workspace: Workspace, last: Sequence[Status], thorough: bool, to_show: bool
    ) -> None:
        self.statuses = list(last)
        self._workspace, self._thorough, self._to_show = workspace, thorough, to_show
        self._reader = Reader(workspace)
        self._judged: dict[str, Status] = {}
        """The XPs and all that they need, once needs have been followed."""
        self._now = time.time()

    def run(self, only: Sequence[int] = ()) -> SchedulerError | None:
        doubtful, needed = defaultdict(list), set()
        positions = only or range(len(self.statuses))
        for i, is_known in zip(
            positions, overlapped(self._look, positions, "Observing"), strict=True
        ):
            status = self.statuses[i]
            if (backend := status.facts.backend) and not is_known:
                needed.add(backend)
            if backend and (not is_known or (self._thorough and _could_be_requeued(status))):
                doubtful[backend].append(i)
        failure = None
        for backend, positions in doubtful.items():
            try:
                self._ask(backend, positions)
            except SchedulerError as error:
                for i in positions:
                    if not (self.statuses[i].seen_alive or self.read(i)):
                        self._set(i, Judgement(State.UNKNOWN, "the scheduler does not answer"))
                # A store that was copied off its cluster has no job here that could be requeued.
                if backend in needed or backend.is_configured():
                    failure = error
        return failure

    def _look(self, i: int) -> bool:
        """True if the XP's records alone tell its state. It runs in any thread."""
        last = self.statuses[i]
        is_over = last.is_done and last.state is not State.BLOCKED
        if is_over and not self._thorough and _has_same_records(last):
            return True
        return not (self._to_show and _is_still_queued(last)) and self.read(i, self._to_show)

    def follow_needs(self) -> SchedulerError | None:
        """Judge the XPs that have needs. Needs that are not among `statuses` are observed too."""
        new, failure = [status for status in self.statuses if needs_of(status)], None
        if not new:
            return None
        known, store = {status.xp.sig: status for status in self.statuses}, self._workspace.store
        while sigs := {sig for status in new for sig in needs_of(status) if sig not in known}:
            others = [stored(store, sig) for sig in sigs]
            work = _Refresh(self._workspace, others, thorough=False, to_show=self._to_show)
            failure, new = work.run() or failure, work.statuses
            known |= {status.xp.sig: status for status in new}
        goes_on = functools.cache(lambda grid: store.agenda(grid).is_open())
        self._judged = judge_needs(known, goes_on)
        self._take({sig: self._judged[sig] for sig, status in known.items() if needs_of(status)})
        return failure

    def note_stalls(self) -> None:
        known = self._judged or {status.xp.sig: status for status in self.statuses}
        self._take(noted_stalls(self._workspace, known))

    def _take(self, changed: Mapping[str, Status]) -> None:
        """Several grids' rows may be here, so an XP may be here twice."""
        for i, last in enumerate(self.statuses):
            if status := changed.get(last.xp.sig):
                self.statuses[i] = status._replace(xp=last.xp, row=last.row)

    def read(self, i: int, to_show: bool = False) -> bool:
        """True if the XP's records alone tell its state."""
        last = self.statuses[i]
        facts = self._reader.read(last, trusts_stamps=to_show)
        judgement = states.by_records(facts)
        if not judgement and not (to_show and last.alive):  # Only a gone job can have one.
            judgement = (facts := with_silent_end(last.xp.files, facts)).recorded
        if judgement:
            self._set(i, judgement, facts)
        else:
            self.statuses[i] = last._replace(facts=facts)
        return bool(judgement)

    def _ask(self, backend: Backend, positions: list[int]) -> None:
        tickets = [ticket for i in positions if (ticket := self.statuses[i].facts.ticket)]
        gone, relaunched = {}, []
        polled = list(zip(positions, tickets, backend.poll(tickets), strict=True))
        # A job that is not alive may have written its outcome in the meantime.
        ended = [i for i, _, report in polled if not (report and report.alive)]
        is_known = dict(zip(ended, overlapped(self.read, ended, "Observing"), strict=True))
        for i, ticket, report in polled:
            if report and report.alive:
                self._set(i, states.by_live_job(self.statuses[i].facts, report), report=report)
            elif not is_known[i]:
                facts = self.statuses[i].facts
                if not facts.batch or facts.batch.token != ticket.batch.token:
                    relaunched.append(i)
                elif report or facts.batch.job_id or facts.own_attempt:
                    gone[i] = Gone(ticket, report, facts.log, bool(facts.own_attempt))
                else:  # No scheduler is known to have taken it.
                    self._judge_gone(i, None)
        for i, report in zip(gone, backend.explain(list(gone.values())), strict=True):
            self._judge_gone(i, report)
        # Another command has launched these meanwhile, so the answer was about their former jobs.
        self._reader = Reader(self._workspace)
        if relaunched and (error := self.run(relaunched)):
            raise error

    def _judge_gone(self, i: int, report: Report | None) -> None:
        files, facts = (last := self.statuses[i]).xp.files, last.facts
        created = facts.batch.created if facts.batch else 0
        quiet_s = time.time() - max(created, last.seen_alive, (report and report.ended) or 0)
        if own := facts.own_attempt:
            quiet_s = min(quiet_s, silence_s(files, own))
        is_overdue = quiet_s >= self._workspace.settings.grace_s
        judgement, is_final = states.by_gone_job(facts, report, is_overdue)
        self._set(i, judgement)
        if is_final:
            keep_silent_end(files, facts, judgement)

    def _set(
        self, i: int, judgement: Judgement, facts: Facts | None = None, report: Report | None = None
    ) -> None:
        last = self.statuses[i]
        judgement = states.with_halt(facts := facts or last.facts, judgement)
        seen = self._now if judgement.alive else last.seen_alive
        self.statuses[i] = Status(last.xp, last.row, facts, *judgement, report, seen)


def _has_same_records(status: Status) -> bool:
    """Whether its record is as it was, and no attempt has begun or is left to end."""
    files, facts = status.xp.files, status.facts
    if files.record_stamp() != facts.stamp or (facts.attempt and not facts.attempt.outcome):
        return False
    return not files.has_attempt(facts.attempt.number + 1 if facts.attempt else 1)


def _is_still_queued(status: Status) -> bool:
    facts = status.facts
    if status.state is not State.PENDING or facts.dora or facts.own_attempt:
        return False
    return bool(facts.batch and facts.batch.job_id) and _has_same_records(status)


def _could_be_requeued(status: Status) -> bool:
    backend, batch = status.facts.backend, status.facts.batch
    # A packed job that is requeued runs only what is unfinished.
    is_over = not status.alive and status.state not in HALTED
    return bool(backend and backend.requeues and batch and batch.per_job == 1 and is_over)
