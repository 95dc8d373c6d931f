"""Following a grid until nothing in it is under way."""

from __future__ import annotations

import time
from collections.abc import Sequence

from ..errors import SchedulerError, UsageError
from ..experiment.state import State
from ..shepherd.farm import Farm
from ..shepherd.flock import Flock
from ..shepherd.sheep import Sheep
from ..store.locks import is_held
from .rows import Board
from .views import View

PEEK_S = 0.2
LOCAL_INTERVAL_S = 0.5
SLURM_INTERVAL_S = (2, 30)
"""From the first to the second, as the watch grows long."""
LONGEST_BACK_OFF_S = 300


def interval_in_seconds(minutes: float | None) -> float | None:
    if minutes is not None and not minutes >= 0:
        raise UsageError(f"The interval must be a number of minutes, not {minutes!r}.")
    return None if minutes is None else max(minutes * 60, 0.1)


class Pace:
    def __init__(self, interval_s: float | None) -> None:
        self._interval_s = interval_s
        self._started = time.monotonic()

    def pause_s(self, active: list[Sheep], spent_s: float) -> float:
        """Between refreshes that take `spent_s`: a huge grid must leave the machine to its XPs."""
        shortest, longest = SLURM_INTERVAL_S
        usual_s = min(max(shortest, (time.monotonic() - self._started) / 20), longest)
        if active and not any(s._batch and s._batch.backend == "slurm" for s in active):
            usual_s = LOCAL_INTERVAL_S
        return self._interval_s or max(usual_s, 3 * spent_s)


def watch(
    farm: Farm, flock: Flock, board: Board, view: View, interval_s: float | None, fail_fast: bool
) -> None:
    sheeps, pace, answered = flock.sheeps, Pace(interval_s), time.monotonic()
    misses, spent_s = 0, 0.0
    while True:
        if fail_fast and flock.has_new_failure():
            return flock.cancel_the_rest()
        topping_up = flock.top_up() if not misses else True
        active = [s for s in sheeps if s._alive or (s._state is State.UNKNOWN and not s._pulled)]
        if not (active or topping_up or _being_relaunched(farm, sheeps)):
            return None
        begun = time.monotonic()
        board.update()
        view.show(board)
        pause_s = pace.pause_s(active, spent_s + time.monotonic() - begun)
        _pause(farm, active, max(pause_s, min(pause_s * 2**misses, LONGEST_BACK_OFF_S)))
        begun = time.monotonic()
        try:
            farm.observer.observe(sheeps, to_show=True)
        except SchedulerError as error:
            misses, spent_s = min(misses + 1, 16), 0
            age_s = time.monotonic() - answered
            board.warning = f"Slurm does not answer; these states are {age_s:.0f} s old: {error}"
        else:
            answered = time.monotonic()
            misses, spent_s, board.warning = 0, answered - begun, ""


def _pause(farm: Farm, active: list[Sheep], seconds: float) -> None:
    """Sleep, but only until the last outcome is recorded. One XP is read at a time."""
    deadline, waits_for_outcomes = time.monotonic() + seconds, bool(active)
    while (left_s := deadline - time.monotonic()) > 0:
        time.sleep(min(PEEK_S, left_s))
        while active and farm.observer.read(active[-1]) and active[-1].is_done():
            active.pop()
        if waits_for_outcomes and not active:
            return


def _being_relaunched(farm: Farm, sheeps: Sequence[Sheep]) -> bool:
    """Whether another command is between stopping some of these XPs and submitting them again."""
    between = (State.WAITING, State.CANCELLED, State.LOST)
    return any(sheep._state in between for sheep in sheeps) and bool(is_held(farm.store.lock_file))
