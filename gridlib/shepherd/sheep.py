"""An XP together with its job and state."""

from __future__ import annotations

from pathlib import Path

from ..backends.base import Report
from ..experiment.state import ENDED, State
from ..experiment.xp import XP
from ..store.dora import DoraJob
from ..store.records import Attempt, Batch, XPRecord


class Sheep:
    """An XP as it was last observed.

    Attributes:
        xp: The XP.
        job_id: Its latest job, such as `1234_5`, or None.
        note: Why it failed, why it is pending, or what else there is to say of its state.
    """

    def __init__(self, xp: XP) -> None:
        self.xp = xp
        self.job_id: str | None = None
        self.note = ""
        self._state = State.NEW
        self._alive = False
        """Whether a job or process for it exists, as one does for a while after a cancel."""
        self._limit: str | None = None
        self._record: XPRecord | None = None
        self._record_stamp: object = None
        self._attempt: Attempt | None = None
        self._batch: Batch | None = None
        self._foreign: DoraJob | None = None
        """Its job, if that is one that Dora launched."""
        self._pulled = False
        """Whether it is a copy of a cluster's XP, whose job cannot be reached from here."""
        self._report: Report | None = None
        self._last_seen_alive = 0.0

    def state(self, mode: str = "standard") -> str | None:
        """The state in capitals, such as `"COMPLETED"`, or None if it was never launched.

        `mode` is accepted for code written for submitit's jobs. `Shepherd.update()` refreshes.
        """
        return None if self._state is State.NEW else self._state.name

    def is_done(self, mode: str = "standard") -> bool:
        """Whether it has ended, well or badly."""
        return self._state in ENDED and not self._alive

    @property
    def log(self) -> Path | None:
        """The log that tells most: the last attempt's, from the first rank that failed."""
        if self._foreign:
            return self._foreign.log
        if self._batch and self._record and not self._fresh_attempt:
            before_any_attempt = self.xp._store.batch(self._batch.token).log_file(
                self._batch.job_of(self._record.index)
            )
            if before_any_attempt.exists():
                return before_any_attempt
        if self._attempt:
            return self.xp._files.log_file(self._attempt.number, self._attempt.rank)
        return None

    @property
    def _fresh_attempt(self) -> Attempt | None:
        """The last attempt, if it began after the XP was last launched."""
        after = self._record.after if self._record else 0
        return (
            self._attempt
            if self._attempt and self._attempt.number > after and not self._foreign
            else None
        )

    @property
    def _own_attempt(self) -> Attempt | None:
        """The last attempt, if the XP's present job made it."""
        attempt = self._fresh_attempt
        return attempt if attempt and self._batch and attempt.token == self._batch.token else None

    @property
    def _has_begun(self) -> bool:
        return bool(self._attempt or self._foreign or (self._record and self._record.dora_job))

    @property
    def _cancelled(self) -> bool:
        """Whether gridlib has cancelled its present job or process."""
        attempt = self._fresh_attempt
        since = self._foreign.batch.created if self._foreign else 0
        since = attempt.started if attempt and not attempt.token and not attempt.outcome else since
        return bool(self._record and (self._record.cancelled or 0) > since)

    def _set(self, state: State, note: str = "", limit: str | None = None) -> None:
        self._state, self.note, self._limit = state, note, limit
        self._alive = state in (State.PENDING, State.RUNNING)

    def __repr__(self) -> str:
        job = f" job={self.job_id}" if self.job_id else ""
        return f"Sheep({self.xp.sig} {self._state.value}{job} {self.xp.name!r})"
