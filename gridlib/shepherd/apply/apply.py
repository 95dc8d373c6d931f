"""Step 4: do what the Plan says, under the store's lock.

A process can die between any two changes. They are ordered so that a second pass finishes the work.
"""

from typing import NamedTuple

from ...experiment.state import State
from ...explore.declaration import Declaration
from ...mains.foreground import share
from ...progress import tracked
from ...status.refresh import read_records, with_needs
from ...status.status import Status
from ...status.workspace import Workspace
from ...store.migrations.rules import store_migrated
from ...store.overlap import each
from ...store.trash import new_stamp, set_aside
from ...text import count
from ..handover import Handover
from ..plan.plan import Launch, Plan
from ..races.standings import write_standings
from ..request import CANCELS, Action, Selection
from .cancel import await_gone, cancel
from .prepare import Group, prepare
from .submitter import Submitter


class Applied(NamedTuple):
    statuses: list[Status]
    """The chosen XPs, as the pass has left them."""
    refusals: list[str]
    """Why a scheduler did not take some of them."""
    snapshot: str | None = None
    was_declined: bool = False
    calls_for_a_pass: bool = False
    """Whether an unattended pass has something to do at once."""
    source: Declaration | Selection | None = None


def apply(workspace: Workspace, plan: Plan) -> Applied:
    prepared, handover = prepare(workspace, plan), Handover(workspace, plan)
    groups, submitter = prepared.groups, Submitter(workspace, handover.guard)
    for note in prepared.notes:
        workspace.say(note)
    if groups or workspace.is_locked:  # A read-only store has no lock, and takes no snapshot.
        secrets = {secret for status in plan.chosen for secret in status.xp.secrets}
        for bundle in prepared.bundles:
            bundle.freeze(secrets)
    if workspace.is_locked:
        store_migrated(workspace.store, plan.migrated.values())
    if plan.stops_the_grid:
        handover.stop()
    now = {status.xp.sig: status for status in (*plan.chosen, *_stop(workspace, plan))}
    now |= {status.xp.sig: status for status in _set_aside(workspace, plan)}
    _record(workspace, plan, now)
    handover.reserve(prepared)
    submitter.submit([_still_due(group, now) for group in groups])
    statuses = [submitter.status_after(now[status.xp.sig]) for status in plan.chosen]
    is_due = handover.leave(prepared, statuses, submitter.is_full)
    statuses = with_needs(workspace, statuses)
    snapshot = groups[0].bundle.template.snapshot if groups else None
    return Applied(statuses, submitter.refusals, snapshot, False, is_due, plan.source)


def _stop(workspace: Workspace, plan: Plan) -> list[Status]:
    """Returns the new statuses of the XPs that had to be gone before the rest could be done."""
    is_final = plan.request.action in CANCELS
    # An XP that is being replaced is marked as dropped. If we die here, the next launch starts it.
    final, replaced = (plan.cancel, []) if is_final else ([], plan.cancel)
    cancel(workspace, final, replaced + plan.drop)
    if plan.cancel or is_final:
        workspace.say(f"Cancelled {count(len(plan.cancel))}.")
    cleared = {status.xp for status in plan.trash}
    if gone := [status for status in plan.unlink if status.xp not in cleared] or plan.drop:
        workspace.say(
            f"The grid no longer declares {count(len(gone))}: "
            f"{len(plan.drop)} cancelled, every folder kept."
        )
    return await_gone(workspace, replaced)


def _set_aside(workspace: Workspace, plan: Plan) -> list[Status]:
    store, stamp = workspace.store, plan.request.stamp or new_stamp()
    for statuses, place in ((plan.trash, store.trash), (plan.drifted, store.drifted)):
        for status in tracked(statuses, "Moving"):
            set_aside(store, status.xp.sig, place, stamp)
        if statuses:
            undo = f"To undo: gridlib restore {stamp}"
            workspace.say(f"Moved {count(len(statuses))} to {place / stamp}. {undo}")
    return [Status(status.xp, status.row) for status in plan.trash + plan.drifted]


def _record(workspace: Workspace, plan: Plan, now: dict[str, Status]) -> None:
    """Proposals, races, manifests, aliases, records and links."""
    if plan.proposals and plan.grid is not None:
        workspace.store.write_proposals(plan.grid, plan.proposals)
    if plan.standings and workspace.is_locked:
        write_standings(workspace.store, plan.standings)
    for batch in plan.manifests:
        workspace.store.batch(batch.token).write(batch)
    workspace.store.add_aliases(dict(plan.aliases))
    # Of two records of one XP, the later counts.
    last = list({status.xp.sig: (status, record) for status, record in plan.records}.values())
    each(lambda own: own[0].xp.files.write_record(own[1], own[0].facts.record), last, "Recording")
    for status, record in last:
        now[status.xp.sig] = status._replace(facts=status.facts._replace(record=record, stamp=()))
    for status, halt in plan.halts if workspace.is_locked else ():
        halt.write(status.xp.files.halt_file)
        now[status.xp.sig] = read_records(workspace, status)
    for xp in plan.share:
        share(xp)
    if plan.grid is not None:
        folder = workspace.store.grid(plan.grid)
        folder.unlink(status.xp.sig for status in plan.unlink)
        folder.link(plan.link)
        if plan.order is not None:
            folder.write(plan.order)
    if plan.request.action is Action.ARCHIVE:
        workspace.say(f"Archived {plan.grid}: its results stay, and `status --all` lists it.")


def _still_due(group: Group, now: dict[str, Status]) -> Group:
    launches: list[Launch] = []
    for launch in group.launches:
        status = now[launch.status.xp.sig]
        # One that completed while it was being cancelled does not run again.
        if launch.redo or status.state is not State.COMPLETED:
            launches.append(launch if status is launch.status else launch._replace(status=status))
    return group._replace(launches=launches)
