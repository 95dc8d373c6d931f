"""How an XP stood at one moment, and what was read to know it. Neither ever changes."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from ..backends.base import Backend, JobReport, Ticket
from ..experiment.core import Experiment, stored_xp
from ..experiment.state import ENDED, FAILURES, STALE, State
from ..store.batches import Batch
from ..store.dora import DoraJob
from ..store.layout import Store
from ..store.races import Halt
from ..store.xp.attempts import Attempt
from ..store.xp.record import XPRecord


class Judgement(NamedTuple):
    state: State
    note: str = ""
    limit: str | None = None
    """`memory` or `time`, if it ran out of one."""
    alive: bool = False
    """Whether a job or a process exists for it, as one does for a while after a cancel."""


class Facts(NamedTuple):
    """What the store says of an XP."""

    record: XPRecord | None = None
    stamp: object = ()
    """The stamp of the record's file. None if there is no such file, and () if nobody looked."""
    attempt: Attempt | None = None
    """The last one."""
    ticket: Ticket | None = None
    """The job that it was last given to. A completed XP needs none."""
    backend: Backend | None = None
    process_lives: bool = False
    """Whether the attempt's process lives. It is not asked where only the scheduler knows."""
    recorded: Judgement | None = None
    """A state that is written down: damage, a pull's copy, Dora's result or a kept verdict."""
    dora: DoraJob | None = None
    """Its job, if Dora launched that."""
    is_copy: bool = False
    """Whether it was pulled from a cluster, where its job cannot be reached."""
    should_exist: bool = False
    """Whether a grid links it or it had a record, so that a missing folder is a loss."""
    job_id: str | None = None
    log: str | None = None
    """The log that tells most: the last attempt's, from the first rank that failed."""
    halt: Halt | None = None
    """What a race has said of the last attempt."""

    @property
    def batch(self) -> Batch | None:
        return self.ticket and self.ticket.batch

    @property
    def fresh_attempt(self) -> Attempt | None:
        """The last attempt, if it began after the XP was last launched."""
        after = self.record.after if self.record else 0
        is_fresh = self.attempt and self.attempt.number > after and not self.dora
        return self.attempt if is_fresh else None

    @property
    def job_attempt(self) -> Attempt | None:
        """The last attempt, if the XP's present job made it."""
        attempt = self.attempt and self.fresh_attempt
        return attempt if attempt and self.batch and attempt.token == self.batch.token else None

    @property
    def may_be_requeued(self) -> bool:
        """Whether the attempt is in a job that could start the XP again."""
        return bool(self.backend and self.backend.requeues and self.job_attempt)

    @property
    def is_cancelled(self) -> bool:
        """Whether gridlib has cancelled its present job or process, and not an earlier one."""
        if not (self.record and self.record.cancelled):
            return False
        attempt = self.fresh_attempt
        if attempt and not attempt.token and not attempt.outcome:  # It runs in the foreground.
            return self.record.cancelled > attempt.started
        return not self.dora or self.record.cancelled > self.dora.batch.created


class Status(NamedTuple):
    """`Status(xp)` stands for an XP that has not been observed yet."""

    xp: Experiment
    row: int = 0
    """Its number in its grid's full table."""
    facts: Facts = Facts()
    state: State = State.NEW
    note: str = ""
    limit: str | None = None
    alive: bool = False
    report: JobReport | None = None
    """What the scheduler said, if its job was alive."""
    seen_alive: float = 0
    """When it was last seen alive."""
    awaited: Sequence[str] = ()
    """If no scheduler has it: those of its needs that have yet to complete, or to publish."""
    blocker: str = ""
    """If it is blocked: the XP at the start of the chain, which did not complete."""
    stale: Sequence[str] = ()
    """If it has completed: its changed data files, and inputs that have run again or are stale."""

    def is_in(self, states: Collection[str]) -> bool:
        """With no `states`, any will do."""
        return not states or self.state.value in states or bool(self.stale and STALE in states)

    def as_json(self) -> dict[str, Any]:
        """For a command that names XPs, and shows no table."""
        xp = self.xp
        return {"sig": xp.sig, "name": xp.name, "state": self.state.value, "job_id": self.job_id}

    @property
    def job_id(self) -> str | None:
        return self.report.job_ids[0] if self.report else self.facts.job_id

    @property
    def never_starts(self) -> bool:
        return bool(self.state is State.PENDING and self.report and self.report.never_starts)

    @property
    def is_done(self) -> bool:
        return self.state in ENDED and not self.alive

    @property
    def is_fresh(self) -> bool:
        return self.xp.is_fresh or bool(self.facts.record and self.facts.record.is_fresh)

    @property
    def started(self) -> float:
        return self.facts.attempt.started if self.facts.attempt else 0

    @property
    def date(self) -> float:
        """When its last attempt began, or else when it was launched. Without either, 0."""
        return self.started or (self.facts.batch.created if self.facts.batch else 0)

    @property
    def named_sigs(self) -> set[str]:
        """What looks like a signature in its arguments, as in `init_from=SIG`, and is no need."""
        needs = self.facts.record.needs if self.facts.record else ()
        return set(self.xp.possible_sigs).difference([self.xp.sig], needs)

    @property
    def is_deleted(self) -> bool:
        return self.state is State.LOST and not (self.facts.record or self.facts.attempt)

    @property
    def is_under_way(self) -> bool:
        """Whether a job or a process here is, or may be, working on it."""
        return self.alive or (self.state is State.UNKNOWN and not self.facts.is_copy)

    @property
    def is_cancellable(self) -> bool:
        return self.is_under_way or self.is_unsubmitted or self.state is State.PAUSED

    @property
    def is_retriable(self) -> bool:
        """Whether its last manifest is enough to launch it again."""
        has_manifest = self.facts.ticket and not self.facts.dora
        return bool(has_manifest) and self.state in (*FAILURES, State.CANCELLED)

    @property
    def is_unsubmitted(self) -> bool:
        """Whether it was launched, and no scheduler has it."""
        is_idle = self.state in (State.WAITING, State.PENDING, State.BLOCKED)
        return is_idle and not (self.alive or self.facts.is_copy)


def stored(store: Store, sig: str, row: int = 0) -> Status:
    """An XP that the store is thought to have. It is not observed yet."""
    files = store.xp(sig)
    stamp = files.record_stamp()
    record = files.record_if_readable()
    facts = Facts(record, stamp, should_exist=not (record or files.exists()))
    return Status(stored_xp(store, sig, record), row, facts)
