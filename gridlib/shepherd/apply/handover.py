"""Leaving a Plan's agenda and guard to later passes. status/guard.py says what a guard is."""

import contextlib
import os
import sys
from collections.abc import Iterator

from ...backends.base import QueueFull
from ...errors import SchedulerError
from ...experiment.attempt.claim import this_host
from ...experiment.resources import SlurmConfig, options_of
from ...status.status import Status
from ...status.workspace import Workspace
from ...store.agenda import Agenda, Origin, Trouble
from ...store.batches import PICKLE_MODE, Batch
from ...store.files import replace_file
from ...worker.task import worker_python_path
from ..agenda import IDLE_GUARDS, has_work, live_batches, noted
from ..plan.changes import Plan
from ..request import LAUNCHES, NO_GRID, Action
from .bundle import batch_like
from .prepare import Prepared

LONGEST_DELAY_S = 1800


class Keeper:
    """It serves one pass, and asks the scheduler for one guard at most."""

    def __init__(self, workspace: Workspace, plan: Plan, prepared: Prepared) -> None:
        self._workspace = workspace
        self._plan = plan
        self._prepared = prepared
        self._agenda = plan.handover.agenda or Agenda()
        self._folder = workspace.store.agenda(plan.grid or NO_GRID)
        self._guard = plan.handover.guard
        self._has_asked = False
        self._guard_error = ""

    def begin(self, meanwhile: Agenda) -> None:
        if meanwhile.is_cancelled:
            self._folder.close()
            self._dismiss_guard(meanwhile)
        else:
            self._folder.write(meanwhile)

    def end(self, statuses: list[Status], is_full: bool, refusals: list[str]) -> Agenda | None:
        """Add what the scheduler has answered for the chosen XPs. Returns the agenda, if open."""
        handover = self._plan.handover
        folder = self._folder
        agenda = self._agenda._replace(is_full=self._agenda.is_full or is_full)
        has_jobs = any(status.alive for status in statuses)
        is_open = handover.goes_on or is_full or (handover.goes_on_if_jobs and has_jobs)
        if handover.renews_origin:
            origin = self._new_origin(statuses)
            if not (origin and (is_open or agenda.origin.launch.token or self._prepared.explorer)):
                return None  # A grid in which nothing waits has no agenda.
            agenda = agenda._replace(origin=origin)
            folder.path.mkdir(parents=True, exist_ok=True)
            replace_file(folder.explorer_file, self._prepared.explorer, mode=PICKLE_MODE)
        if self._plan.release:
            agenda = self._after_releasing(agenda, statuses, refusals)
        opens = is_open and self._plan.request.action in (*LAUNCHES, Action.REOPEN)
        if opens:  # Its passes will have this process's interpreter and environment.
            agenda = agenda._replace(origin=agenda.origin._replace(python=sys.executable))
        if handover.settles_guard and (agenda.is_cancelled or not has_work(agenda)):
            agenda = agenda._replace(guard=None).with_error(Trouble.GUARD, "")
            self._dismiss_guard(agenda)
        else:
            agenda = self._with_guard(agenda, handover.settles_guard)
            folder.write(agenda)
        for mark in handover.marks:
            mark.unlink(missing_ok=True)
        if not is_open:
            folder.close()
            return None
        if opens:
            path = worker_python_path(agenda.origin.launch)
            folder.open(os.environ | ({"PYTHONPATH": path} if path else {}))
        return agenda

    def reserve_guard(self, like: Batch | None = None) -> None:
        """Have one in the queue, as a timer. By default it is like the agenda's launch."""
        if self._guard or self._has_asked or not self._plan.handover.agenda:
            return
        like = like or self._agenda.origin.launch
        backend = self._workspace.backends[like.backend]
        if not backend.has_guards:
            return
        self._has_asked = True
        resources = backend.guard_resources(SlurmConfig(**like.resources))
        batch = batch_like(like, grid=self._folder.name, resources=options_of(resources))
        self._workspace.store.batch(batch.token).write(batch)
        delay_s = self._workspace.settings.grace_s * 2 ** min(self._agenda.idle, 16)
        try:
            backend.submit_guard(batch, resources, min(delay_s, LONGEST_DELAY_S))
            self._guard = batch
        except QueueFull:
            pass
        except SchedulerError as error:
            self._guard_error = (
                f"The job that looks after this grid was refused: {_clause(error)}. If its "
                "resources are the cause, change them with the `guard` setting."
            )

    def guard_has_the_only_place(self) -> bool:
        """For a site that is full: whether nothing else of the grid's is in its queue."""
        return bool(self._guard and not self._agenda.xps.queued)

    @contextlib.contextmanager
    def without_guard(self) -> Iterator[None]:
        """Inside, the guard has left the queue. Afterwards another may be asked for."""
        self._dismiss_guard(self._agenda)
        self._has_asked = True
        yield
        self._has_asked = False

    def _with_guard(self, agenda: Agenda, settles: bool) -> Agenda:
        if settles:
            self.reserve_guard()
        is_aimed = agenda.is_guard_aimed and not self._has_asked
        if settles and self._guard and not is_aimed:
            batches = (self._workspace.store.batch(t).read() for t in live_batches(agenda.xps))
            after = list(filter(None, batches))
            if after:
                with contextlib.suppress(SchedulerError):  # Then it stays a timer.
                    self._workspace.backends[self._guard.backend].aim_guard(self._guard, after)
        if settles and self._has_asked:
            agenda = agenda.with_error(Trouble.GUARD, self._guard_error)
            if self._guard_error:
                self._workspace.say(self._guard_error)
        token = self._guard.token if self._guard else None
        return agenda._replace(guard=token, is_guard_aimed=is_aimed or settles)

    def _dismiss_guard(self, agenda: Agenda) -> None:
        """The agenda forgets it first, or a crash would look like the user's own cancel."""
        self._folder.write(agenda._replace(guard=None))
        if self._guard:
            backend = self._workspace.backends[self._guard.backend]
            backend.cancel([(self._guard, self._guard.job_id_of(0))])
        self._guard = None

    def _new_origin(self, statuses: list[Status]) -> Origin | None:
        """It has a new token, which stops a pass that is in the middle of the former explorer."""
        if self._prepared.groups:
            launch = self._prepared.groups[0].manifest()
        else:
            live = (status.facts.batch for status in statuses if status.alive)
            like = next(filter(None, live), self._agenda.origin.launch)
            if not like.token:
                return None
            launch = batch_like(like)
        settings = dict(vars(self._workspace.settings))
        root = settings.pop("root")
        del settings["remote"], settings["overridden"]
        if self._plan.grid is None:
            settings["on_finish"] = None
        asked = dict(self._plan.declaration.asked) if self._plan.declaration else {}
        return Origin(launch, sys.executable, str(root), settings, asked)

    def _after_releasing(self, agenda: Agenda, xps: list[Status], refusals: list[str]) -> Agenda:
        """Once the scheduler has taken these held XPs, or has refused some."""
        if refusals:
            error = (
                f"On {this_host()}, {_clause(refusals[0])}. If nodes may not submit jobs, keep a "
                f"watch open, or have the login node run `gridlib advance {self._folder.name}`."
            )
            agenda = agenda.with_error(Trouble.SUBMIT, error)
        taken = [status for status in xps if status.alive]
        if taken:
            return noted(agenda, taken, ())._replace(idle=0)
        if refusals and agenda.idle > IDLE_GUARDS and not agenda.xps.queued:
            return agenda._replace(xps=agenda.xps._replace(held={}))
        return agenda


def _clause(error: object) -> str:
    return " ".join(str(error).split()).rstrip(".")
