"""How a grid's guard stands. That is one tiny job, which runs a pass once the others are gone.

It covers jobs that die without a word, and it is how a pass learns that all jobs were cancelled.
"""

from typing import NamedTuple

from ..backends.base import Ticket
from ..experiment.state import State
from ..store.batches import Batch
from .workspace import Workspace


class Guard(NamedTuple):
    batch: Batch | None = None
    """None if there is no guard, or if it is known to be gone."""
    was_cancelled: bool = False


def stored_guard(workspace: Workspace, token: str | None) -> Guard:
    """As it was submitted. No scheduler is asked."""
    return Guard(workspace.store.batch(token).read() if token else None)


def present_guard(workspace: Workspace, token: str | None) -> Guard:
    batch = stored_guard(workspace, token).batch
    if not batch:
        return Guard()
    (report,) = workspace.backends[batch.backend].poll([Ticket(batch, 0)])
    if not report:  # A scheduler forgets a job within minutes. One without a log never began.
        return Guard(was_cancelled=not workspace.store.job_logs(batch.token))
    if report.alive:
        return Guard(batch)
    return Guard(was_cancelled=report.state is State.CANCELLED)
