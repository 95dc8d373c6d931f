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
    manifest = store.batch(batch.token).manifest_file

    @functools.lru_cache(maxsize=1)
    def workers(version: Stamp | None) -> int | None:
        """As it is now: launching again with another limit changes the manifest."""
        return (Batch.read_if_whole(manifest) or batch).workers

    tasks = tasks_of(store, batch, range(len(batch.sigs)))
    slots = Slots(tasks[0].resources, lock_file)
    pool = Pool(tasks, slots, workers(stamp(manifest)), [alive_lock, turn], in_a_job=False)
    for task in tasks:
        job_id = batch.job_id_of(task.index)
        while task.is_due() and not pool.start(task, job_id, workers(stamp(manifest))):
            pool.wait()
    pool.locks.remove(turn)
    release(turn)
    while pool.running:
        pool.wait()
    return 0
