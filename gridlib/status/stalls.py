"""Finding XPs that wait for a pass which will never come. It only reads.

A pass that cannot write, or is killed, leaves no word of that. So whoever looks asks instead
whether anything is left that would run one.
"""

import functools
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from ..backends.base import JobReport, Ticket
from ..errors import SchedulerError, StoreError
from ..experiment.state import State
from ..store.agenda import Agenda
from ..store.batches import Batch
from ..store.files import list_folder
from ..store.locks import is_held
from .reader import Reader, with_batch
from .status import Facts, Status, stored
from .workspace import Workspace

HANDOVER_S = 5
"""How long a launch, a cancel or a run in the foreground may take to start the pass that is due."""
NOT_ON_AN_AGENDA = "nothing is left to start it. Launch it again"
QUEUE_IS_GONE = "the local queue is gone, as after a restart. Launch it again"
NO_PASS_IS_LEFT = "nothing is left to run its next pass, as after a full disk, a kill or a restart"


def noted_stalls(workspace: Workspace, known: Mapping[str, Status]) -> dict[str, Status]:
    """Those of the XPs that nothing will move on, each with a note that says so.

    `known` has all that its XPs need.
    """
    idle = [status for status in known.values() if _waits_for_a_pass(status)]
    if not idle:
        return {}
    lookout = Lookout(workspace, known.values())
    stalls = {status.xp.sig: lookout.stall_of(status) for status in idle}
    stalls = {sig: stall for sig, stall in stalls.items() if stall}
    grounds = {*stalls, *(need for sig in stalls for need in known[sig].awaited)}
    if not stalls or lookout.is_outdated(known[sig] for sig in grounds):
        return {}
    stalls = _behind(stalls, idle) | stalls
    return {sig: _noted(known[sig], stall) for sig, stall in stalls.items()}


