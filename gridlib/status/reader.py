"""Reading the Facts of XPs from the store, those of Dora's jobs and of pulled copies included."""

import contextlib
import functools
import time
from typing import NamedTuple

from ..backends.base import JobReport, Ticket
from ..errors import StoreError
from ..experiment.attempt.claim import holder_lives, is_a_copy, is_complete
from ..experiment.attempt.outcome import HALTS
from ..experiment.state import State
from ..store.batches import Batch
from ..store.locks import is_held
from ..store.races import Halt
from ..store.xp.attempts import SilentEnd
from ..store.xp.folder import XPFolder
from ..store.xp.record import XPRecord
from . import states
from .status import Facts, Judgement, Status
from .workspace import Workspace


class Reading(NamedTuple):
    status: Status
    is_settled: bool
    """If not, the status has fresh Facts, but the state that it had before."""


def judged(last: Status, judgement: Judgement, report: JobReport | None = None) -> Reading:
    judgement = states.with_halt(last.facts, judgement)
    seen_alive = time.time() if judgement.alive else last.seen_alive
    return Reading(Status(last.xp, last.row, last.facts, *judgement, report, seen_alive), True)


class Reader:
    """It serves one refresh, and reads each batch's manifest and folder once."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._batches: dict[str, Batch | None] = {}
        self._job_logs = functools.cache(workspace.store.job_logs)

    def read_status(self, last: Status, to_show: bool = False) -> Reading:
        facts = self.read(last, trusts_stamps=to_show)
        judgement = states.by_records(facts)
        if not judgement and not (to_show and last.alive):  # Only a gone job can have one.
            facts = _with_silent_end(last.xp.files, facts)
            judgement = facts.recorded
        status = last._replace(facts=facts)
        return judged(status, judgement) if judgement else Reading(status, is_settled=False)

    def read(self, last: Status, trusts_stamps: bool = False) -> Facts:
        """With `trusts_stamps`, a record with an unchanged stamp is not read. NFS may lag there."""
        files = last.xp.files
        stamp = files.record_stamp()
        should_exist = last.facts.should_exist or bool(last.facts.record)
        record = last.facts.record if trusts_stamps and stamp == last.facts.stamp else None
        try:
            if stamp and not record:
                record = files.read_record()
            if not (record or files.exists()):
                is_coming = should_exist and trusts_stamps and self._is_being_launched(last)
                recorded = Judgement(State.NEW) if is_coming else None
                return Facts(None, stamp, recorded=recorded, should_exist=should_exist)
            return self._facts(files, record, stamp, should_exist)
        except StoreError as error:
            damage = Judgement(State.UNREADABLE, str(error), alive=_has_a_process(files))
            return Facts(record, stamp, recorded=damage, should_exist=should_exist)

    def _is_being_launched(self, last: Status) -> bool:
        """A pass links its new XPs before it makes their folders. It may just have ended."""
        if last.xp.main_name or self._workspace.is_locked:
            return False
        return bool(is_held(self._workspace.store.lock_file)) or last.xp.files.exists()

    def _facts(
        self, files: XPFolder, record: XPRecord | None, stamp: object, should_exist: bool
    ) -> Facts:
        attempt = files.last_attempt()
        log = files.log_name(attempt.number, attempt.rank) if attempt else None
        facts = Facts(record, stamp, attempt, should_exist=should_exist, log=log)
        if record and record.pulled and is_a_copy(files, record):
            told = Judgement(State(record.pulled["state"]), record.pulled["note"])
            return facts._replace(recorded=told, is_copy=True, job_id=record.pulled["job_id"])
        if attempt and is_complete(record, attempt):
            return facts._replace(job_id=attempt.job_id)
        if of_dora := self._with_doras_job(files, facts):
            return of_dora
        if record and record.token and (batch := self._batch(record.token)):
            facts = with_batch(self._workspace, facts, batch, record.index)
        fresh = facts.fresh_attempt
        if not fresh:
            ticket = facts.ticket
            log = ticket and self._job_logs(ticket.batch.token).get(ticket.position or 0)
            return facts._replace(log=log) if log else facts
        if record and (record.races or fresh.outcome in HALTS):
            halt = Halt.read(files.halt_file)
            facts = facts._replace(halt=halt if halt and halt.attempt == fresh.number else None)
        if facts.job_attempt or not facts.job_id:
            facts = facts._replace(job_id=fresh.job_id)
        if fresh.outcome or (facts.may_be_requeued and not facts.is_cancelled):
            return facts
        if holder_lives(files, fresh):
            return facts._replace(process_lives=True)
        has_just_ended = files.last_attempt() != fresh
        return self._facts(files, record, stamp, should_exist) if has_just_ended else facts

    def _batch(self, token: str) -> Batch | None:
        """Threads that ask for one at the same time get the same object."""
        if token not in self._batches:
            self._batches.setdefault(token, self._workspace.store.batch(token).read())
        return self._batches[token]

    def _with_doras_job(self, files: XPFolder, facts: Facts) -> Facts | None:
        """None if it has none, or if gridlib has launched the XP since, or is running it."""
        record = facts.record
        if record and record.asked and not record.exports_history:
            return None
        job = self._workspace.dora_jobs.read(files)
        if not job or (record and record.dora_job == job.ids[0]):
            return None
        if facts.attempt and holder_lives(files, facts.attempt):
            return None
        facts = facts._replace(dora=job, job_id=job.ids[0], log=str(job.log) if job.log else None)
        if job.succeeded:
            return facts._replace(recorded=Judgement(State.COMPLETED))
        return facts._replace(
            ticket=Ticket(job.batch, job.task, frozenset(id.partition("_")[0] for id in job.ids)),
            backend=self._workspace.backends[job.batch.backend],
            recorded=Judgement(State.FAILED, job.error) if job.error and not job.ids[1:] else None,
        )


def with_batch(workspace: Workspace, facts: Facts, batch: Batch, index: int) -> Facts:
    ticket = Ticket(batch, batch.job_of(index))
    job_id = batch.job_id and batch.job_id_of(index)
    return facts._replace(ticket=ticket, backend=workspace.backends[batch.backend], job_id=job_id)


def _with_silent_end(files: XPFolder, facts: Facts) -> Facts:
    """A scheduler forgets within minutes how a job has ended."""
    end = SilentEnd.read_if_whole(files.silent_end_file)
    if end and (end.token, end.attempt) == _end_key(facts):
        return facts._replace(recorded=Judgement(State(end.state), end.cause, end.limit))
    return facts


def keep_silent_end(files: XPFolder, facts: Facts, judgement: Judgement) -> None:
    with contextlib.suppress(OSError):  # The store may be read-only.
        files.attempts.mkdir(exist_ok=True)
        end = SilentEnd(*_end_key(facts), judgement.state, judgement.note, judgement.limit)
        end.write(files.silent_end_file)


def _end_key(facts: Facts) -> tuple[str, int]:
    assert facts.batch
    job = facts.dora.ids[0] if facts.dora else facts.batch.token
    return job, facts.attempt.number if facts.attempt else 0


def _has_a_process(files: XPFolder) -> bool:
    """For an XP with an unreadable record."""
    try:
        attempt = files.last_attempt()
    except StoreError:
        return bool(is_held(files.log_file(files.last_attempt_number())))
    return bool(attempt and holder_lives(files, attempt))
