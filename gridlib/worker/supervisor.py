"""The supervisor of an attempt that a pool has started."""

import os
import signal

from ..experiment.attempt.claim import Claim
from ..experiment.attempt.outcome import Outcome
from ..experiment.attempt.waking import wake_at_start
from ..metrics.files.follower import MetricsFollower
from ..text import summarize
from .events import Events
from .exits import failure, rendezvous, succeeded
from .forked_ranks import ForkedRanks, Place
from .racing.halting import Halter
from .task import Task

POLL_S = 0.25
PASS_ON_WARNING, STOP_NOW = signal.SIGVTALRM, signal.SIGALRM
"""A packed job's pool sends these. They cannot be taken for the warning itself."""


def supervise(task: Task, job_id: str, size: int, gpus: float, in_a_job: bool) -> None:
    events = Events(signal.SIGTERM, task.warning, PASS_ON_WARNING, STOP_NOW)
    claim = task.claim(job_id, gpus)
    if claim is None:
        return
    try:
        _see_through(task, claim, events, size, in_a_job)
    except Exception as error:  # Or only the pool's log would tell, and the XP would be lost.
        claim.finish(Outcome.FAILED, cause=f"its supervisor failed: {summarize(error)}")
        raise


def _see_through(task: Task, claim: Claim, events: Events, size: int, in_a_job: bool) -> None:
    wake_at_start(task.store, task.sig)
    follower = MetricsFollower(claim, task.batch.metrics_from)
    if (halter := Halter(task, claim)).halts_at_once():
        return
    if size > 1:
        os.environ.update(rendezvous("127.0.0.1"))
    places = [Place(rank, size, rank, size) for rank in range(size)]
    ranks = ForkedRanks(task, claim.attempt.number, places, events)
    while not ranks.poll():
        if PASS_ON_WARNING in events.seen and task.warning not in events.seen:
            events.seen.add(task.warning)
            ranks.warn()
        # Slurm sends SIGTERM to the program itself, and decides how long it then has.
        told = STOP_NOW in events.seen or (signal.SIGTERM in events.seen and not in_a_job)
        if claim.revoked() or told or any(exit.code for exit in ranks.exits):
            ranks.stop(at_once=claim.displaced())
        follower.poll()
        if not follower.problem:  # A race must not judge it by a part of its metrics.
            halter.poll(ranks)
        events.wait(POLL_S)
    if in_a_job and not ranks.is_stopping:
        events.await_termination(exit.code for exit in ranks.exits)
    follower.finish(succeeded(ranks.exits))
    signalled = not events.seen.isdisjoint([signal.SIGTERM, task.warning])
    if not follower.problem and halter.finish(succeeded(ranks.exits), signalled):
        return
    match outcome := claim.outcome(succeeded(ranks.exits), signalled):
        case Outcome.COMPLETED:
            follower.complete()
        case Outcome.FAILED:
            claim.finish(outcome, **failure(claim, ranks.exits))
        case Outcome.INTERRUPTED:  # Outside a scheduler's job, nothing would start it again.
            claim.finish(outcome if in_a_job else Outcome.FAILED, cause="its job was stopped")
        case _:
            claim.finish(outcome)
