"""What a cancel stops: some XPs, or the whole grid with all that it was yet to start."""

from dataclasses import replace

from ..observe.observation import Observation
from ..request import Action
from .changes import Handover, Opening, Plan

BEYOND_PATTERNS = (
    "Rows that wait for a winner have no signature yet, so no pattern cancels them. Take them out "
    "of the explorer and launch again, or cancel the whole grid."
)


def with_cancels(plan: Plan, seen: Observation) -> Plan:
    action = seen.request.action
    spared = set[str]()
    if action is not Action.CANCEL:
        spared.update(seen.holders)
    if action is Action.CANCEL_OWN:
        spared.update(seen.of_others.batches)
    meant = [status for status in seen.chosen if status.xp.sig not in spared]
    plan = plan._replace(cancel=[status for status in meant if status.is_cancellable])
    far = sum(status.facts.is_copy and not status.is_done for status in meant)
    if far:
        note = f"To cancel the {far:,} that were pulled from a cluster, add --cluster."
        plan = plan._replace(notes=[note])
    if action is Action.ARCHIVE:
        plan = plan._replace(order=replace(seen.order, archived=True))
    agenda = seen.waiting.agenda
    if not (agenda and seen.waiting.is_open):
        return plan
    if _stops_the_grid(seen):  # That comes first, since the XPs' ends start passes.
        stopped = agenda._replace(is_cancelled=True, guard=None)
        handover = Handover(None, stopped, Opening.CLOSED, guard=seen.waiting.guard.batch)
        return plan._replace(handover=handover)
    if action is Action.CANCEL and agenda.outlook.rows:
        return plan._replace(notes=[*plan.notes, BEYOND_PATTERNS])
    return plan


def _stops_the_grid(seen: Observation) -> bool:
    if seen.request.action is Action.ARCHIVE:
        return True
    if seen.request.action is Action.CANCEL_OWN:
        return not seen.of_others.agenda
    if seen.request.is_narrowed:  # A pattern that fits all XPs so far says nothing of later ones.
        return False
    meant = {status.xp.sig for status in (*seen.chosen, *seen.undeclared)}
    return bool(seen.links) and seen.links <= meant
