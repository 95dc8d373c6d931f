"""What an attempt's exits amount to."""

import signal
from collections.abc import Sequence
from typing import Any

from ..experiment.claim import Claim
from ..store.files import last_line
from .orders import Exit


def succeeded(exits: Sequence[Exit]) -> bool:
    return bool(exits) and [exit.code for exit in exits] == [0] * exits[0].world_size


def failure(claim: Claim, exits: Sequence[Exit], besides: tuple[str, ...] = ()) -> dict[str, Any]:
    """The cause of a failure, for its record. `besides` starts the scheduler's lines in a log.

    The first rank to fail is the cause: the others usually fail because it is gone.
    """
    first = min((exit for exit in exits if exit.code), key=lambda exit: exit.time, default=None)
    rank = first.rank if first else 0
    log = claim.folder.log_file(claim.attempt.number, rank)
    last_words = last_line(log, besides)[:500]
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
