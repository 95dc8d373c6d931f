"""The supervisor of an attempt that a slot pool has started."""

import os
import signal

from .crew import ForkedCrew, Place, rendezvous
from .events import Events
from .outcome import failure, succeeded
from .task import Task

POLL_S = 0.25


def supervise(task: Task, job_id: str, gpus: int) -> None:
    events = Events(signal.SIGTERM)
    claim = task.claim(job_id)
    if claim is None:
        return
    slurm = task.slurm
    if gpus and not slurm.tasks_per_node:
        size = 1 if slurm.one_task_per_node else gpus
    else:
        size = 1 if slurm.gpus and not slurm.tasks_per_node else slurm.nodes or 1
        size *= slurm.tasks_per_node or 1
    if size > 1:
        os.environ.update(rendezvous("127.0.0.1"))
    places = [Place(rank, size, rank, size) for rank in range(size)]
    crew = ForkedCrew(task, claim.attempt.number, places, events)
    cancelled = False
    while not crew.poll():
        cancelled = claim.revoked() or cancelled
        if cancelled or signal.SIGTERM in events.seen or any(exit.code for exit in crew.exits):
            crew.stop(at_once=claim.displaced())
        events.wait(POLL_S)
    if cancelled:
        claim.finish("cancelled")
    elif signal.SIGTERM in events.seen:
        claim.finish("failed", cause="its worker got SIGTERM")
    elif succeeded(crew.exits):
        claim.finish("completed", exit_code=0)
    else:
        claim.finish("failed", **failure(claim, crew.exits))
