"""What srun starts for each rank: it runs the program, and answers to the job's supervisor.

Orders come on standard input, which srun copies to every rank, and the exit goes to standard
output. Unlike a signal, that reaches no child of the program's; unlike a file, it is never late.
"""

import os
import signal

from ....store.batches import Batch
from ....store.layout import Store
from ....worker.events import Events, LineReader
from ....worker.exits import KILL, STOP, WARN, report
from ....worker.forked_ranks import ForkedRanks, Place
from ....worker.task import tasks_of


def run(store: Store, batch: Batch, index: int, attempt: int) -> int:
    (task,) = tasks_of(store, batch, [index])
    warning = task.warning
    events = Events(signal.SIGTERM, warning)
    names = ("PROCID", "NTASKS", "LOCALID", "JOB_NUM_NODES")
    rank, size, local_rank, nodes = (int(os.environ[f"SLURM_{name}"]) for name in names)
    place = Place(rank, size, local_rank, -(-size // nodes))
    ranks = ForkedRanks(task, attempt, [place], events)
    orders = LineReader(0)
    while not ranks.poll():
        lines = orders.lines()
        if WARN in lines:
            events.seen.add(warning)
            ranks.warn()
        if STOP in lines or KILL in lines:
            ranks.stop(at_once=KILL in lines)
        events.wait(1, *orders.descriptors)
    (exit,) = ranks.exits
    events.await_termination([] if ranks.is_stopping else [exit.code])
    exit.terminated = signal.SIGTERM in events.seen
    exit.warned = warning in events.seen or exit.code == -warning
    report(1, exit)
    return 0  # Any other status would make srun kill ranks that have not reported yet.