class Lookout:
    """It serves one look at the store. For a grid with an XP under way, it asks no scheduler."""

    def __init__(self, workspace: Workspace, known: Collection[Status]) -> None:
        self._workspace = workspace
        self._store = workspace.store
        self._reader = Reader(workspace)
        self._under_way = {status.xp.sig for status in known if status.is_under_way}
        self._unsubmitted = {status.xp.sig for status in known if status.is_unsubmitted}
        self._agendas: dict[str, Agenda] = {}
        for grid in list_folder(self._store.open_agendas):
            if agenda := self._store.agenda(grid).read_if_whole():
                self._agendas[grid] = agenda
        self._why_no_pass = functools.cache(self._ask_why_no_pass)
        self.stall_of_grid = functools.cache(self._find_stall_of_grid)

    def stall_of(self, status: Status) -> str:
        """What is wrong and what to do, or nothing if some pass will see to the XP."""
        grids = self._grids_of(status.xp.sig, is_paused=status.state is State.PAUSED)
        if not grids:
            return QUEUE_IS_GONE if status.is_unsubmitted and status.job_id else NOT_ON_AN_AGENDA
        if status.awaited:  # Their ends start a pass.
            return ""
        stalls = [self.stall_of_grid(grid) for grid in grids]
        return stalls[0] if all(stalls) else ""

    def is_outdated(self, statuses: Iterable[Status]) -> bool:
        """Whether a command is changing the store, or these XPs have changed since the read."""
        if is_held(self._store.lock_file):
            return True
        return any(_marks(self._reader.read(last)) != _marks(last.facts) for last in statuses)

    def _grids_of(self, sig: str, is_paused: bool = False) -> list[str]:
        """Those whose passes would submit or resume the XP."""
        grids = []
        for grid, agenda in self._agendas.items():
            has_just_paused = is_paused and sig in agenda.xps.queued
            may_come_due = has_just_paused or sig in agenda.xps.paused or not agenda.xps.is_indexed
            if sig in agenda.xps.held or (may_come_due and self._store.grid(grid).holds(sig)):
                grids.append(grid)
        return grids

    def _find_stall_of_grid(self, grid: str) -> str:
        """Another grid's passes count too, if they start an XP that this one waits for."""
        if grid not in self._agendas:
            return ""
        involved = [grid]
        for name in involved:
            if not self._why_no_pass(name):
                return ""
            agenda = self._agendas[name]
            for sig in (*agenda.xps.queued, *agenda.xps.paused):
                involved += set(self._grids_of(sig)).difference(involved)
        return f"{self._why_no_pass(grid)}. Run `gridlib advance {grid}`, or launch the grid again"

    def _ask_why_no_pass(self, grid: str) -> str:
        """A job starts a pass, and that changes the agenda. Asking in this order misses none."""
        agenda = self._agendas[grid]
        folder = self._store.agenda(grid)
        sigs = {*agenda.xps.queued, *agenda.xps.held, *agenda.xps.paused}
        if not agenda.xps.is_indexed:
            sigs |= self._store.grid(grid).links()
        if sigs & self._under_way:
            return ""
        awaited = [self._facts_with_job(sig) for sig in sigs - self._unsubmitted]
        if any(facts.process_lives for facts in awaited) or _is_being_handed_over(agenda, awaited):
            return ""
        try:
            guard = self._store.batch(agenda.guard).read() if agenda.guard else None
            tickets = [facts.ticket for facts in awaited if facts.ticket]
            jobs = self._live_jobs([*tickets, Ticket(guard, 0)] if guard else tickets)
        except (SchedulerError, StoreError):  # Not knowing raises no alarm.
            return ""
        if any(not job.never_starts for job in jobs):
            return ""
        if any(map(is_held, [folder.next_lock, folder.pass_lock, self._store.lock_file])):
            return ""
        if not folder.is_open() or folder.read_if_whole() != agenda:
            return ""
        if jobs:
            return f"its next pass waits for a job that cannot start ({jobs[0].note})"
        return NO_PASS_IS_LEFT

    def _facts_with_job(self, sig: str) -> Facts:
        """Even if the XP has completed, since its job runs the next pass."""
        facts = self._reader.read(stored(self._store, sig))
        record = facts.record
        if facts.ticket or not (record and record.token):
            return facts
        batch = Batch.read_if_whole(self._store.batch(record.token).manifest_file)
        return with_batch(self._workspace, facts, batch, record.index) if batch else facts

    def _live_jobs(self, tickets: Sequence[Ticket]) -> list[JobReport]:
        reports = []
        for name, backend in self._workspace.backends.items():
            reports += backend.poll([ticket for ticket in tickets if ticket.batch.backend == name])
        return [report for report in reports if report and report.alive]


def _waits_for_a_pass(status: Status) -> bool:
    if status.alive or status.facts.is_copy:
        return False
    return status.state in (State.PENDING, State.WAITING, State.PAUSED)


def _marks(facts: Facts) -> object:
    """What a job's end or a pass changes."""
    return facts.record, facts.attempt, facts.halt


def _is_being_handed_over(agenda: Agenda, awaited: Iterable[Facts]) -> bool:
    times: list[float | None] = [agenda.origin.launch.created]
    for facts in awaited:
        times.append(facts.record.cancelled if facts.record else None)
        times.append(facts.attempt.ended if facts.attempt else None)
    return any(abs(time.time() - then) < HANDOVER_S for then in times if then)


def _behind(stalls: Mapping[str, str], idle: Iterable[Status]) -> dict[str, str]:
    """The XPs that wait for stalled ones, which may be in another table."""
    users = defaultdict(list)
    for status in idle:
        for need in status.awaited:
            users[need].append(status.xp.sig)
    found = {}
    for first, stall in stalls.items():
        waiting = users.pop(first, [])
        while waiting:
            sig = waiting.pop()
            found[sig] = f"{first} is stalled: {stall}"
            waiting += users.pop(sig, [])
    return found


def _noted(status: Status, stall: str) -> Status:
    if status.state is State.PAUSED:
        return status._replace(note=f"{status.note}; {stall}")
    if status.state is State.WAITING and status.note:  # It tells a cause of its own.
        return status
    return status._replace(state=State.WAITING, note=stall)
