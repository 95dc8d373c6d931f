"""Finding each XP's true state: from its own records first, and from its scheduler if need be."""

import contextlib
import time
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from ..backends.base import Backend, Report, Ticket
from ..errors import SchedulerError, StoreError
from ..experiment.claim import holder_lives, is_a_copy, is_complete, last_heartbeat
from ..experiment.state import State
from ..progress import tracked
from ..slurm import replies
from ..store.dora import DoraJob, DoraJobs
from ..store.files import last_line, read_tail
from ..store.layout import Store, XPFolder
from ..store.locks import is_held
from ..store.records import Attempt, Batch, Verdict
from .sheep import Sheep

_FINAL = {"failed": State.FAILED, "cancelled": State.CANCELLED}


class Observer:
    def __init__(self, store: Store, backends: Mapping[str, Backend], grace_s: float) -> None:
        self._store = store
        self._backends = backends
        self._grace_s = grace_s
        self.dora_jobs = DoraJobs(store)
        self._batches: dict[str, Batch | None] = {}

    def observe(
        self, sheeps: Collection[Sheep], thorough: bool = False, to_show: bool = False
    ) -> None:
        """Bring `sheeps` up to date, with one query to each scheduler at most.

        If one does not answer, its XPs keep their last known state and SchedulerError is raised.
        `thorough` also asks about XPs that ended badly, in case someone has requeued their job.
        `to_show` does not read a record again whose stamp is the same, though NFS may lag there.
        """
        self.forget_batches()
        doubtful, needed = defaultdict(list), set()
        for sheep in tracked(sheeps, "Observing"):
            settled = not thorough and sheep.is_done()
            if settled and sheep.xp._files.record_stamp() == sheep._record_stamp:
                continue
            known = not (to_show and self._is_still_queued(sheep)) and self.read(sheep, to_show)
            if sheep._batch and (not known or (thorough and _could_be_requeued(sheep))):
                doubtful[sheep._batch.backend].append(sheep)
                if not known:
                    needed.add(sheep._batch.backend)
        failure = None
        for name, group in doubtful.items():
            try:
                self._ask(self._backends[name], group)
            except SchedulerError as error:
                # A store that was copied off its cluster has no job here that could be requeued.
                if name in needed or self._backends[name].is_configured():
                    failure = error
        if failure:
            raise failure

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
                sheep.job_id, sheep._record_stamp = _batch_job_id(sheep), None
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
        if own and own.outcome in _FINAL:
            sheep._set(_FINAL[own.outcome], own.cause, own.limit)
        elif cancelled and not (on_slurm and own and not own.outcome) and (own or not attempt):
            sheep._set(State.CANCELLED)
        elif attempt and not on_slurm and (own or not batch or cancelled):
            _set_as_attempt_ended(sheep, attempt)
        elif not batch:
            sheep._set(State.WAITING if record and record.asked else State.NEW)
        elif batch.held and not attempt:
            sheep._set(State.WAITING, batch.refusal)
        else:
            return False
        return True

    def _ask(self, backend: Backend, sheeps: Sequence[Sheep]) -> None:
        tickets = [_ticket(sheep) for sheep in sheeps]
        try:
            reports = backend.poll(tickets)
        except SchedulerError:
            for sheep in sheeps:
                if not sheep._last_seen_alive and not self.read(sheep):
                    sheep._set(State.UNKNOWN, "the scheduler does not answer")
            raise
        silent: list[Sheep] = []
        relaunched: list[Sheep] = []
        for sheep, ticket, report in zip(sheeps, tickets, reports, strict=True):
            sheep._report = report
            if report and report.alive:
                self._judge_alive(sheep, report)
            # The job may have written its outcome since the records were read.
            elif not self.read(sheep):
                (silent if _ticket(sheep).batch is ticket.batch else relaunched).append(sheep)
        unexplained = [s for s in silent if not s._report and _was_accepted(s)]
        if unexplained:
            explanations = backend.explain([_ticket(sheep) for sheep in unexplained])
            for sheep, report in zip(unexplained, explanations, strict=True):
                sheep._report = report
        for sheep in silent:
            self._judge_gone(sheep)
        if relaunched:  # By another command, meanwhile: what was heard is about their former jobs.
            self.observe(relaunched)

    def _judge_alive(self, sheep: Sheep, report: Report) -> None:
        own, on_a_node = sheep._own_attempt, report.state is State.RUNNING
        if own and own.outcome in _FINAL and on_a_node:
            return  # The job is only winding down.
        sheep.job_id = report.job_ids[0]
        packed = sheep._batch and sheep._batch.per_job > 1
        if (
            packed
            and sheep._cancelled
            and not (on_a_node and own and holder_lives(sheep.xp._files, own))
        ):
            sheep._set(State.CANCELLED)  # Its job goes on for the others.
        elif packed and on_a_node and (not own or own.outcome):
            self._set_alive(sheep, State.PENDING, "waiting for its turn in its job")
        else:
            requeued = f"{own.cause}, requeued" if own and own.outcome == "requeued" else ""
            self._set_alive(sheep, report.state, requeued or report.note)

    def _judge_gone(self, sheep: Sheep) -> None:
        """The state of an XP whose job is gone and has recorded no final outcome."""
        batch, report, own = _ticket(sheep).batch, sheep._report, sheep._own_attempt
        if sheep._cancelled:
            sheep._set(State.CANCELLED)
        elif sheep._fresh_attempt and not own:
            _set_as_attempt_ended(sheep, sheep._fresh_attempt)
        elif not own and (batch.backend == "local" or not (report or _was_accepted(sheep))):
            sheep._set(State.WAITING, batch.refusal)
        elif report and report.state is State.UNKNOWN:
            sheep._set(State.UNKNOWN, report.note)
        elif ending := self._ending(sheep):
            sheep._set(*ending)
            self._keep_verdict(sheep)
        else:
            signs = [batch.created, sheep._last_seen_alive, (report and report.ended) or 0]
            signs += [last_heartbeat(sheep.xp._files, own)] if own else []
            if time.time() - max(signs) < self._grace_s:
                sheep._set(State.UNKNOWN, "its job is gone; waiting for its record")
            else:
                sheep._set(State.LOST, "its job is gone and left no outcome")
                self._keep_verdict(sheep)

    def _ending(self, sheep: Sheep) -> tuple[State, str, str | None] | None:
        report, own, log = sheep._report, sheep._own_attempt, sheep.log
        if sheep._foreign and report and report.state is State.COMPLETED:
            return State.COMPLETED, "", None  # A program that calls exit(0) leaves Dora no result.
        if sheep._foreign and sheep._foreign.error:
            return State.FAILED, sheep._foreign.error, None
        logged = replies.ending_in_log(read_tail(log)) if log else None
        if report and report.state is not State.COMPLETED and logged != "OUT_OF_MEMORY":
            state, cause, limit = report.state, report.note, report.limit
        elif logged in replies.ENDINGS:
            state = State.CANCELLED if logged == "CANCELLED" else State.FAILED
            cause, limit = replies.ENDINGS[logged], replies.LIMITS.get(logged)
        else:
            return (State.FAILED, own.cause, own.limit) if own and own.outcome else None
        if limit and not own and _ticket(sheep).batch.per_job > 1:
            return state, f"its job ended before its turn: {cause}", limit
        if log and cause == replies.ENDINGS["FAILED"] and not own:
            cause = last_line(log) or cause
        return state, cause, limit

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


