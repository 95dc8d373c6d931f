"""Step 3: from what should be and what is, to what must change."""

from collections.abc import Sequence
from dataclasses import replace

from ...status.status import Status
from ...store.batches import Batch
from ...text import one_line, some
from ..observe.observation import Observation
from ..request import CANCELS, Action
from .changes import Handover, Plan
from .consent import with_losses
from .handover import handover_of_a_launch
from .launches import with_launches
from .links import with_links
from .releases import with_releases

BEYOND_PATTERNS = (
    "Some rows have no signature yet, so no pattern cancels them. Take them out of the explorer "
    "and launch again, or cancel the whole grid."
)


def make_plan(seen: Observation) -> Plan:
    action = seen.request.action
    agenda = seen.agenda
    plan = Plan(seen.grid, seen.declaration, seen.request, seen.chosen, seen.holders)
    if action is Action.ADVANCE and agenda:
        return with_releases(plan, seen, agenda)
    if action is Action.FINISH and agenda:
        finished = agenda._replace(is_finished=True)
        return plan._replace(handover=Handover(finished, goes_on=False))
    if action is Action.REOPEN and agenda and not (agenda.is_cancelled or seen.is_open):
        return plan._replace(handover=Handover(agenda))
    if action is Action.CARRY_ON and agenda and not agenda.is_cancelled:
        woken = agenda.unindexed()._replace(is_finished=False, idle=0)
        return plan._replace(handover=Handover(woken))
    if action is Action.RELEASE:
        return plan._replace(release=seen.chosen)
    plan = plan._replace(migrated=list(seen.migrated.values()), manifests=_amended_manifests(seen))
    if action is Action.INIT:
        records = [(s, seen.records[s.xp.sig]) for s in seen.chosen if not s.facts.stamp]
        xps = [status.xp for status in seen.chosen]
        return plan._replace(aliases=seen.aliases, records=records, share=xps)
    if action is Action.SET_ASIDE:
        plan = plan._replace(trash=seen.chosen, cancel=_cancellable(seen.chosen))
        return _noting_tags(plan, seen)
    unheld = [status for status in seen.undeclared if status.xp.sig not in seen.holders]
    plan = plan._replace(drop=_cancellable(unheld))
    if action in CANCELS:
        plan = _with_cancels(plan, seen)
    elif seen.request.launches:
        plan = with_links(with_launches(plan, seen), seen)
        plan = plan._replace(handover=handover_of_a_launch(plan, seen))
    return with_losses(_noting_tags(plan, seen), seen)


def _noting_tags(plan: Plan, seen: Observation) -> Plan:
    sigs = [status.xp.sig for status in (*plan.trash, *plan.drifted) if status.xp.sig in seen.tags]
    if not sigs:
        return plan
    tagged = some([f"{sig} ({', '.join(seen.tags[sig])})" for sig in sigs])
    note = (
        f"Tagged XPs are set aside too, with their tags: {one_line(tagged)}. '!tag=*' spares them."
    )
    return plan._replace(notes=[*plan.notes, note])


def _cancellable(statuses: Sequence[Status]) -> list[Status]:
    return [status for status in statuses if status.is_cancellable]


def _with_cancels(plan: Plan, seen: Observation) -> Plan:
    """Of some XPs, or of the whole grid with all that it was yet to start."""
    action = seen.request.action
    meant = seen.chosen
    if action is not Action.CANCEL:
        meant = [status for status in meant if status.xp.sig not in seen.holders]
    if action is Action.CANCEL_OWN:
        meant = [status for status in meant if status.xp.sig not in seen.of_others]
    if action is Action.ARCHIVE:
        plan = plan._replace(order=replace(seen.order, archived=True))
    notes = []
    far = sum(status.facts.is_copy and not status.is_done for status in meant)
    if far:
        notes.append(f"To cancel the {far:,} that were pulled from a cluster, add --cluster.")
    # Another grid's retry would carry on a grid that is blocked.
    if seen.agenda and (seen.is_open or seen.agenda.outlook.rows or seen.agenda.xps.blockers):
        if _stops_the_grid(seen):  # That comes first, since the XPs' ends start passes.
            stopped = seen.agenda._replace(is_cancelled=True, guard=None)
            handover = Handover(meanwhile=stopped, goes_on=False, guard=seen.guard.batch)
            plan = plan._replace(handover=handover)
        elif action is Action.CANCEL and seen.agenda.outlook.rows:
            notes.append(BEYOND_PATTERNS)
    return plan._replace(cancel=_cancellable(meant), notes=notes)


def _stops_the_grid(seen: Observation) -> bool:
    if seen.request.action is Action.ARCHIVE:
        return True
    if seen.request.action is Action.CANCEL_OWN:
        return not seen.anothers_agenda
    if seen.request.is_narrowed:  # A pattern that fits all XPs so far says nothing of later ones.
        return False
    meant = {status.xp.sig for status in (*seen.chosen, *seen.undeclared)}
    return bool(seen.links) and seen.links <= meant


def _amended_manifests(seen: Observation) -> list[Batch]:
    workers = seen.settings.workers if seen.request.launches else None
    amended: dict[str, Batch] = {}
    for status in seen.chosen:
        facts = status.facts
        batch = facts.batch
        if not batch or batch.token in amended:
            continue
        # Its launcher died before it could store the id.
        if not batch.job_id and status.job_id and (status.report or facts.job_attempt):
            batch = replace(batch, job_id=status.job_id.partition("_")[0], refusal="")
        is_queued_here = status.alive and facts.backend and facts.backend.has_workers
        if is_queued_here and workers not in (None, batch.workers):
            batch = replace(batch, workers=workers)
        if batch is not facts.batch:
            amended[batch.token] = batch
    return list(amended.values())
