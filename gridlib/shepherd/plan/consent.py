"""What a plan may do only with the user's consent."""

from collections.abc import Iterator

from ...experiment.state import State
from ...explore.declaration import Declaration
from ...status.status import Status
from ...store.agenda import Outlook
from ...store.xp.record import XPRecord
from ..agenda import forgets_a_choice
from ..observe.observation import Observation
from ..request import LAUNCHES
from .changes import Harm, Loss, Opening, Plan


def to_agree_to(plan: Plan) -> set[tuple[str, ...]]:
    """A plan may be applied for another that the user saw, if it has no more of these."""
    actions: set[tuple[str, ...]] = {("launch", sig) for sig in plan.launched}
    actions.update(("cancel", status.xp.sig) for status in (*plan.cancel, *plan.drop))
    actions.update(("remove", status.xp.sig) for status in (*plan.trash, *plan.drifted))
    for user, harm, status in plan.losses:
        actions.add((harm.value, user, status.xp.sig if status else ""))
    return actions


def losses_in(plan: Plan, seen: Observation, source: Declaration) -> list[Loss]:
    others = seen.of_others
    added_by = seen.order.users_by_sig()
    losses: dict[str, Loss] = {}
    for harm, status in _harms(plan, seen):
        sig = status.xp.sig
        batch = others.batches.get(sig)
        # Its own grid still holds an XP that was launched under another name.
        if batch and (batch.grid == source.grid or harm in (Harm.REPEAT, Harm.CANCEL)):
            losses.setdefault(sig, Loss(batch.user, harm, status))
        elif added_by.get(sig, others.me) != others.me:
            losses.setdefault(sig, Loss(added_by[sig].rpartition(":")[0], harm, status))
    found = list(losses.values())
    if others.agenda and _abandons(plan, others.agenda.outlook, source.outlook):
        found.append(Loss(others.agenda.origin.launch.user, Harm.ABANDON))
    return found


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
        return plan.handover.opening is Opening.CLOSED and not theirs.is_decided
    lacks_a_search = theirs.searches and not theirs.directions.keys() <= mine.directions.keys()
    return bool(lacks_a_search) or forgets_a_choice(theirs, mine)