def _ticket(sheep: Sheep) -> Ticket:
    assert sheep._batch
    if job := sheep._foreign:
        return Ticket(sheep._batch, job.task, frozenset(id.partition("_")[0] for id in job.ids))
    assert sheep._record
    return Ticket(sheep._batch, sheep._batch.job_of(sheep._record.index))


def _verdict_key(sheep: Sheep) -> tuple[str, int]:
    token = sheep._foreign.ids[0] if sheep._foreign else _ticket(sheep).batch.token
    return token, sheep._attempt.number if sheep._attempt else 0


def _was_accepted(sheep: Sheep) -> bool:
    return bool(_ticket(sheep).batch.job_id or sheep._own_attempt)


def _could_be_requeued(sheep: Sheep) -> bool:
    batch = _ticket(sheep).batch  # A packed job that is requeued runs only what is unfinished.
    return batch.backend == "slurm" and batch.per_job == 1 and not sheep._alive


def _runs_all_the_same(files: XPFolder) -> bool:
    """Whether an XP with an unreadable record has a process."""
    try:
        attempt = files.last_attempt()
    except StoreError:
        return bool(is_held(files.log_file(files.last_attempt_number())))
    return bool(attempt and holder_lives(files, attempt))


def _set_as_attempt_ended(sheep: Sheep, attempt: Attempt) -> None:
    if attempt.outcome:
        sheep._set(_FINAL.get(attempt.outcome, State.FAILED), attempt.cause, attempt.limit)
    else:
        sheep._set(State.LOST, "its process is gone and left no outcome")
