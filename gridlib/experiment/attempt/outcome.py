"""How an attempt has ended. Every kind of supervisor decides that here."""

import enum


class Outcome(str, enum.Enum):
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"
    INTERRUPTED = "interrupted"
    """A signal stopped it, and its scheduler may start it again."""
    REQUEUED = "requeued"
    """It was interrupted, and its supervisor has asked the scheduler to start it again."""
    STOPPED = "stopped"
    """It has lost its race."""
    PAUSED = "paused"
    """It has given up its job until its race is decided."""


HALTS = (Outcome.STOPPED, Outcome.PAUSED)
FINAL = (Outcome.COMPLETED, Outcome.FAILED, Outcome.CANCELLED, *HALTS)
"""After these, the same job does not run the XP again."""


def decide(succeeded: bool, signalled: bool, cancelled: bool) -> Outcome:
    """A program that exits with 0 after a signal or a cancel has saved its state, not finished."""
    if cancelled:
        return Outcome.CANCELLED
    if signalled:
        return Outcome.INTERRUPTED
    return Outcome.COMPLETED if succeeded else Outcome.FAILED
