"""What passes between a supervisor and its ranks: orders one way, and exits the other."""

import json
import os
import signal
import socket
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..experiment.attempt.claim import Claim
from ..store.files import last_line
from ..text import brief

WARN, STOP, KILL = "warn", "stop", "kill"
EXIT_MARK = "gridlib-exit "
KILL_WAIT_S = 10


@dataclass
class RankExit:
    rank: int
    world_size: int
    code: int
    """Negative for a signal."""
    error: str
    time: float
    """When it went wrong, or else when it ended."""
    terminated: bool = False
    """Whether Slurm had sent SIGTERM."""
    warned: bool = False
    """Whether it had been told to checkpoint."""


def rendezvous(host: str) -> dict[str, str]:
    """Where the ranks of an attempt meet, as torch.distributed reads it."""
    with socket.socket() as probe:
        probe.bind(("", 0))
        return {"MASTER_ADDR": host, "MASTER_PORT": str(probe.getsockname()[1])}


def report(descriptor: int, exit: RankExit) -> None:
    os.write(descriptor, f"\n{EXIT_MARK}{json.dumps(vars(exit))}\n".encode())


def succeeded(exits: Sequence[RankExit]) -> bool:
    return bool(exits) and [exit.code for exit in exits] == [0] * exits[0].world_size


def failure(claim: Claim, exits: Sequence[RankExit], besides: str = "") -> dict[str, Any]:
    """The cause of a failure, for its record. `besides` matches the scheduler's lines in a log.

    The first rank to fail is the cause: the others usually fail because it is gone.
    """
    first = min((exit for exit in exits if exit.code), key=lambda exit: exit.time, default=None)
    rank = first.rank if first else 0
    log = claim.folder.log_file(claim.attempt.number, rank)
    last_words = brief(last_line(log, besides), claim.record.secrets())
    if first is None:
        return {"cause": last_words or "the program did not start"}
    if first.error:
        cause = first.error
    elif first.code < 0:
        cause = f"killed by {_signal_name(-first.code)}"
    else:
        cause = f"exit code {first.code}" + (f": {last_words}" if last_words else "")
    if first.world_size > 1:
        cause = f"rank {rank}: {cause}"
    return {"cause": cause, "rank": rank, "exit_code": first.code}


def _signal_name(number: int) -> str:
    return next((known.name for known in signal.Signals if known == number), f"signal {number}")
