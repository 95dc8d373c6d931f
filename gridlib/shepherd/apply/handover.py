"""Writing the agenda that a Plan has, with what the scheduler has answered."""

import os
import sys
from collections.abc import Sequence
from dataclasses import replace

from ...experiment.attempt.claim import this_host
from ...explore.declaration import Declaration
from ...status.status import Status
from ...status.workspace import Workspace
from ...store.agenda import Agenda, Origin, Trouble
from ...store.batches import PICKLE_MODE, Batch
from ...store.files import replace_file
from ...worker.task import worker_python_path
from ..agenda import after_releasing, has_work, live_batches
from ..observe.users import this_user
from ..plan.changes import Opening, Plan
from ..request import NO_GRID
from .guard import GuardKeeper
from .prepare import Prepared
from .submitter import Submitter


def begin_handover(workspace: Workspace, plan: Plan, guard: GuardKeeper) -> None:
    meanwhile = plan.handover.meanwhile
    if not meanwhile:
        return
    folder = workspace.store.agenda(plan.source.grid or NO_GRID)
    if meanwhile.is_cancelled:
        folder.close()
    folder.write(meanwhile)
    if meanwhile.is_cancelled:
        guard.dismiss()


def end_handover(
    workspace: Workspace,
    plan: Plan,
    prepared: Prepared,
    statuses: Sequence[Status],
    submitter: Submitter,
    guard: GuardKeeper,
) -> Agenda | None:
    """Returns the agenda if it is open. `statuses` are the chosen XPs, after submitting."""
    handover = plan.handover
    agenda = handover.agenda
    if not (agenda and workspace.is_locked):
        return None
    folder = workspace.store.agenda(plan.source.grid or NO_GRID)
    is_open = handover.opening.is_open(submitter.is_full, any(s.alive for s in statuses))
    if handover.renews_origin:
        launch = _launch_manifest(workspace, plan, prepared, statuses, agenda)
        if not (launch and (is_open or agenda.origin.launch.token or prepared.explorer)):
            return None  # A grid in which nothing waits has no agenda.
        agenda = agenda._replace(origin=_origin(workspace, plan, launch))
        folder.path.mkdir(parents=True, exist_ok=True)
        replace_file(folder.explorer_file, prepared.explorer or b"", mode=PICKLE_MODE)
    agenda = agenda._replace(is_full=agenda.is_full or submitter.is_full)
    if plan.release:
        agenda = after_releasing(agenda, statuses, _submit_error(submitter, folder.name))
    opens = is_open and handover.opening is not Opening.STAYS_OPEN
    if opens:  # Its passes will have this process's interpreter and environment.
        agenda = agenda._replace(origin=agenda.origin._replace(python=sys.executable))
    agenda = _with_guard(workspace, agenda, guard, handover.settles_guard)
    folder.write(agenda)
    if not agenda.guard and handover.settles_guard:
        guard.dismiss()
    for mark in handover.marks:
        mark.unlink(missing_ok=True)
    if opens:
        path = worker_python_path(agenda.origin.launch)
        folder.open(os.environ | ({"PYTHONPATH": path} if path else {}))
    if not is_open:
        folder.close()
        return None
    return agenda


def _with_guard(workspace: Workspace, agenda: Agenda, guard: GuardKeeper, settles: bool) -> Agenda:
    if settles and (agenda.is_cancelled or not has_work(agenda)):
        return agenda._replace(guard=None).with_error(Trouble.GUARD, "")
    if settles:
        guard.reserve()
    is_aimed = agenda.is_guard_aimed and not guard.has_asked
    if settles and not is_aimed:
        guard.aim(live_batches(agenda.xps))
    token = guard.batch.token if guard.batch else None
    agenda = agenda._replace(guard=token, is_guard_aimed=is_aimed or settles)
    if not (settles and guard.has_asked):
        return agenda
    error = guard.refusal and (
        f"The job that looks after this grid was refused: {guard.refusal}. If its resources are "
        "the cause, change them with the `guard` setting."
    )
    if error:
        workspace.say(error)
    return agenda.with_error(Trouble.GUARD, error)


def _submit_error(submitter: Submitter, grid: str) -> str:
    if not submitter.refusals:
        return ""
    refusal = " ".join(submitter.refusals[0].split()).rstrip(".")
    return (
        f"On {this_host()}, {refusal}. If nodes may not submit jobs, keep a watch open, or have "
        f"the login node run `gridlib advance {grid}`."
    )


def _launch_manifest(
    workspace: Workspace, plan: Plan, prepared: Prepared, statuses: Sequence[Status], old: Agenda
) -> Batch | None:
    """The backend, the resources and the code that later passes use."""
    if prepared.groups:
        return prepared.first_manifest()
    if prepared.bundles and isinstance(plan.source, Declaration):
        resources = plan.source.program.resources(workspace.settings, plan.source.asked)
        return prepared.bundles[0].manifest([], resources)
    live = (status.facts.batch for status in statuses if status.alive)
    like = next(filter(None, live), old.origin.launch)
    if not like.token:
        return None
    # Its new token stops a pass that is in the middle of the former explorer.
    return replace(like.for_another_job(), sigs=[], argvs=[], user=this_user(), uid=os.getuid())


def _origin(workspace: Workspace, plan: Plan, launch: Batch) -> Origin:
    settings = dict(vars(workspace.settings))
    root = settings.pop("root")
    del settings["remote"], settings["overridden"]
    if plan.source.grid is None:
        settings["on_finish"] = None
    asked = dict(plan.source.asked) if isinstance(plan.source, Declaration) else {}
    return Origin(launch, sys.executable, str(root), settings, asked)
