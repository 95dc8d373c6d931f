"""How the ranks of an attempt have ended, and what that says of its cause."""

import signal
from collections.abc import Sequence
from typing import NamedTuple

from ..experiment.attempt.claim import Claim
from ..store.files import last_line
from ..text import brief

KILL_WAIT_S = 10
"""How long a program has between SIGTERM and SIGKILL."""


class RankExit(NamedTuple):
    rank: int
    world_size: int
    code: int
    """Negative for a signal."""
    error: str
    time: float
    """When it went wrong, or else when it ended."""
    terminated: bool = False
    """Whether the scheduler had sent SIGTERM."""
    warned: bool = False
    """Whether it had been told to checkpoint."""


class Failure(NamedTuple):
    """Why an attempt did not complete. These are fields of its record."""

    cause: str
    limit: str | None = None
    rank: int = 0
    exit_code: int | None = None


def succeeded(exits: Sequence[RankExit]) -> bool:
    return bool(exits) and len(exits) == exits[0].world_size and not any(e.code for e in exits)


def failure_of(claim: Claim, exits: Sequence[RankExit], besides: str = "") -> Failure:
    """The first rank to fail is the cause: the others usually fail because it is gone.

    `besides` matches the scheduler's lines in a log.
    """
    first = min((exit for exit in exits if exit.code), key=lambda exit: exit.time, default=None)
    log = claim.folder.log_file(claim.attempt.number, first.rank if first else 0)
    last_words = brief(last_line(log, besides), claim.record.secrets())
    if first is None:
        return Failure(last_words or "the program did not start")
    if first.error:
        cause = first.error
    elif first.code < 0:
        cause = f"killed by {_signal_name(-first.code)}"
    elif last_words:
        cause = f"exit code {first.code}: {last_words}"
    else:
        cause = f"exit code {first.code}"
    if first.world_size > 1:
        cause = f"rank {first.rank}: {cause}"
    return Failure(cause, rank=first.rank, exit_code=first.code)


def _signal_name(number: int) -> str:
    return next((known.name for known in signal.Signals if known == number), f"signal {number}")
