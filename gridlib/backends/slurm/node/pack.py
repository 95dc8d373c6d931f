"""What srun starts in a packed job: a pool for the job's XPs. It answers as a rank does."""

import os
import shutil
import signal
import tempfile
import time
from pathlib import Path

from ....experiment.attempt.outcome import Outcome
from ....store.batches import Batch
from ....store.layout import Store
from ....worker.events import LineReader
from ....worker.pool import PASS_ON_WARNING, STOP_NOW, Pool
from ....worker.ranks import RankExit
from ....worker.slots import Slots
from ....worker.task import tasks_of
from .. import variables
from .srun import STOP, WARN, report_exit

_SIGNALS = {WARN: PASS_ON_WARNING, STOP: STOP_NOW}


def run(store: Store, batch: Batch, job: int) -> int:
    reports = os.dup(1)
    os.dup2(2, 1)  # What the user's import prints is no report.
    tasks = tasks_of(store, batch, batch.indices_of(job))
    for task in tasks:
        task.await_record()
    resources = tasks[0].resources
    warning = tasks[0].warning
    workers = resources.parallel or 1
    locks = Path(tempfile.mkdtemp(prefix="gridlib-"))
    pool = Pool(tasks, Slots(resources, locks.joinpath), workers, [reports], in_a_job=True)
    orders = LineReader(0)

    def wait() -> None:
        pool.wait(orders)
        for order in orders.lines():
            pool.events.seen.add(warning)
            if order in _SIGNALS:
                for pid in pool.running:
                    os.kill(pid, _SIGNALS[order])

    for task in tasks:
        while pool.is_open() and task.is_due():
            if pool.start(task, variables.job_id(), workers):
                break
            wait()
    while pool.running:
        wait()
    shutil.rmtree(locks)
    has_failed = any(task.outcome() == Outcome.FAILED for task in tasks)
    exit = RankExit(rank=0, world_size=1, code=int(has_failed), error="", time=time.time())
    if any(task.is_due() for task in tasks):
        seen = pool.events.seen
        exit = exit._replace(terminated=signal.SIGTERM in seen, warned=warning in seen)
    report_exit(reports, exit)
    return 0
