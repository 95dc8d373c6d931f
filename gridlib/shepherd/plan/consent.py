"""What in a plan needs the user's consent."""

from collections import defaultdict
from collections.abc import Iterator

from ...experiment.state import State
from ...status.status import Status
from ...store.agenda import Outlook
from ...store.xp.record import XPRecord
from ..agenda import forgets_a_choice
from ..observe.observation import Observation
from ..request import LAUNCHES
from .changes import Harm, Plan


def to_agree_to(plan: Plan) -> set[tuple[str, ...]]:
    """A plan may be applied for another that the user saw, if it has no more of these."""
    actions: set[tuple[str, ...]] = {("launch", sig) for sig in plan.launched}
    actions.update(("cancel", status.xp.sig) for status in (*plan.cancel, *plan.drop))
    actions.update(("remove", status.xp.sig) for status in (*plan.trash, *plan.drifted))
    for (user, harm), statuses in plan.losses.items():
        actions.add((harm.value, user, ""))
        actions.update((harm.value, user, status.xp.sig) for status in statuses)
    return actions


def with_losses(plan: Plan, seen: Observation) -> Plan:
    if not seen.declaration:  # Other commands name the very XPs that they are for.
        return plan
    added_by = seen.order.users_by_sig()
    gravest: dict[str, tuple[Harm, Status]] = {}
    for harm, status in _harms(plan, seen):
        gravest.setdefault(status.xp.sig, (harm, status))
    losses = defaultdict(list)
    for sig, (harm, status) in gravest.items():
        batch = seen.of_others.get(sig)
        # Its own grid still holds an XP that was launched under another name.
        if batch and (batch.grid == seen.grid or harm in (Harm.REPEAT, Harm.CANCEL)):
            losses[batch.user, harm].append(status)
        elif added_by.get(sig, seen.me) != seen.me:
            losses[added_by[sig].rpartition(":")[0], harm].append(status)
    theirs = seen.anothers_agenda
    if theirs and _abandons(plan, theirs.outlook, seen.declaration.outlook):
        losses[theirs.origin.launch.user, Harm.ABANDON] = []
    return plan._replace(losses=losses)


def _harms(plan: Plan, seen: Observation) -> Iterator[tuple[Harm, Status]]:
    """The gravest first."""
    for status in (*plan.trash, *plan.drifted):
        yield Harm.REPEAT, status
    for status in (*plan.cancel, *plan.drop):
        yield Harm.CANCEL, status
    for launch in plan.launch:
        if launch.redo and launch.status.state is State.COMPLETED:
            yield Harm.REPEAT, launch.status
    for status in plan.unlink:
        if status.xp.sig not in seen.misrun:  # The grid still declares the config of such a one.
            yield Harm.DROP, status
    for status, record in plan.records:
        before = _rules_that_stop(status.facts.record)
        if not status.is_done and any(rule not in before for rule in _rules_that_stop(record)):
            yield Harm.RACE, status


def _rules_that_stop(record: XPRecord | None) -> list[object]:
    return [race["rule"] for race in record.races if not race["is_spared"]] if record else []


def _abandons(plan: Plan, theirs: Outlook, mine: Outlook) -> bool:
    """A grid has one explorer at a time. Whether the new one lacks what theirs still waits for."""
    if plan.request.action not in LAUNCHES:
        return not (plan.handover.goes_on or theirs.is_decided)
    lacks_a_search = theirs.searches and not theirs.directions.keys() <= mine.directions.keys()
    return bool(lacks_a_search) or forgets_a_choice(theirs, mine)
