"""The states of an XP. docs/grids.md says what each means."""

import enum
from collections.abc import Iterable

from ..errors import refuse_unknown


class State(str, enum.Enum):
    NEW = "new"
    WAITING = "waiting"
    PENDING = "pending"
    RUNNING = "running"
    UNKNOWN = "unknown"
    COMPLETED = "completed"
    CANCELLED = "cancelled"
    FAILED = "failed"
    LOST = "lost"
    UNREADABLE = "unreadable"


FAILURES = frozenset({State.FAILED, State.LOST, State.UNREADABLE})
ENDED = FAILURES | {State.COMPLETED, State.CANCELLED}


def parse_states(names: Iterable[str]) -> frozenset[State]:
    words = [name.lower() for name in names]
    refuse_unknown("state", words, [state.value for state in State])
    return frozenset(map(State, words))
