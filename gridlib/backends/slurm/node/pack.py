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
from ....worker.events import Events, LineReader
from ....worker.exits import STOP, WARN, RankExit, report
from ....worker.pool import Pool
from ....worker.slots import Slots
from ....worker.supervisor import PASS_ON_WARNING, STOP_NOW
from ....worker.task import Task, tasks_of


def run(store: Store, batch: Batch, job: int) -> int:
    reports = os.dup(1)
    os.dup2(2, 1)  # What the user's import prints is no report.
    tasks = tasks_of(store, batch, batch.indices_of(job))
    for task in tasks:
        task.await_record()
    locks = Path(tempfile.mkdtemp(prefix="gridlib-"))
    pool = Pack(tasks, Slots(tasks[0].resources, locks.joinpath), [reports])
    pool.start_all()
    pool.await_all()
    shutil.rmtree(locks)
    unfinished = any(task.is_due() for task in tasks)
    exit = RankExit(
        0, 1, int(any(task.outcome() == Outcome.FAILED for task in tasks)), "", time.time()
    )
    exit.terminated = unfinished and signal.SIGTERM in pool.events.seen
    exit.warned = unfinished and tasks[0].warning in pool.events.seen
    report(reports, exit)
    return 0


class Pack(Pool):
    in_a_job = True

    def listen(self) -> Events:
        self._orders = LineReader(0)
        return Events(signal.SIGTERM, self.tasks[0].warning)

    def workers(self) -> int:
        return self.tasks[0].resources.parallel or 1

    def job_id(self, task: Task) -> str:
        return f"{os.environ['SLURM_ARRAY_JOB_ID']}_{task.batch.job_of(task.index)}"

    def is_open(self) -> bool:
        return self.events.seen.isdisjoint([signal.SIGTERM, self.tasks[0].warning])

    def wait(self, *descriptors: int) -> None:
        super().wait(*self._orders.descriptors)
        for order in self._orders.lines():
            self.events.seen.add(self.tasks[0].warning)
            for pid in self.running if order in (WARN, STOP) else ():
                os.kill(pid, PASS_ON_WARNING if order == WARN else STOP_NOW)
