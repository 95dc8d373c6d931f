"""The ranks of an attempt: where each stands, how it has ended, and what that says of the cause."""

import signal
import socket
from collections.abc import Sequence
from typing import NamedTuple

from ..experiment.attempt.claim import Claim
from ..store.log_tails import last_error
from ..store.xp.attempts import Usage
from ..text import LONGEST_LINE, brief, message

RANK_VARIABLES = ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE")
KILL_WAIT_S = 10
"""How long a program has between SIGTERM and SIGKILL."""


class Place(NamedTuple):
    rank: int
    world_size: int
    local_rank: int
    local_size: int

    def variables(self) -> dict[str, str]:
        """torchrun's. A lone process gets none, or libraries would look for others."""
        if self.world_size == 1:
            return {}
        return dict(zip(RANK_VARIABLES, map(str, self), strict=True))


def places_on_one_host(size: int) -> list[Place]:
    return [Place(rank, size, rank, size) for rank in range(size)]


def rendezvous(host: str = "127.0.0.1") -> dict[str, str]:
    with socket.socket() as probe:
        probe.bind(("", 0))
        return {"MASTER_ADDR": host, "MASTER_PORT": str(probe.getsockname()[1])}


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
    host: str = ""
    usage: Usage | None = None


class Failure(NamedTuple):
    """Why an attempt did not complete. These are fields of its record."""

    cause: str
    limit: str | None = None
    rank: int = 0
    exit_code: int | None = None
    error: str = ""


def succeeded(exits: Sequence[RankExit]) -> bool:
    return bool(exits) and len(exits) == exits[0].world_size and not any(e.code for e in exits)


def failure_of(claim: Claim, exits: Sequence[RankExit], besides: str = "") -> Failure:
    """The first rank to fail is the cause: the others usually fail because it is gone.

    `besides` matches the scheduler's lines in a log.
    """
    first = min((exit for exit in exits if exit.code), key=lambda exit: exit.time, default=None)
    log = claim.folder.log_file(claim.attempt.number, first.rank if first else 0)
    last_words = message(last_error(log, besides), claim.record.secrets())
    if first is None:
        return Failure(brief(last_words) or "the program did not start")
    if first.error:
        error = first.error
    elif first.code < 0:
        names = {known.value: known.name for known in signal.Signals}
        error = "killed by " + names.get(-first.code, f"signal {-first.code}")
    elif last_words:
        error = f"exit code {first.code}: {last_words}"
    else:
        error = f"exit code {first.code}"
    if first.world_size > 1:
        error = f"rank {first.rank}: {error}"
    cause = brief(error)
    last_line = error.rpartition("\n")[2].strip()[:LONGEST_LINE]
    if not first.error and last_line not in cause:  # In a log, either line may have the reason.
        cause += f" … {last_line}"
    return Failure(cause, rank=first.rank, exit_code=first.code, error=error)
