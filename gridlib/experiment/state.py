"""The states of an XP. docs/grids.md says what each means."""

import enum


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
