"""The time and the GPUs that an XP's attempts have taken."""

import contextlib
import time
from collections.abc import Sequence

from ...errors import StoreError
from ...experiment.state import State
from ...status.status import Status
from ...store.xp.attempts import Attempt, Heartbeat
from ...text import count, duration_text
from ..row import Row


def attempts_of(status: Status) -> list[Attempt]:
    """The oldest first. One with a damaged record is left out."""
    last = status.facts.attempt
    if not last:
        return []
    earlier = []
    for number in range(1, last.number):
        with contextlib.suppress(StoreError):
            earlier.append(status.xp.files.read_attempt(number))
    return [*filter(None, earlier), last]


def spent_by(status: Status, attempts: Sequence[Attempt]) -> tuple[float | None, float | None]:
    """Seconds and GPU hours. None stands for unknown."""
    times = []
    for attempt in attempts:
        end = _end_of(status, attempt)
        if end is None:
            return None, None
        times.append(max(0, end - attempt.started))
    if any(attempt.gpus is None for attempt in attempts):
        return sum(times), None
    gpu_s = sum(s * (attempt.gpus or 0) for s, attempt in zip(times, attempts, strict=True))
    return sum(times), gpu_s / 3600


def _end_of(status: Status, attempt: Attempt) -> float | None:
    if attempt.ended:
        return attempt.ended
    is_running = status.state is State.RUNNING and not status.facts.is_copy
    if is_running and attempt == status.facts.attempt:
        return time.time()
    # The heartbeat of an attempt that was killed tells how long it lived.
    beat = Heartbeat.read_if_whole(status.xp.files.heartbeat_file(attempt.number))
    return beat.by_host if beat else None


def total(parts: Sequence[float | None]) -> float | None:
    known = [part for part in parts if part is not None]
    return sum(known) if known else None


def cost_text(rows: Sequence[Row]) -> str:
    ran = [row for row in rows if row.log or row.elapsed_s is not None]
    seconds = [row.elapsed_s for row in ran]
    hours = [row.gpu_hours for row in ran]
    text = f"Cost: {duration_text(total(seconds) or 0)} of run time{_gaps(seconds)}"
    gpu_hours = total(hours)
    if gpu_hours:
        text += f", {hours_text(gpu_hours)} GPU hours{_gaps(hours)}"
    return text


def _gaps(parts: list[float | None]) -> str:
    return f" (not known for {count(parts.count(None))})" if None in parts else ""


def hours_text(hours: float) -> str:
    if hours >= 1:
        return f"{hours:,.1f}"
    return f"{hours:.2g}" if hours >= 1e-4 else "0"
