"""The local queue: a detached pool that drains one batch, and exits.

Each batch has a pool of its own, which inherits its launcher's environment, so that no secret in
it is ever written down. The pools of one store and host take turns, and share its slots.
"""

import functools
import os

from ...experiment.attempt.claim import this_host
from ...store.batches import Batch
from ...store.files import Stamp, stamp
from ...store.layout import Store
from ...store.locks import hold, release
from ...worker.pool import Pool
from ...worker.slots import Slots
from ...worker.task import tasks_of


def run(store: Store, batch: Batch, alive_lock: int) -> int:
    """`alive_lock` was taken by the launcher, so there is no instant when the pool looks dead."""
    if os.fork():  # The launcher waits for the parent, and so leaves no zombie.
        return 0
    lock_file = functools.partial(store.queue_lock, this_host())
    lock_file("turn").parent.mkdir(parents=True, exist_ok=True)
    turn = hold(lock_file("turn"), wait=True)
    assert turn is not None
    tasks = tasks_of(store, batch, range(len(batch.sigs)))
    limit = _WorkerLimit(store, batch)
    slots = Slots(tasks[0].resources, lock_file)
    pool = Pool(tasks, slots, limit.now(), [alive_lock, turn], in_a_job=False)
    for task in tasks:
        while task.is_due() and not pool.start(task, batch.job_id_of(task.index), limit.now()):
            pool.wait()
    pool.locks.remove(turn)
    release(turn)
    while pool.running:
        pool.wait()
    return 0


class _WorkerLimit:
    """Launching again with another number of workers changes the manifest."""

    def __init__(self, store: Store, batch: Batch) -> None:
        self._folder = store.batch(batch.token)
        self._workers = batch.workers
        self._stamp: Stamp | None = None

    def now(self) -> int | None:
        present = stamp(self._folder.manifest_file)
        if present != self._stamp:
            self._stamp = present
            if batch := Batch.read_if_whole(self._folder.manifest_file):
                self._workers = batch.workers
        return self._workers
