"""What an XP's attempts add up to: the time and GPUs that they took, and the code that they ran."""

import contextlib
import time
from collections.abc import Sequence
from typing import NamedTuple

from ...errors import StoreError
from ...experiment.state import State
from ...status.status import Status
from ...store.xp.attempts import Attempt, Heartbeat
from ...text import count, duration_text
from ..row import Row


class Spent(NamedTuple):
    """None stands for unknown."""

    elapsed_s: float | None = None
    gpu_hours: float | None = None


def attempts_of(status: Status) -> list[Attempt]:
    """The oldest first. One with a damaged record is left out."""
    attempts, last = [], status.facts.attempt
    for number in range(1, last.number) if last else ():
        with contextlib.suppress(StoreError):
            attempts.append(status.xp.files.read_attempt(number))
    return list(filter(None, [*attempts, last]))


def spent_by(status: Status, attempts: Sequence[Attempt]) -> Spent:
    times = []
    for attempt in attempts:
        end = _end_of(status, attempt)
        if end is None:
            return Spent()
        times.append(max(0, end - attempt.started))
    if any(attempt.gpus is None for attempt in attempts):
        return Spent(sum(times))
    gpu_s = sum(s * (attempt.gpus or 0) for s, attempt in zip(times, attempts, strict=True))
    return Spent(sum(times), gpu_s / 3600)


def _end_of(status: Status, attempt: Attempt) -> float | None:
    if attempt.ended:
        return attempt.ended
    is_running = status.state is State.RUNNING and not status.facts.is_copy
    if is_running and attempt == status.facts.attempt:
        return time.time()
    # The heartbeat of an attempt that was killed tells how long it lived.
    beat = Heartbeat.read_if_whole(status.xp.files.heartbeat_file(attempt.number))
    return beat.by_host if beat else None


def behind_the_results(status: Status, attempts: Sequence[Attempt]) -> list[Attempt]:
    """The last attempt, and then those whose results it went on from."""
    if not attempts:
        return []
    last = attempts[-1]
    # Whether a second run by hand goes on or starts afresh is known only at its end.
    is_open = status.state is State.RUNNING and not last.is_requeue
    first = last.number if is_open else last.continues or last.number
    return [attempt for attempt in reversed(attempts) if attempt.number >= first]


def total(parts: Sequence[float | None]) -> float | None:
    known = [part for part in parts if part is not None]
    return sum(known) if known else None


def cost_text(rows: Sequence[Row]) -> str:
    ran = [row for row in rows if row.log or row.elapsed_s is not None]
    seconds, hours = [row.elapsed_s for row in ran], [row.gpu_hours for row in ran]
    text = f"Cost: {duration_text(total(seconds) or 0)} of run time{_gaps(seconds)}"
    if gpu_hours := total(hours):
        text += f", {hours_text(gpu_hours)} GPU hours{_gaps(hours)}"
    return text


def _gaps(parts: list[float | None]) -> str:
    return f" (not known for {count(parts.count(None))})" if None in parts else ""


def hours_text(hours: float) -> str:
    return f"{hours:,.1f}" if hours >= 1 else f"{hours:.2g}" if hours >= 1e-4 else "0"
