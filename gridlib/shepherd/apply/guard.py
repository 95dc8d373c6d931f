"""Submitting, aiming and dismissing a grid's guard. status/guard.py says what that is."""

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator

from ...backends.base import QueueFull
from ...errors import SchedulerError
from ...experiment.resources import SlurmConfig, options_of
from ...status.workspace import Workspace
from ...store.batches import Batch
from ..plan.changes import Plan
from ..request import NO_GRID

LONGEST_DELAY_S = 1800


class GuardKeeper:
    """It serves one pass, and asks the scheduler for one guard at most."""

    def __init__(self, workspace: Workspace, plan: Plan) -> None:
        self._workspace = workspace
        self._handover = plan.handover
        self._folder = workspace.store.agenda(plan.source.grid or NO_GRID)
        self.batch = plan.handover.guard
        self.has_asked = False
        self.refusal = ""
        """Why the scheduler did not take it, unless only room was lacking."""

    def reserve(self, like: Batch | None = None) -> None:
        """Have one in the queue, as a timer. By default it is like the agenda's launch."""
        if not self._handover.agenda:
            return
        like = like or self._handover.agenda.origin.launch
        backend = self._workspace.backends[like.backend]
        if self.batch or self.has_asked or not backend.has_guards:
            return
        self.has_asked = True
        settings = self._workspace.settings
        resources = backend.guard_resources(SlurmConfig(**like.resources))
        batch = dataclasses.replace(
            like.for_another_job(),
            grid=self._folder.name,
            sigs=[],
            argvs=[],
            resources=options_of(resources),
        )
        self._workspace.store.batch(batch.token).write(batch)
        delay_s = min(settings.grace_s * 2 ** min(self._handover.agenda.idle, 16), LONGEST_DELAY_S)
        try:
            backend.submit_guard(batch, resources, delay_s)
        except QueueFull:
            pass
        except SchedulerError as error:
            self.refusal = " ".join(str(error).split()).rstrip(".")
        else:
            self.batch = batch

    def aim(self, tokens: Iterable[str]) -> None:
        """Let it wait for these batches. If that fails, it stays a timer."""
        if not self.batch:
            return
        after = list(filter(None, (self._workspace.store.batch(token).read() for token in tokens)))
        if after:
            with contextlib.suppress(SchedulerError):
                self._workspace.backends[self.batch.backend].aim_guard(self.batch, after)

    def dismiss(self) -> None:
        """The agenda must have forgotten it, or a crash would look like the user's own cancel."""
        if self.batch:
            backend = self._workspace.backends[self.batch.backend]
            backend.cancel([(self.batch, self.batch.job_id_of(0))])
        self.batch = None

    def has_the_only_place(self) -> bool:
        """For a site that is full: whether nothing else of the grid's is in its queue."""
        return bool(self.batch and self._handover.agenda and not self._handover.agenda.xps.queued)

    @contextlib.contextmanager
    def giving_way(self) -> Iterator[None]:
        """Inside, the guard has left the queue. Afterwards another may be asked for."""
        assert self._handover.agenda
        self._folder.write(self._handover.agenda._replace(guard=None))
        self.dismiss()
        self.has_asked = True
        yield
        self.has_asked = False
