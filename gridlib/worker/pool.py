"""The local queue: a detached process that starts a batch's XPs as slots come free, then exits.

Each batch has a pool of its own, which inherits its launcher's environment, so that no secret in
it is ever written down. The pools of one store and host take turns, and share its slots.
"""

import contextlib
import os

from ..errors import StoreError
from ..experiment.claim import this_host
from ..store.files import stamp
from ..store.layout import Store
from ..store.locks import hold, release
from ..store.records import Batch
from .events import Events
from .local import supervise
from .slots import Grant, Slots, machine_cpus
from .task import Task

POLL_S = 0.2


def local_job_id(batch: Batch, index: int) -> str:
    return f"{batch.job_id}_{index}"


def run(store: Store, batch: Batch, alive_lock: int) -> int:
    """`alive_lock` was taken by the launcher, so there is no instant when the pool looks dead."""
    if os.fork() == 0:  # The launcher waits for the parent, and so leaves no zombie.
        Pool(store, batch, alive_lock).drain()
    return 0


class Pool:
    def __init__(self, store: Store, batch: Batch, alive_lock: int) -> None:
        self._store = store
        self._batch = batch
        self._slots = Slots(store, Task(store, batch, 0).slurm)
        self._own_locks = [alive_lock]
        self._events = Events()
        self._running: set[int] = set()
        self._manifest_stamp: object = None

    def drain(self) -> None:
        turn_file = self._store.queue_lock(this_host(), "turn")
        turn_file.parent.mkdir(parents=True, exist_ok=True)
        self._own_locks += filter(None, [hold(turn_file, wait=True)])
        for index in range(len(self._batch.sigs)):
            task = Task(self._store, self._batch, index)
            while self._is_wanted(task):
                if grant := self._slots.take(self._workers()):
                    self._start(task, grant)
                    break
                self._wait()
        release(self._own_locks.pop())
        while self._running:
            self._wait()

    def _is_wanted(self, task: Task) -> bool:
        with contextlib.suppress(StoreError):
            record = task.folder.read_record()
            return bool(record and record.token == self._batch.token and not record.cancelled)
        return False

    def _workers(self) -> int | None:
        """The limit as it is now: launching again with another one changes it."""
        folder = self._store.batch(self._batch.token)
        if (now := stamp(folder.manifest_file)) != self._manifest_stamp:
            self._manifest_stamp = now
            with contextlib.suppress(StoreError):
                self._batch.workers = (folder.read() or self._batch).workers
        return self._batch.workers

    def _start(self, task: Task, grant: Grant) -> None:
        if pid := os.fork():
            self._running.add(pid)
            for lock in grant.locks:
                os.close(lock)
            return
        self._events.close()
        for lock in self._own_locks:
            os.close(lock)
        if task.slurm.gpus is not None:
            os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(grant.gpus)
        # Numerical libraries would each take every core, and slow all XPs down.
        side_by_side = min(self._slots.capacity(self._batch.workers), len(self._batch.sigs))
        threads = self._slots.cpus_asked or machine_cpus() // side_by_side
        os.environ.setdefault("OMP_NUM_THREADS", str(max(1, min(threads, machine_cpus()))))
        supervise(task, local_job_id(self._batch, task.index), len(grant.gpus))
        for lock in grant.locks:
            release(lock)
        os._exit(0)

    def _wait(self) -> None:
        self._events.wait(POLL_S)
        self._running = {pid for pid in self._running if not os.waitpid(pid, os.WNOHANG)[0]}
