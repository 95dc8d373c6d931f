"""What a launch would take from other users, and so does only with consent. It uses no file."""

import enum
from collections.abc import Iterator
from typing import NamedTuple

from ...errors import UsageError
from ...experiment.state import State
from ...explore.declaration import Declaration
from ...status.status import Status
from ...store.agenda import Agenda, Outlook
from ...store.xp.record import XPRecord
from ..agenda import forgets_a_choice
from ..observe.observe import Observation
from ..request import LAUNCHES
from .plan import Plan


class ConsentNeeded(UsageError):
    """Nothing has changed, so a caller that can ask may run the pass again."""


class Harm(enum.Enum):
    REPEAT = "repeat"
    CANCEL = "cancel"
    DROP = "drop"
    RACE = "let a race stop"
    ABANDON = "end the search or the later stages"


class Loss(NamedTuple):
    user: str
    harm: Harm
    status: Status | None = None
    """None for XPs that are yet to be declared."""

    @property
    def key(self) -> tuple[str, Harm, str | None]:
        return self.user, self.harm, self.status.xp.sig if self.status else None


def losses_in(plan: Plan, seen: Observation, source: Declaration) -> list[Loss]:
    batches, agenda, me = seen.of_others
    added_by = seen.order.users_by_sig()
    losses: dict[str, Loss] = {}
    for harm, status in _harms(plan, seen):
        sig, batch = status.xp.sig, batches.get(status.xp.sig)
        # Its own grid still holds an XP that was launched under another name.
        if batch and (batch.grid == source.grid or harm in (Harm.REPEAT, Harm.CANCEL)):
            losses.setdefault(sig, Loss(batch.user, harm, status))
        elif added_by.get(sig, me) != me:
            losses.setdefault(sig, Loss(added_by[sig].rpartition(":")[0], harm, status))
    found = list(losses.values())
    if agenda and _abandons(plan, agenda, source.outlook):
        found.append(Loss(agenda.launch["user"], Harm.ABANDON))
    return found


def _harms(plan: Plan, seen: Observation) -> Iterator[tuple[Harm, Status]]:
    """The gravest first."""
    redone = [launch.status for launch in plan.launch if launch.redo]
    for status in (*plan.trash, *plan.drifted):
        yield Harm.REPEAT, status
    for status in (*plan.cancel, *plan.drop):
        yield Harm.CANCEL, status
    for status in redone:
        if status.state is State.COMPLETED:
            yield Harm.REPEAT, status
    for status in plan.unlink:
        if status.xp.sig not in seen.misrun:  # The grid still declares the config of such a one.
            yield Harm.DROP, status
    for status, record in plan.records:
        before = _rules_that_stop(status.facts.record)
        if not status.is_done and any(rule not in before for rule in _rules_that_stop(record)):
            yield Harm.RACE, status


def _rules_that_stop(record: XPRecord | None) -> list[object]:
    return [race["rule"] for race in record.races if not race["is_spared"]] if record else []


def _abandons(plan: Plan, theirs: Agenda, mine: Outlook) -> bool:
    """A grid has one explorer at a time. Whether the new one lacks what theirs still waits for."""
    if plan.request.action not in LAUNCHES:
        return plan.stops_the_grid and not theirs.is_decided
    lacks_a_search = theirs.searches and not theirs.directions.keys() <= mine.directions.keys()
    return bool(lacks_a_search) or forgets_a_choice(theirs.choices, mine.choices)
