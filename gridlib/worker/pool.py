"""The slot pool: it forks a supervisor for each XP, on this machine or inside a packed job."""

import contextlib
import gc
import os
import signal
from collections.abc import Sequence
from typing import NoReturn

from ..errors import StoreError
from ..experiment.attempt.claim import Claim, this_host
from ..experiment.attempt.outcome import Outcome
from ..store.locks import close_locks, release
from ..text import summarize
from .events import Events, LineReader
from .forked_ranks import ForkedRanks
from .ranks import failure_of, places_on_one_host, rendezvous
from .slots import Grant, Slots, gpu_variable, machine_cores, machine_cpus
from .submitted_code import preload
from .supervisor import Supervisor, wake_grids
from .task import Task
from .user_process import fork_is_safe, prepare_forks

POLL_S = 0.2
SUPERVISOR_POLL_S = 0.25
PASS_ON_WARNING = signal.SIGVTALRM
STOP_NOW = signal.SIGALRM
"""A packed job sends these two to its supervisors. They cannot be taken for the warning itself."""


class Pool:
    """Its children leave by SystemExit, so no caller may hold a `finally` or `with`."""

    def __init__(
        self, tasks: list[Task], slots: Slots, workers: int | None, locks: list[int], in_a_job: bool
    ) -> None:
        """`locks` are the pool's own, which its children must not keep."""
        self.locks = locks
        self.running: dict[int, Task] = {}
        """By their supervisors' pids."""
        self._slots = slots
        self._in_a_job = in_a_job
        side_by_side = min(slots.capacity(workers), len(tasks))
        self._gpu_share = slots.gpu_share(side_by_side)
        # Numerical libraries would each take every core, and slow all XPs down.
        threads = min(slots.cpus_asked or machine_cpus() // side_by_side, machine_cpus())
        os.environ.setdefault("OMP_NUM_THREADS", str(max(1, threads)))
        prepare_forks()
        gc.freeze()  # Or each XP would walk the pool's objects as it exits. The user's come later.
        can_share_an_import = len(tasks) > 1 and slots.ranks(slots.gpus) == 1 and fork_is_safe()
        if tasks[0].resources.preload and can_share_an_import:
            preload(tasks)
        self._closing_signals = [signal.SIGTERM, tasks[0].warning] if in_a_job else []
        self.events = Events(*self._closing_signals)

    def is_open(self) -> bool:
        """A job that is about to end starts no further XP."""
        return self.events.seen.isdisjoint(self._closing_signals)

    def start(self, task: Task, job_id: str, workers: int | None) -> bool:
        """False if there is no room for it yet."""
        grant = self._slots.take(workers)
        if grant is None:
            return False
        pid = os.fork()
        if pid == 0:
            self._run_child(task, job_id, grant)
        self.running[pid] = task
        close_locks(*grant.locks)  # The child has them.
        return True

    def wait(self, pipe: LineReader | None = None) -> None:
        self.events.wait(POLL_S, pipe)
        for pid in list(self.running):
            has_ended, status = os.waitpid(pid, os.WNOHANG)
            if has_ended:
                task = self.running.pop(pid)
                if self._in_a_job:
                    _note_silent_death(task, pid)
                if status and self.is_open():
                    wake_grids([task], supervisor_died=True)

    def _run_child(self, task: Task, job_id: str, grant: Grant) -> NoReturn:
        self.events.close()
        close_locks(*self.locks)
        if grant.gpus or (task.resources.gpus == 0 and not self._in_a_job):
            os.environ[gpu_variable()] = ",".join(grant.gpus)
        all_cores = machine_cores()
        _pin(task, grant.cores)
        events = Events(signal.SIGTERM, task.warning, PASS_ON_WARNING, STOP_NOW)
        if claim := task.claim(job_id, self._gpu_share):
            try:
                self._supervise(task, claim, events, self._slots.ranks(len(grant.gpus)))
            except Exception as error:  # Or only the pool's log would tell, and the XP be lost.
                claim.finish(Outcome.FAILED, cause=f"its supervisor failed: {summarize(error)}")
                raise
        release(*grant.locks)
        _pin(task, all_cores)  # Later stages descend from this process.
        wake_grids([task])
        os._exit(0)

    def _supervise(self, task: Task, claim: Claim, events: Events, size: int) -> None:
        supervisor = Supervisor(task, claim)
        if supervisor.halter.halts_at_once():
            return
        if size > 1:
            os.environ.update(rendezvous())
        ranks = ForkedRanks(task, claim.attempt.number, places_on_one_host(size), events)
        # A scheduler sends SIGTERM to the program itself, and decides how long it then has.
        stop_signals = {STOP_NOW} if self._in_a_job else {STOP_NOW, signal.SIGTERM}
        while not ranks.poll():
            if PASS_ON_WARNING in events.seen and task.warning not in events.seen:
                events.seen.add(task.warning)
                ranks.warn()
            has_crashed = any(exit.code for exit in ranks.exits)
            supervisor.poll(ranks, must_stop=has_crashed or bool(events.seen & stop_signals))
            events.wait(SUPERVISOR_POLL_S)
        if self._in_a_job and not ranks.is_stopping:
            events.await_termination(exit.code for exit in ranks.exits)
        signalled = signal.SIGTERM in events.seen or task.warning in events.seen
        match supervisor.finish(ranks.exits, signalled):
            case Outcome.FAILED:
                claim.finish(Outcome.FAILED, **failure_of(claim, ranks.exits)._asdict())
            case Outcome.CANCELLED:
                claim.finish(Outcome.CANCELLED)
            case Outcome.INTERRUPTED:  # Outside a scheduler's job, nothing would start it again.
                outcome = Outcome.INTERRUPTED if self._in_a_job else Outcome.FAILED
                claim.finish(outcome, cause="its job was stopped")


def _note_silent_death(task: Task, pid: int) -> None:
    """The job goes on, so nothing else would show that this XP no longer runs."""
    with contextlib.suppress(OSError, StoreError):
        attempt = task.folder.last_attempt()
        if attempt and not attempt.outcome and attempt.host == this_host() and attempt.pid == pid:
            attempt.outcome = Outcome.FAILED
            attempt.cause = "its supervisor was killed"
            attempt.write(task.folder.attempt_file(attempt.number))


def _pin(task: Task, cores: Sequence[int]) -> None:
    if task.resources.pin and hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, cores)
