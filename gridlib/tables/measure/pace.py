"""When a grid will end, and whether a running XP has gone quiet, by the pace of its history."""

import heapq
import re
import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ...experiment.state import State
from ...ranking.configs import by_main
from ...ranking.statistics import mean, number_in
from ...status.status import Status
from ...store.files import clock_of, stamp
from ...store.xp.history import Stamps, step_of
from ...text import duration_text
from ..row import Row
from .histories import ShownHistory

SILENT_TIMES = 10
SILENT_S = 30
"""Silence counts once it is so many times the usual pause, and so many seconds."""
SIBLINGS = 5
"""How many completed XPs are read, to learn how long a history gets."""
_LENGTH = re.compile(r"(.*\.)?((max|n|num|total)_)?(train_)?(?P<unit>epoch|step|iter|iteration)s")


class Progress(NamedTuple):
    reports: int = 0
    """How often its most frequent metric was pushed."""
    step: float | None = None
    epoch: float | None = None

    @property
    def amount(self) -> float:
        return self.step or self.reports


NO_PROGRESS = Progress()


def progress_of(history: ShownHistory, pushes: Counter[str] | None = None) -> Progress:
    """`pushes` counts each key's entries, where `history` has only their last values."""
    entries = [entry for entry in history.entries if isinstance(entry, dict)]  # A hook's may not.
    pushes = pushes or Counter(key for entry in entries for key in entry)
    reports = max((n for key, n in pushes.items() if key not in ("step", "epoch")), default=0)
    step = next(filter(None, map(step_of, reversed(entries))), None)
    epoch = next((number_in(e["epoch"]) for e in reversed(entries) if "epoch" in e), None)
    return Progress(reports, step, epoch)


def silence(status: Status, stamps: Stamps, progress: Progress, elapsed_s: float | None) -> str:
    """A remark, if neither its history nor its log has grown for unusually long."""
    written = max((found[2] / 1e9 for found in stamps if found), default=0)
    has_a_pace = progress.reports >= 3 and not status.facts.is_copy
    if not (elapsed_s and has_a_pace) or time.time() - written < SILENT_S:
        return ""
    log = stamp(status.facts.log or "")
    now = clock_of(status.xp.store.xps)
    quiet_s = min(now - max(written, log[2] / 1e9 if log else 0), time.time() - status.started)
    usual_s = (elapsed_s - min(now - written, time.time() - status.started)) / progress.reports
    if quiet_s < max(SILENT_S, SILENT_TIMES * usual_s):
        return ""
    return f"silent for {duration_text(quiet_s)}, though it reported every {duration_text(usual_s)}"


def time_left(rows: Sequence[Row], progress: Callable[[Row], Progress]) -> str:
    """In words, or nothing if no running XP allows an estimate.

    Queued XPs are taken to start as running ones end, and to take as long as their siblings.
    """
    if not any(row.state is State.RUNNING for row in rows):
        return ""
    running: list[float | None] = []
    queued: list[float | None] = []
    for siblings in by_main(rows):
        done = [row for row in siblings if row.state is State.COMPLETED][:SIBLINGS]
        active = [row for row in siblings if row.state is State.RUNNING]
        goals = [progress(row).amount / _size(row) for row in done if active]
        left = {row: _left_s(row, progress(row), goals) for row in active}
        ended = [row for row in siblings if row.state in (State.COMPLETED, State.STOPPED)]
        wholes = dict.fromkeys(ended, 0.0) | {r: s for r, s in left.items() if s is not None}
        paces = [(row.elapsed_s + s) / _work(row) for row, s in wholes.items() if row.elapsed_s]
        pace = mean(paces) if paces else None
        running += left.values()
        waiting = (row for row in siblings if not row.is_done and row.state is not State.RUNNING)
        queued += [pace * _work(row) if pace and row.sig else None for row in waiting]
    if all(seconds is None for seconds in running):
        return ""
    ends = sorted(seconds or 0 for seconds in running)
    for seconds in queued:
        heapq.heapreplace(ends, ends[0] + (seconds or 0))
    return f"{'at least' if None in running + queued else 'about'} {duration_text(max(ends))} left"


def _left_s(row: Row, progress: Progress, goals: Sequence[float]) -> float | None:
    """`goals` are how far its siblings got, for each of their epochs or steps."""
    unit, size = _length(row)
    if row.silence:
        return None
    median = sorted(goals or [0])[len(goals) // 2]
    goal = median * _size(row)
    if goal:
        share = progress.amount / goal
    elif unit == "epoch":
        is_epochs = progress.step and progress.step <= size
        share = (progress.epoch or (progress.amount if is_epochs else progress.reports)) / size
    else:
        share = progress.amount / size if size else 0
    own = progress.amount - row.inherited_steps
    if not (row.elapsed_s and 0 < share <= 1 and (own > 0 or not row.inherited_steps)):
        return None
    from_scratch_s = row.elapsed_s * (progress.amount / own if row.inherited_steps else 1)
    return from_scratch_s * (1 / share - 1)


def _work(row: Row) -> float:
    """Its size, less what a branch need not do."""
    size = _size(row)
    return size - row.inherited_steps if row.inherited_steps < size else size


def _size(row: Row) -> float:
    return _length(row)[1] or 1


def _length(row: Row) -> tuple[str, float]:
    """The unit and the value of a parameter such as `epochs` or `trainer.max_steps`."""
    for key, value in row.config.items():
        match = type(value) in (int, float) and 0 < value < 1e15 and _LENGTH.fullmatch(key)
        if match:
            return match["unit"], value
    return "", 0
