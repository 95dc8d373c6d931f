"""What the user is shown of a plan, and what in it needs their consent."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ...experiment.state import State
from ...status.status import Status
from ...store.agenda import Outlook
from ...store.xp.record import XPRecord
from ...text import count
from ..agenda import forgets_a_choice
from ..observe.observation import Observation
from ..request import LAUNCHES
from .changes import Harm, Plan

MOST_LISTED = 50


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


def describe_plan(plan: Plan, backend: str | None) -> str:
    moved = {status.xp for status in (*plan.trash, *plan.drifted)}
    new = [launch for launch in plan.launch if launch.status.xp not in moved]
    cancelled = [status for status in plan.cancel if status.xp not in moved]
    unlinked = [status for status in plan.unlink if status.xp not in moved]
    at_once = [launch.status for launch in new if not launch.is_held]
    later = [launch.status for launch in new if launch.is_held]
    afresh = f", and submit afresh (backend: {backend})" if plan.launch else ""
    sections = [
        ("Cancel", cancelled, ""),
        ("Cancel", plan.drop, " that the grid no longer declares"),
        ("Cancel", plan.withdraw, " that had no job when the grid was cancelled"),
        ("Remove", unlinked, " from the grid, keeping each folder"),
        ("Move", plan.trash, f" to the trash{afresh}"),
        ("Move", plan.drifted, f" to drifted/{afresh}"),
        ("Submit", at_once, f" (backend: {backend})"),
        ("Submit", later, " later, each once its needs have completed"),
    ]
    lines = []
    for verb, statuses, rest in sections:
        if statuses:
            lines += [f"{verb} {count(len(statuses))}{rest}:", *_listing(statuses, plan)]
    return "\n".join(lines) or "Nothing to do."


def describe_losses(plan: Plan) -> Iterator[str]:
    for (user, harm), statuses in plan.losses.items():
        if statuses:
            what = f"{harm.value} {count(len(statuses))}"
            yield f"This would {what} that another user, {user}, launched:"
            yield from _listing(statuses, plan)
        else:
            yield f"This would {harm.value} that another user, {user}, launched."


def _listing(statuses: Sequence[Status], plan: Plan) -> Iterator[str]:
    # What another grid holds comes first, so that a long list cannot hide it.
    ordered = sorted(statuses, key=lambda status: status.xp.sig not in plan.holders)
    for status in ordered[:MOST_LISTED]:
        xp = status.xp
        line = f"  {xp.sig}  {status.state.value:9}  {xp.label or xp.name or '(defaults)'}"
        if plan.holders.get(xp.sig):
            line += f"  (also in grid {', '.join(plan.holders[xp.sig])})"
        yield line
    rest = ordered[MOST_LISTED:]
    if rest:
        grids = sorted({grid for status in rest for grid in plan.holders.get(status.xp.sig, ())})
        shared = f", some also in grid {', '.join(grids)}" if grids else ""
        yield f"  … and {len(rest):,} more{shared}"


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
