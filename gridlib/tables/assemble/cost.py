"""The time, the GPUs and the memory that an XP's attempts have taken."""

import contextlib
import time
from collections.abc import Sequence

from ...errors import StoreError
from ...experiment.state import State
from ...status.status import Status
from ...store.xp.attempts import Attempt, Heartbeat, Usage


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


def used_by(attempts: Sequence[Attempt]) -> Usage:
    """It is empty unless some of them have ended, and were measured."""
    lengths = [(a.usage, a.ended - a.started) for a in attempts if a.usage and a.ended]
    if not lengths:
        return {}
    used: Usage = {"elapsed_s": 0, "cpu_s": 0}
    for usage, length_s in lengths:
        sums = {"elapsed_s": used["elapsed_s"] + length_s, "cpu_s": used["cpu_s"] + usage["cpu_s"]}
        used |= {key: max(value, used.get(key, 0)) for key, value in usage.items()} | sums
    used["cpus"] = used["cpu_s"] / max(used["elapsed_s"], 0.01)
    return used


def _end_of(status: Status, attempt: Attempt) -> float | None:
    if attempt.ended:
        return attempt.ended
    is_running = status.state is State.RUNNING and not status.facts.is_copy
    if is_running and attempt == status.facts.attempt:
        return time.time()
    # The heartbeat of an attempt that was killed tells how long it lived.
    beat = Heartbeat.read_if_whole(status.xp.files.heartbeat_file(attempt.number))
    return beat.by_host if beat else None
