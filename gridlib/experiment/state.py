"""The states of an XP. docs/grids.md says what each means."""

import enum
from collections.abc import Iterable

from ..errors import refuse_unknown


class State(str, enum.Enum):
    NEW = "new"
    WAITING = "waiting"
    PENDING = "pending"
    RUNNING = "running"
    PAUSED = "paused"
    UNKNOWN = "unknown"
    COMPLETED = "completed"
    STOPPED = "stopped"
    CANCELLED = "cancelled"
    BLOCKED = "blocked"
    FAILED = "failed"
    LOST = "lost"
    UNREADABLE = "unreadable"


FAILURES = frozenset({State.FAILED, State.LOST, State.UNREADABLE})
ENDED = FAILURES | {State.COMPLETED, State.STOPPED, State.CANCELLED, State.BLOCKED}
RETRIABLE = frozenset({State.FAILED, State.LOST, State.CANCELLED})
HALTED = frozenset({State.STOPPED, State.PAUSED})
STALE = "stale"
"""No state, but chosen like one: a completed XP whose input has changed since."""


def parse_states(names: Iterable[str]) -> frozenset[str]:
    words = [name.lower() for name in names]
    refuse_unknown("state", words, [state.value for state in State] + [STALE])
    return frozenset(words)
