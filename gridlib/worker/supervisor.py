"""The supervisor of an attempt that a pool has started."""

import os
import signal

from .events import Events
from .orders import rendezvous
from .outcome import failure, succeeded
from .ranks import ForkedRanks, Place
from .task import Task

POLL_S = 0.25
PASS_ON_WARNING, STOP_NOW = signal.SIGVTALRM, signal.SIGALRM
"""A packed job's pool sends these. They cannot be taken for the warning itself."""


def supervise(task: Task, job_id: str, size: int, in_a_job: bool) -> None:
    events = Events(signal.SIGTERM, task.warning, PASS_ON_WARNING, STOP_NOW)
    claim = task.claim(job_id)
    if claim is None:
        return
    if size > 1:
        os.environ.update(rendezvous("127.0.0.1"))
    places = [Place(rank, size, rank, size) for rank in range(size)]
    ranks = ForkedRanks(task, claim.attempt.number, places, events)
    cancelled = False
    while not ranks.poll():
        cancelled = claim.revoked() or cancelled
        if PASS_ON_WARNING in events.seen and task.warning not in events.seen:
            events.seen.add(task.warning)
            ranks.warn()
        # Slurm sends SIGTERM to the program itself, and decides how long it then has.
        told = STOP_NOW in events.seen or (signal.SIGTERM in events.seen and not in_a_job)
        if cancelled or told or any(exit.code for exit in ranks.exits):
            ranks.stop(at_once=claim.displaced())
        events.wait(POLL_S)
    signalled = not events.seen.isdisjoint([signal.SIGTERM, task.warning])
    if succeeded(ranks.exits) and not (cancelled or signalled):
        claim.finish("completed", exit_code=0)
    elif cancelled or claim.revoked():
        claim.finish("cancelled")
    elif signalled:
        claim.finish("interrupted" if in_a_job else "failed", cause="its job was stopped")
    else:
        claim.finish("failed", **failure(claim, ranks.exits))
