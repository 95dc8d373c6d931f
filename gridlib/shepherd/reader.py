"""What an XP's own records tell of its state, before any scheduler is asked."""

import contextlib
import time
from collections.abc import Mapping, Sequence
from typing import Any

from ..backends.base import Ticket
from ..errors import StoreError
from ..experiment.claim import holder_lives, is_a_copy, is_complete
from ..experiment.state import State
from ..progress import tracked
from ..store.dora import DoraJob, DoraJobs
from ..store.layout import Store, XPFolder
from ..store.locks import is_held
from ..store.records import Attempt, Batch, Verdict
from .sheep import Sheep

FINAL = {"failed": State.FAILED, "cancelled": State.CANCELLED}


class Reader:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.dora_jobs = DoraJobs(store)
        self._batches: dict[str, Batch | None] = {}

    def forget_batches(self) -> None:
        """Manifests are read once an observation, since a launcher may add a job id to one."""
        self._batches.clear()

    def reread(self, sheeps: Sequence[Sheep], just_launched: bool = False) -> None:
        """The states after a change, as far as they follow from it without another query."""
        self.forget_batches()
        for sheep in tracked(sheeps, "Observing"):
            token, record = sheep._batch.token if sheep._batch else None, sheep._record
            if just_launched and record and record.token not in (None, token):
                sheep._batch, sheep._foreign, sheep._pulled = self._batch(record.token), None, False
                sheep.job_id, sheep._record_stamp = _batch_job_id(sheep), ()
            elif self.read(sheep):
                continue
            if not (sheep._batch and sheep._record):
                continue
            if sheep._cancelled:
                sheep._state, sheep.note = State.CANCELLED, "stopping"
            elif sheep._batch.token != token:
                accepted = sheep._batch.job_id and not sheep._batch.refusal
                sheep._set(State.PENDING if accepted else State.WAITING, sheep._batch.refusal)
                sheep._report, sheep._last_seen_alive = None, time.time() if accepted else 0

    def read(self, sheep: Sheep, to_show: bool = False) -> bool:
        """Read the XP's records. True if they alone tell its state."""
        files, record, had_record = sheep.xp._files, sheep._record, sheep._record is not None
        sheep._record = sheep._attempt = sheep._batch = sheep._foreign = None
        sheep._pulled = False
        try:
            before, sheep._record_stamp = sheep._record_stamp, files.record_stamp()
            if not (to_show and record and before == sheep._record_stamp):
                record = files.read_record() if sheep._record_stamp else None
            has_folder = bool(record) or files.exists()
            sheep._record, sheep._attempt = record, files.last_attempt() if has_folder else None
            if record and is_a_copy(files, record):
                return _read_pulled(sheep, record.pulled or {})
            complete = is_complete(record, sheep._attempt)
            needs_batch = record and record.token and not complete
            sheep._batch = self._batch(record.token) if record and needs_batch else None
            foreign = self._foreign_job(sheep) if has_folder and not complete else None
        except StoreError as error:
            sheep._set(State.UNREADABLE, str(error))
            sheep._alive = _runs_all_the_same(files)
            return True
        if foreign:
            return self._read_foreign(sheep, foreign)
        attempt = sheep._attempt if complete else sheep._fresh_attempt
        by_batch = None if sheep._own_attempt else _batch_job_id(sheep)
        sheep.job_id = by_batch or (attempt.job_id if attempt else None)
        if complete:
            sheep._set(State.COMPLETED)
        elif record is None and attempt is None:
            gone = had_record or sheep._state is State.LOST
            sheep._set(*((State.LOST, "its folder was deleted") if gone else (State.NEW, "")))
        else:
            # While its job is known to live, no one else has a verdict that we lack.
            known = self._read_unfinished(sheep, attempt)
            return known or (not (to_show and sheep._alive) and self._recall_verdict(sheep))
        return True

    def _is_still_queued(self, sheep: Sheep) -> bool:
        """Whether its records are as they were, for an XP whose job has yet to start."""
        batch, files = sheep._batch, sheep.xp._files
        if sheep._state is not State.PENDING or sheep._attempt or sheep._foreign:
            return False
        accepted = batch and batch.job_id and files.record_stamp() == sheep._record_stamp
        if not (batch and accepted) or files.last_attempt_number():
            return False
        sheep._batch = self._batches.setdefault(batch.token, batch)
        return True

    def _foreign_job(self, sheep: Sheep) -> DoraJob | None:
        files, record, attempt = sheep.xp._files, sheep._record, sheep._attempt
        if record and record.asked and not record.exports_history:
            return None
        job = self.dora_jobs.read(files)
        superseded = job and record and record.dora_job == job.ids[0]
        return None if superseded or (job and attempt and holder_lives(files, attempt)) else job

    def _read_foreign(self, sheep: Sheep, job: DoraJob) -> bool:
        sheep._foreign, sheep.job_id = job, job.ids[0]
        sheep._batch = self._batches.setdefault(job.ids[0], job.batch)
        if job.succeeded:
            sheep._batch = None
            sheep._set(State.COMPLETED)
        elif job.error and not job.ids[1:]:
            sheep._set(State.FAILED, job.error)
        else:
            return self._recall_verdict(sheep)
        return True

    def _read_unfinished(self, sheep: Sheep, attempt: Attempt | None) -> bool:
        record, batch, own = sheep._record, sheep._batch, sheep._own_attempt
        on_slurm = bool(own and batch and batch.backend == "slurm")
        cancelled = bool(record and record.cancelled)
        if attempt and not attempt.outcome and not on_slurm:
            if holder_lives(sheep.xp._files, attempt):
                self._set_alive(sheep, State.RUNNING, "")
                return True
            if sheep.xp._files.last_attempt() != attempt:  # It ended between the two looks.
                return self.read(sheep)
        if own and own.outcome in FINAL:
            sheep._set(FINAL[own.outcome], own.cause, own.limit)
        elif cancelled and not (on_slurm and own and not own.outcome) and (own or not attempt):
            sheep._set(State.CANCELLED)
        elif attempt and not on_slurm and (own or not batch or cancelled):
            set_as_attempt_ended(sheep, attempt)
        elif not batch:
            sheep._set(State.WAITING if record and record.asked else State.NEW)
        elif batch.held and not attempt:
            sheep._set(State.WAITING, batch.refusal)
        else:
            return False
        return True

    def _set_alive(self, sheep: Sheep, state: State, note: str) -> None:
        if sheep._cancelled:
            state, note = State.CANCELLED, "stopping"
        sheep._set(state, note)
        sheep._alive, sheep._last_seen_alive = True, time.time()

    def _recall_verdict(self, sheep: Sheep) -> bool:
        with contextlib.suppress(StoreError):
            verdict = Verdict.read(sheep.xp._files.verdict_file)
            if verdict and (verdict.token, verdict.attempt) == _verdict_key(sheep):
                sheep._set(State(verdict.state), verdict.cause, verdict.limit)
                return True
        return False

    def _keep_verdict(self, sheep: Sheep) -> None:
        verdict = Verdict(*_verdict_key(sheep), sheep._state.value, sheep.note, sheep._limit)
        with contextlib.suppress(OSError):  # The store may be read-only.
            sheep.xp._files.attempts.mkdir(exist_ok=True)
            verdict.write(sheep.xp._files.verdict_file)

    def _batch(self, token: str | None) -> Batch | None:
        assert token
        if token not in self._batches:
            self._batches[token] = self._store.batch(token).read()
        return self._batches[token]


