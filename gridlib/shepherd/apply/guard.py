"""A grid's guard: one tiny job that runs a pass once the grid's other jobs are gone.

It covers jobs that die without a word, and it is how a pass learns of `scancel` of all jobs.
"""

import contextlib
import dataclasses
import time
from collections.abc import Sequence

from ...backends.base import QueueFull, Ticket
from ...errors import SchedulerError
from ...experiment.resources import SlurmConfig, options_of
from ...experiment.state import State
from ...status.stalls import Lookout
from ...status.status import Status
from ...status.workspace import Workspace
from ...store.agenda import Outlook
from ...store.batches import Batch, new_token
from ...tables.outlook import outlook_of


class Guard:
    """It serves one pass, under the store's lock."""

    def __init__(self, workspace: Workspace, grid: str, token: str | None) -> None:
        self._workspace, self._grid = workspace, grid
        self.batch = workspace.store.batch(token).read() if token else None
        self.was_asked_for, self.refusal = False, ""
        """Why the scheduler did not take it, unless only room was lacking."""
        self.is_aimed = bool(self.batch)
        self._is_checked = self._was_cancelled = False

    @property
    def token(self) -> str | None:
        return self.batch.token if self.batch else None

    def was_cancelled(self) -> bool:
        """Also forgets a guard that is gone for any reason."""
        if self._is_checked or not (batch := self.batch):
            return self._was_cancelled
        self._is_checked = True
        (report,) = self._workspace.backends[batch.backend].poll([Ticket(batch, 0)])
        if report and report.alive:
            return False
        self.batch, self.is_aimed = None, False
        # Slurm forgets a job within minutes. One that is gone without a log never began.
        has_begun = self._workspace.store.job_logs(batch.token)
        self._was_cancelled = report.state is State.CANCELLED if report else not has_begun
        return self._was_cancelled

    def reserve(self, like: Batch, delay_s: int | None = None) -> None:
        """Have one in the queue, before XPs take all the room. Until it is aimed, it is a timer."""
        backend, settings = self._workspace.backends[like.backend], self._workspace.settings
        self.was_cancelled()
        if self.batch or self.was_asked_for or not backend.has_guards:
            return
        resources = backend.guard_resources(SlurmConfig(**like.resources))
        batch = dataclasses.replace(like, token=new_token(), created=time.time(), grid=self._grid)
        batch.sigs, batch.argvs, batch.resources = [], [], options_of(resources)
        batch.job_id, batch.held, batch.refusal, self.was_asked_for = None, False, "", True
        self._workspace.store.batch(batch.token).write(batch)
        try:
            backend.submit_guard(batch, resources, delay_s or settings.grace_s)
            self.batch, self._is_checked = batch, True
        except SchedulerError as error:
            if not isinstance(error, QueueFull):
                self.refusal = " ".join(str(error).split()).rstrip(".")

    def aim(self, after: Sequence[Batch]) -> None:
        """If this fails, it stays a timer."""
        if self.batch and after:
            with contextlib.suppress(SchedulerError):
                self._workspace.backends[self.batch.backend].aim_guard(self.batch, after)

    def dismiss(self) -> None:
        self.was_cancelled()
        if batch := self.batch:
            self._workspace.backends[batch.backend].cancel([(batch, f"{batch.job_id}_0")])
        self.batch, self.is_aimed, self.was_asked_for, self.refusal = None, False, False, ""


def present_outlook(workspace: Workspace, grid: str, statuses: Sequence[Status]) -> Outlook:
    """As the grid's last pass has left it, unless no further pass will come."""
    store = workspace.store
    if not store.agenda(grid).is_open():
        return outlook_of(store, grid)
    is_idle = not any(status.is_under_way for status in statuses)
    if is_idle and _has_lost_its_guard(workspace, grid):
        return outlook_of(store, grid, is_cancelled=True)
    return outlook_of(store, grid, stall=Lookout(workspace, statuses).stall_of_grid(grid))


def _has_lost_its_guard(workspace: Workspace, grid: str) -> bool:
    """After `scancel` of all jobs, none may have been left to note that the grid is cancelled."""
    agenda = workspace.store.agenda(grid).read_if_whole()
    with contextlib.suppress(SchedulerError):
        return bool(agenda and Guard(workspace, grid, agenda.guard).was_cancelled())
    return False
