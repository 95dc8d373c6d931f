"""How a supervisor carries out a race's verdict."""

import contextlib
import math
import os
import time
from typing import Any, NamedTuple, Protocol

from ...experiment.attempt.claim import Claim
from ...experiment.attempt.outcome import Outcome
from ...experiment.resources import warning_lead_s
from ...stopping.judging import GOES_ON, Verdict
from ...store.files import read_tail
from ...store.races import Halt
from ..task import Task
from .referee import Referee

LONGEST_WAIT_S = 30
"""A program often saves just after it has pushed. So the signal comes half a step later."""
PATIENCE_S = 600
"""A program that calls `should_stop` has so long to end by itself, unless it goes on training."""


class Ranks(Protocol):
    def warn(self) -> None: ...
    def stop(self, at_once: bool) -> None: ...


class _Moment(NamedTuple):
    time: float
    values: int
    """How many values of the metric the history had."""


class Halter:
    """It serves one attempt. For an XP that is in no race, it does nothing."""

    def __init__(self, task: Task, claim: Claim) -> None:
        self._task, self._claim = task, claim
        self._referee = Referee(task.store, task.sig)
        self._asked_file = task.folder.asked_file(claim.attempt.number)
        self._verdict: Verdict | None = None
        self._began = self._verdict_came = self._now()
        self._stop_at = math.inf

    def halts_at_once(self) -> bool:
        """Before the program starts. A requeue or a retry must not undo a verdict."""
        self._consider()
        self._began = self._now()
        return bool(self._verdict) and self.finish(succeeded=False, signalled=False)

    def poll(self, ranks: Ranks) -> None:
        if self._stop_at == math.inf:
            self._consider()
            if self._verdict and self._has_waited():
                self._stop_at = time.monotonic() + warning_lead_s(self._task.resources, None)
                ranks.warn()
        elif time.monotonic() > self._stop_at:
            ranks.stop(at_once=False)

    def finish(self, succeeded: bool, signalled: bool) -> bool:
        """Once the program has ended. True if the race had a say, and the outcome is recorded."""
        claim, referee = self._claim, self._referee
        was_told = self._stop_at < math.inf or bool(read_tail(self._asked_file))
        if not (claim.races or was_told):
            return False
        races = (claim.folder.record_if_readable() or claim.record).races
        referee.verdict(races)  # So that it has read the last pushes.
        went_on_to_the_end = was_told and referee.is_through and self._further() > 0
        has_completed = succeeded and (went_on_to_the_end or not (signalled or was_told))
        verdict = referee.verdict(races, has_completed)
        claim.attempt.race = self._steps(bool(has_completed and verdict and not claim.record.redo))
        if not (was_told or (self._verdict and not has_completed)) or claim.revoked():
            self._record(None)
            return False
        if has_completed:
            claim.finish(Outcome.COMPLETED)
            return True
        self._record(verdict := verdict or GOES_ON)
        outcome = Outcome.STOPPED if verdict.is_final else Outcome.PAUSED
        with contextlib.suppress(OSError):
            os.write(claim.log, f"gridlib: {outcome.value} by its race, {verdict.note}\n".encode())
        claim.finish(outcome, cause=verdict.note)
        return True

    def _consider(self) -> None:
        verdict = self._referee.verdict(self._claim.races)
        if verdict and not self._verdict:
            self._verdict_came = self._now()
        self._record(None if self._claim.record.redo or self._referee.is_through else verdict)

    def _record(self, verdict: Verdict | None) -> None:
        if verdict != self._verdict:
            self._verdict, path = verdict, self._task.folder.halt_file
            with contextlib.suppress(OSError):
                if verdict:
                    halt_of(verdict, self._claim.attempt.number).write(path)
                else:
                    os.unlink(path)

    def _has_waited(self) -> bool:
        came, began = self._verdict_came, self._began
        waited_s = time.monotonic() - came.time
        if self._asked_file.exists():  # It may push once more before it next asks.
            return self._further() > 1 or waited_s > PATIENCE_S
        step_s = (came.time - began.time) / max(1, came.values - began.values)
        return self._further() > 0 or waited_s > min(LONGEST_WAIT_S, step_s / 2)

    def _further(self) -> int:
        return self._now().values - self._verdict_came.values

    def _now(self) -> _Moment:
        curve = self._referee.curve
        return _Moment(time.monotonic(), curve.values if curve else 0)

    def _steps(self, overran: bool) -> dict[str, Any]:
        if not (curve := self._referee.curve):
            return {}
        share = self._task.folder.read_history_state().repeated / max(1, curve.entries)
        return {
            "metric": curve.rule.metric,
            "steps": curve.rule.steps,
            "reached": curve.progress,
            "repeated": share * curve.progress,
            "overran": overran,
        }


def halt_of(verdict: Verdict, attempt: int) -> Halt:
    outcome = Outcome.STOPPED if verdict.is_final else Outcome.PAUSED
    return Halt(attempt, outcome.value, verdict.step, verdict.note)
