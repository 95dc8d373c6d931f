"""The local queue: a detached pool that drains one batch, and exits.

Each batch has a pool of its own, which inherits its launcher's environment, so that no secret in
it is ever written down. The pools of one store and host take turns, and share its slots.
"""

import contextlib
import functools
import os

from ...errors import StoreError
from ...experiment.attempt.claim import this_host
from ...store.batches import Batch
from ...store.files import stamp
from ...store.layout import Store
from ...store.locks import hold, release
from ...worker.pool import Pool
from ...worker.slots import Slots
from ...worker.task import Task, tasks_of


def run(store: Store, batch: Batch, alive_lock: int) -> int:
    """`alive_lock` was taken by the launcher, so there is no instant when the pool looks dead."""
    if os.fork():  # The launcher waits for the parent, and so leaves no zombie.
        return 0
    lock_file = functools.partial(store.queue_lock, this_host())
    lock_file("turn").parent.mkdir(parents=True, exist_ok=True)
    turn = hold(lock_file("turn"), wait=True)
    assert turn is not None
    tasks = tasks_of(store, batch, range(len(batch.sigs)))
    pool = Queue(tasks, Slots(tasks[0].resources, lock_file), [alive_lock, turn])
    pool.start_all()
    release(pool.locks.pop())
    pool.await_all()
    return 0


class Queue(Pool):
    _manifest_stamp: object = None

    def job_id(self, task: Task) -> str:
        return task.batch.job_id_of(task.index)

    def workers(self) -> int | None:
        """The limit as it is now: launching again with another one changes it."""
        batch = self.tasks[0].batch
        folder = self.tasks[0].store.batch(batch.token)
        if (now := stamp(folder.manifest_file)) != self._manifest_stamp:
            self._manifest_stamp = now
            with contextlib.suppress(StoreError):
                batch.workers = (folder.read() or batch).workers
        return batch.workers
