"""Carrying out a race's verdict: the supervisor's part, and `should_stop` for the program."""

import contextlib
import functools
import math
import os
import time
from pathlib import Path
from typing import Protocol

from ..errors import StoreError
from ..experiment.claim import Claim
from ..experiment.outcome import Outcome
from ..experiment.ranks import XP_VARIABLE
from ..experiment.resources import warning_lead_s
from ..search.judging import GOES_ON, Verdict
from ..store.files import stamp
from ..store.layout import Store, XPFolder
from ..store.records import Halt
from .referee import Referee
from .task import Task

LONGEST_WAIT_S = 30
"""A program often saves just after it has pushed. So the signal comes half a step later."""
PATIENCE_S = 600
"""A program that calls `should_stop` has so long to end by itself, unless it goes on training."""


class Ranks(Protocol):
    def warn(self) -> None: ...
    def stop(self, at_once: bool) -> None: ...


class Halter:
    """It serves one attempt. For an XP that is in no race, it does nothing."""

    def __init__(self, task: Task, claim: Claim) -> None:
        self._task, self._claim = task, claim
        self._referee = Referee(task.store, task.sig)
        self._asked_file = task.folder.asked_file(claim.attempt.number)
        self._verdict: Verdict | None = None
        self._since = self._began = time.monotonic(), 0.0
        """When the verdict came, and when the attempt began, each with the XP's progress then."""
        self._stop_at = math.inf

    def halts_at_once(self) -> bool:
        """Before the program starts. A requeue or a retry must not undo a verdict."""
        self._consider()
        self._began = time.monotonic(), self._progress()
        return bool(self._verdict) and self.finish(succeeded=False, signalled=False)

    def poll(self, ranks: Ranks) -> None:
        if self._stop_at == math.inf:
            self._consider()
            if self._verdict and self._is_time():
                self._stop_at = time.monotonic() + warning_lead_s(self._task.slurm, None)
                ranks.warn()
        elif time.monotonic() > self._stop_at:
            ranks.stop(at_once=False)

    def finish(self, succeeded: bool, signalled: bool) -> bool:
        """Once the program has ended. True if the race ended it, which is then recorded."""
        claim = self._claim
        if not (claim.races or self._verdict):
            return False
        was_told = self._stop_at < math.inf or bool((s := stamp(self._asked_file)) and s[1])
        has_completed = succeeded and not (signalled or was_told)
        verdict = self._referee.verdict(claim.races, has_completed)
        self._note_steps(
            overran=has_completed and self._referee.would_halt and not claim.record.redo
        )
        if has_completed or not (was_told or self._verdict) or claim.revoked():
            self._record(None)
            return False
        verdict = verdict or GOES_ON
        self._record(verdict)
        claim.finish(Outcome(halt_of(verdict, 0).state), cause=verdict.note)
        return True

    def _consider(self) -> None:
        verdict = self._referee.verdict(self._claim.races)
        if verdict and not self._verdict:
            self._since = time.monotonic(), self._progress()
        self._record(None if self._claim.record.redo else verdict)

    def _record(self, verdict: Verdict | None) -> None:
        if verdict != self._verdict:
            self._verdict, path = verdict, self._task.folder.halt_file
            with contextlib.suppress(OSError):
                if verdict:
                    halt_of(verdict, self._claim.attempt.number).write(path)
                else:
                    os.unlink(path)

    def _is_time(self) -> bool:
        (since, progress), (began, inherited) = self._since, self._began
        waited_s, further = time.monotonic() - since, self._progress() > progress
        if self._asked_file.exists():
            return further or waited_s > PATIENCE_S
        curve = next(iter(self._referee.curves.values()))
        pushes = curve.values * (1 - inherited / progress if progress > inherited else 1)
        return further or waited_s > min(LONGEST_WAIT_S, (since - began) / max(1, pushes) / 2)

    def _progress(self) -> float:
        return next((curve.progress for curve in self._referee.curves.values()), 0)

    def _note_steps(self, overran: bool) -> None:
        if curve := next(iter(self._referee.curves.values()), None):
            share = self._task.folder.read_history_state().repeated / max(1, curve.entries)
            self._claim.attempt.race = {
                "metric": curve.rule.metric,
                "steps": curve.rule.steps,
                "reached": curve.progress,
                "repeated": share * curve.progress,
                "overran": overran,
            }


def halt_of(verdict: Verdict, attempt: int) -> Halt:
    outcome = Outcome.STOPPED if verdict.is_final else Outcome.PAUSED
    return Halt(attempt, outcome.value, verdict.step, verdict.note)


def should_stop() -> bool:
    """Whether the XP's race wants it to stop, given all that it has pushed so far.

    If so, save what is needed to go on later, and return. Outside a race it is always False.
    """
    if folder := os.environ.get(XP_VARIABLE):
        with contextlib.suppress(OSError, StoreError):
            return _asker(folder).ask()
    return False


class _Asker:
    def __init__(self, folder: Path) -> None:
        self._files = XPFolder(folder)
        self._referee = Referee(Store(folder.parents[1]), folder.name)
        self._stamp: object = None
        self._was_told = False
        attempt = self._files.last_attempt()
        self._asked_file = (
            self._files.asked_file(attempt.number) if attempt and attempt.token else None
        )
        if self._asked_file:
            self._asked_file.touch()

    def ask(self) -> bool:
        if (now := self._files.record_stamp()) != self._stamp:
            record = self._files.read_record()
            self._stamp, self._races = now, record.races if record and not record.redo else []
        if self._asked_file and not self._was_told and self._referee.verdict(self._races):
            self._asked_file.write_text("stop\n")
            self._was_told = True
        return self._was_told


@functools.cache
def _asker(folder: str) -> _Asker:
    return _Asker(Path(folder))
