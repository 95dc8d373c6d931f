"""The slot pool: it starts XPs as slots come free, on this machine or inside a packed job."""

import contextlib
import gc
import os
from collections.abc import Sequence

from ..errors import StoreError
from ..experiment.attempt.claim import this_host
from ..experiment.attempt.outcome import FINAL, Outcome
from ..experiment.attempt.waking import wake
from ..store.locks import close_locks, release
from .events import Events
from .preloading import preload
from .slots import Grant, Slots, gpu_variable, machine_cores, machine_cpus
from .supervisor import supervise
from .task import Task
from .user_process import fork_is_safe

POLL_S = 0.2


class Pool:
    """Its children leave by SystemExit, so no caller may hold a `finally` or `with`."""

    in_a_job = False

    def __init__(self, tasks: Sequence[Task], slots: Slots, locks: list[int]) -> None:
        """`locks` are the pool's own, which its children must not keep."""
        self.tasks = tasks
        self.locks = locks
        self.running: dict[int, Task] = {}
        self._slots = slots
        # Numerical libraries would each take every core, and slow all XPs down.
        side_by_side = min(slots.capacity(self.workers()), len(tasks))
        self._gpu_share = slots.gpu_share(side_by_side)
        threads = min(slots.cpus_asked or machine_cpus() // side_by_side, machine_cpus())
        os.environ.setdefault("OMP_NUM_THREADS", str(max(1, threads)))
        gc.freeze()  # Or each XP would walk the pool's objects as it exits. The user's come later.
        if (
            tasks[1:]
            and tasks[0].resources.preload
            and slots.ranks(slots.gpus) == 1
            and fork_is_safe()
        ):
            preload(tasks[0], lambda: any(task.is_due() for task in tasks))
        self.events = self.listen()

    def listen(self) -> Events:
        return Events()

    def workers(self) -> int | None:
        raise NotImplementedError

    def job_id(self, task: Task) -> str:
        raise NotImplementedError

    def is_open(self) -> bool:
        return True

    def start_all(self) -> None:
        for task in self.tasks:
            while self.is_open() and task.is_due():
                if grant := self._slots.take(self.workers()):
                    self._start(task, grant)
                    break
                self.wait()

    def await_all(self) -> None:
        while self.running:
            self.wait()

    def wait(self, *descriptors: int) -> None:
        self.events.wait(POLL_S, *descriptors)
        for pid in list(self.running):
            has_ended, status = os.waitpid(pid, os.WNOHANG)
            if has_ended:
                self._note_silent_death(task := self.running.pop(pid), pid)
                if status and self.is_open():  # It did not get as far as its own pass.
                    wake(task.store, [task.sig])

    def _start(self, task: Task, grant: Grant) -> None:
        if pid := os.fork():
            self.running[pid] = task
            close_locks(*grant.locks)  # The child has them.
            return
        self.events.close()
        close_locks(*self.locks)
        if grant.gpus or (task.resources.gpus == 0 and not self.in_a_job):
            os.environ[gpu_variable()] = ",".join(grant.gpus)
        all_cores = machine_cores()
        _pin(task, grant.cores)
        ranks = self._slots.ranks(len(grant.gpus))
        supervise(task, self.job_id(task), ranks, self._gpu_share, self.in_a_job)
        release(*grant.locks)
        _pin(task, all_cores)  # Later stages descend from this process.
        if task.outcome() in FINAL:
            wake(task.store, [task.sig])
        os._exit(0)

    def _note_silent_death(self, task: Task, pid: int) -> None:
        """The job goes on, so nothing else would show that this XP no longer runs."""
        with contextlib.suppress(OSError, StoreError):
            attempt = task.folder.last_attempt() if self.in_a_job else None
            if attempt and (attempt.outcome, attempt.host, attempt.pid) == (None, this_host(), pid):
                attempt.outcome, attempt.cause = Outcome.FAILED, "its supervisor was killed"
                attempt.write(task.folder.attempt_file(attempt.number))


def _pin(task: Task, cores: Sequence[int]) -> None:
    if task.resources.pin and hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, cores)
