"""How a supervisor carries out a race's verdict."""

from __future__ import annotations

import contextlib
import functools
import math
import os
import time
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from ...experiment.attempt.claim import Claim
from ...experiment.attempt.outcome import Outcome
from ...experiment.resources import warning_lead_s
from ...store.files import read_tail
from ...store.races import Halt
from ..task import Task

if TYPE_CHECKING:  # A job that is in no race must not pay for these.
    from ...stopping.contest import Ruling
    from .monitor import RaceMonitor

LONGEST_WAIT_S = 30
"""A program often saves just after it has pushed. So the signal comes half a step later."""
PATIENCE_S = 600
"""A program that calls `should_stop` has so long to end by itself, unless it goes on training."""


class Ranks(Protocol):
    def warn(self) -> None: ...
    def stop(self, at_once: bool) -> None: ...


class _Milestone(NamedTuple):
    time: float
    values: int
    """How many values of the metric the history had."""


class Halter:
    """It serves one attempt. For an XP that is in no race, it does nothing."""

    def __init__(self, task: Task, claim: Claim) -> None:
        self._task = task
        self._claim = claim
        self._asked_file = task.folder.asked_file(claim.attempt.number)
        self._ruling: Ruling | None = None
        self._began = self._ruling_came = self._now()
        self._stop_at = math.inf

    def halts_at_once(self) -> bool:
        """Before the program starts. A requeue or a retry must not undo a verdict."""
        self._consider()
        self._began = self._now()
        return bool(self._ruling) and self.finish(succeeded=False, signalled=False)

    def poll(self, ranks: Ranks) -> None:
        if self._stop_at == math.inf:
            self._consider()
            if self._ruling and self._has_waited():
                self._stop_at = time.monotonic() + warning_lead_s(self._task.resources, None)
                ranks.warn()
        elif time.monotonic() > self._stop_at:
            ranks.stop(at_once=False)

    def finish(self, succeeded: bool, signalled: bool) -> bool:
        """Once the program has ended. True if the race had a say, and the outcome is recorded."""
        claim = self._claim
        was_told = self._stop_at < math.inf or bool(read_tail(self._asked_file))
        if not (claim.races or was_told):
            return False
        from ...stopping.contest import GOES_ON

        monitor = self._monitor
        races = (claim.folder.record_if_readable() or claim.record).races
        monitor.ruling(races)  # So that it has read the last pushes.
        went_on_to_the_end = was_told and monitor.is_through and self._further() > 0
        has_completed = succeeded and (went_on_to_the_end or not (signalled or was_told))
        ruling = monitor.ruling(races, has_completed)
        claim.attempt.race = self._steps(bool(has_completed and ruling and not claim.record.redo))
        if not (was_told or (self._ruling and not has_completed)) or claim.revoked():
            self._record(None)
            return False
        if has_completed:
            claim.finish(Outcome.COMPLETED)
            return True
        ruling = ruling or GOES_ON
        self._record(ruling)
        with contextlib.suppress(OSError):
            os.write(claim.log, f"gridlib: {ruling.state} by its race, {ruling.note}\n".encode())
        claim.finish(Outcome(ruling.state), cause=ruling.note)
        return True

    @functools.cached_property
    def _monitor(self) -> RaceMonitor:
        from .monitor import RaceMonitor

        return RaceMonitor(self._task.store, self._task.sig, self._claim.attempt)

    def _consider(self) -> None:
        if not (self._claim.races or self._ruling):
            return
        ruling = self._monitor.ruling(self._claim.races)
        if ruling and not self._ruling:
            self._ruling_came = self._now()
        is_left_alone = self._claim.record.redo or self._monitor.is_through
        self._record(None if is_left_alone else ruling)

    def _record(self, ruling: Ruling | None) -> None:
        if ruling != self._ruling:
            self._ruling = ruling
            path = self._task.folder.halt_file
            with contextlib.suppress(OSError):
                if ruling:
                    Halt(self._claim.attempt.number, *ruling).write(path)
                else:
                    os.unlink(path)

    def _has_waited(self) -> bool:
        came = self._ruling_came
        began = self._began
        waited_s = time.monotonic() - came.time
        if self._asked_file.exists():  # It may push once more before it next asks.
            return self._further() > 1 or waited_s > PATIENCE_S
        step_s = (came.time - began.time) / max(1, came.values - began.values)
        return self._further() > 0 or waited_s > min(LONGEST_WAIT_S, step_s / 2)

    def _further(self) -> int:
        return self._now().values - self._ruling_came.values

    def _now(self) -> _Milestone:
        scorecard = self._monitor.scorecard if self._claim.races else None
        return _Milestone(time.monotonic(), scorecard.values if scorecard else 0)

    def _steps(self, overran: bool) -> dict[str, Any]:
        scorecard = self._monitor.scorecard
        if not scorecard:
            return {}
        share = self._task.folder.read_history_state().repeated / max(1, scorecard.entries)
        return {
            "metric": scorecard.terms.metric,
            "steps": scorecard.terms.steps,
            "reached": scorecard.progress,
            "repeated": share * scorecard.progress,
            "inherited": scorecard.head_start,
            "overran": overran,
        }