def _read_pulled(sheep: Sheep, pulled: Mapping[str, Any]) -> bool:
    sheep._set(State(pulled["state"]), pulled["note"])
    sheep.job_id, sheep._pulled, sheep._alive = pulled["job_id"], True, False
    return True


def _batch_job_id(sheep: Sheep) -> str | None:
    batch, record = sheep._batch, sheep._record
    return batch.job_id_of(record.index) if record and batch and batch.job_id else None


def ticket_of(sheep: Sheep) -> Ticket:
    assert sheep._batch
    if job := sheep._foreign:
        return Ticket(sheep._batch, job.task, frozenset(id.partition("_")[0] for id in job.ids))
    assert sheep._record
    return Ticket(sheep._batch, sheep._batch.job_of(sheep._record.index))


def _verdict_key(sheep: Sheep) -> tuple[str, int]:
    token = sheep._foreign.ids[0] if sheep._foreign else ticket_of(sheep).batch.token
    return token, sheep._attempt.number if sheep._attempt else 0


def _runs_all_the_same(files: XPFolder) -> bool:
    """Whether an XP with an unreadable record has a process."""
    try:
        attempt = files.last_attempt()
    except StoreError:
        return bool(is_held(files.log_file(files.last_attempt_number())))
    return bool(attempt and holder_lives(files, attempt))


def set_as_attempt_ended(sheep: Sheep, attempt: Attempt) -> None:
    if attempt.outcome:
        sheep._set(FINAL.get(attempt.outcome, State.FAILED), attempt.cause, attempt.limit)
    else:
        sheep._set(State.LOST, "its process is gone and left no outcome")
