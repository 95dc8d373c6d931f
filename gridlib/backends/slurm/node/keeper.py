"""What srun starts for each rank: it forks the program, and answers to the job's supervisor."""

import math
import os
import signal

from ....store.batches import Batch
from ....store.layout import Store
from ....worker.events import Events, LineReader
from ....worker.forked_ranks import ForkedRanks
from ....worker.ranks import Place
from ....worker.task import tasks_of
from .srun import KILL, STOP, WARN, report_exit


def run(store: Store, batch: Batch, index: int, attempt: int) -> int:
    (task,) = tasks_of(store, batch, [index])
    events = Events(signal.SIGTERM, task.warning)
    names = ("PROCID", "NTASKS", "LOCALID", "JOB_NUM_NODES")
    rank, size, local_rank, nodes = (int(os.environ[f"SLURM_{name}"]) for name in names)
    place = Place(rank, size, local_rank, math.ceil(size / nodes))
    program = ForkedRanks(task, attempt, [place], events)
    orders = LineReader(0)
    while not program.poll():
        lines = orders.lines()
        if WARN in lines:
            events.seen.add(task.warning)
            program.warn()
        if STOP in lines or KILL in lines:
            program.stop(at_once=KILL in lines)
        events.wait(1, orders)
    (exit,) = program.exits
    if not program.is_stopping:
        events.await_termination([exit.code])
    warned = task.warning in events.seen or exit.code == -task.warning
    report_exit(1, exit._replace(terminated=signal.SIGTERM in events.seen, warned=warned))
    return 0  # Any other status would make srun kill ranks that have not reported yet.
