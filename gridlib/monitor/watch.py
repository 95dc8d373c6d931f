"""Following a grid until nothing in it is under way."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable

from ..errors import SchedulerError, UsageError, import_extra
from ..experiment.state import FAILURES, State
from ..shepherd.fold import Fold
from ..shepherd.grid import Grid
from ..shepherd.sheep import Sheep
from ..store.locks import is_held
from .rows import Board, TableOptions
from .views import View

PEEK_S = 0.2
LOCAL_INTERVAL_S = 0.5
SLURM_INTERVAL_S = (2, 30)
"""From the first to the second, as the watch grows long."""
LONGEST_BACK_OFF_S = 300


def watch(
    fold: Fold, grid: Grid, board: Board, view: View, interval_s: float | None, fail_fast: bool
) -> None:
    sheeps = grid.sheeps
    started = answered = time.monotonic()
    misses, spent_s = 0, 0.0
    while True:
        if fail_fast and {s.xp.sig for s in sheeps if s._state in FAILURES} - grid.old_failures:
            return grid.cancel_the_rest()
        topping_up = grid.top_up() if not misses else True
        active = [sheep for sheep in sheeps if sheep._alive or sheep._state is State.UNKNOWN]
        if not (active or topping_up or _being_relaunched(fold, sheeps)):
            return None
        begun = time.monotonic()
        board.update()
        view.show(board)
        spent_s += time.monotonic() - begun
        # Drawing a huge grid must leave the machine to the XPs.
        pause_s = interval_s or max(refresh_interval_s(active, begun - started), 3 * spent_s)
        _pause(fold, active, max(pause_s, min(pause_s * 2**misses, LONGEST_BACK_OFF_S)))
        begun = time.monotonic()
        try:
            fold.observer.observe(sheeps)
        except SchedulerError as error:
            misses, spent_s = min(misses + 1, 16), 0
            age_s = time.monotonic() - answered
            board.warning = f"Slurm does not answer; these states are {age_s:.0f} s old: {error}"
        else:
            answered = time.monotonic()
            misses, spent_s, board.warning = 0, answered - begun, ""


def check_dashboard(options: TableOptions) -> None:
    import_extra("textual", "dashboard")
    if options.over:
        raise UsageError("The dashboard shows single XPs. Leave out --over.")
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UsageError("The dashboard needs a terminal. Without one, use: gridlib status GRID")


def open_dashboard(
    fold: Fold, board: Board, interval_s: float | None, top_up: Callable[[], object] = bool
) -> None:
    check_dashboard(board.options)
    from .dashboard import Dashboard

    Dashboard(fold, board, interval_s, top_up).run_to_the_end()


def refresh_interval_s(active: list[Sheep], elapsed_s: float) -> float:
    if active and not any(s._batch and s._batch.backend == "slurm" for s in active):
        return LOCAL_INTERVAL_S
    shortest, longest = SLURM_INTERVAL_S
    return min(max(shortest, elapsed_s / 20), longest)


def _pause(fold: Fold, active: list[Sheep], seconds: float) -> None:
    """Sleep, but only until the last outcome is recorded. One XP is read at a time."""
    deadline, waits_for_outcomes = time.monotonic() + seconds, bool(active)
    while (left_s := deadline - time.monotonic()) > 0:
        time.sleep(min(PEEK_S, left_s))
        while active and fold.observer.read(active[-1]) and active[-1].is_done():
            active.pop()
        if waits_for_outcomes and not active:
            return


def _being_relaunched(fold: Fold, sheeps: list[Sheep]) -> bool:
    """Whether another command is between stopping some of these XPs and submitting them again."""
    between = (State.WAITING, State.CANCELLED, State.LOST)
    return any(sheep._state in between for sheep in sheeps) and bool(is_held(fold.store.lock_file))
