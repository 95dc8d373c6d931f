"""From what was read to an XP's state. These functions use no file, no scheduler and no clock."""

from ..backends.base import JobReport
from ..experiment.attempt.claim import is_complete
from ..experiment.attempt.outcome import FINAL, HALTS, Outcome
from ..experiment.state import HALTED, State
from ..store.xp.attempts import Attempt
from .status import Facts, Judgement


def by_records(facts: Facts) -> Judgement | None:
    """None if only the scheduler can tell."""
    if facts.recorded:
        return facts.recorded
    if is_complete(facts.record, facts.attempt):
        return Judgement(State.COMPLETED)
    if facts.dora:
        return None
    attempt = facts.fresh_attempt
    of_its_job = facts.job_attempt
    is_marked = facts.record and facts.record.cancelled
    in_a_job = facts.may_be_requeued
    if not (facts.record or attempt) and facts.should_exist:
        return Judgement(State.LOST, "its folder was deleted")
    if attempt and facts.process_lives and not in_a_job:
        return _alive(facts, State.RUNNING, "")
    if of_its_job and of_its_job.outcome in FINAL:
        return _as_it_ended(of_its_job)
    # An attempt that is open in a job may still be stopping, which only the scheduler knows.
    if is_marked and (not attempt or (of_its_job and (of_its_job.outcome or not in_a_job))):
        return Judgement(State.CANCELLED)
    # After a foreground attempt, a job that is still queued may yet run the XP.
    if attempt and not in_a_job and (of_its_job or not facts.batch or is_marked):
        return _as_it_ended(attempt)
    if not facts.batch:
        return Judgement(State.WAITING if facts.record and facts.record.asked else State.NEW)
    if facts.batch.held and not attempt:
        return Judgement(State.WAITING, facts.batch.refusal)
    return None


def by_live_job(facts: Facts, report: JobReport) -> Judgement:
    attempt = facts.job_attempt
    on_a_node = report.state is State.RUNNING
    is_packed = facts.ticket and facts.ticket.batch.per_job > 1
    if attempt and attempt.outcome in FINAL and on_a_node:  # The job is only winding down.
        return _as_it_ended(attempt)
    if is_packed and facts.is_cancelled and not (on_a_node and attempt and facts.process_lives):
        return Judgement(State.CANCELLED)  # Its job goes on for the others.
    if is_packed and on_a_node and (not attempt or attempt.outcome):
        return _alive(facts, State.PENDING, "waiting for its turn in its job")
    if attempt and attempt.outcome == Outcome.REQUEUED:
        return _alive(facts, report.state, f"{attempt.cause}, requeued")
    return _alive(facts, report.state, report.note)


def by_gone_job(facts: Facts, report: JobReport | None, is_overdue: bool) -> tuple[Judgement, bool]:
    """For a job that is gone and has recorded no final outcome.

    `report` is the backend's explanation, and `is_overdue` says that a slow file system would have
    shown a record by now. The second value is whether it is final, and so worth keeping.
    """
    batch = facts.batch
    assert batch
    attempt = facts.job_attempt
    said = report and report.state
    if facts.is_cancelled:
        return Judgement(State.CANCELLED), False
    if facts.fresh_attempt and not attempt:
        return _as_it_ended(facts.fresh_attempt), False
    if not attempt and (said is State.WAITING or not (report or batch.job_id)):
        return Judgement(State.WAITING, (report and report.note) or batch.refusal), False
    if report and said is State.UNKNOWN:
        return Judgement(State.UNKNOWN, report.note), False
    if facts.dora and said is State.COMPLETED:  # A program that calls exit(0) leaves no result.
        return Judgement(State.COMPLETED), True
    if facts.dora and facts.dora.error:
        return Judgement(State.FAILED, facts.dora.error), True
    is_known = is_overdue or facts.dora or not (report and report.awaits_record)
    if report and said in (State.FAILED, State.CANCELLED) and is_known:
        missed_its_turn = report.limit and not attempt and batch.per_job > 1
        note = f"its job ended before its turn: {report.note}" if missed_its_turn else report.note
        return Judgement(report.state, note, report.limit), True
    if attempt and attempt.outcome:
        return _as_it_ended(attempt), True
    if is_overdue:
        return Judgement(State.LOST, "its job is gone and left no outcome"), True
    return Judgement(State.UNKNOWN, "its job is gone; waiting for its record"), False


def with_halt(facts: Facts, judgement: Judgement) -> Judgement:
    """A race's word explains an attempt that died after it, and a pass's is the later one."""
    if facts.halt and judgement.state in (*HALTED, State.FAILED, State.LOST):
        judgement = Judgement(State(facts.halt.state), facts.halt.note)
    is_cancelled = judgement.state is State.PAUSED and facts.is_cancelled
    return Judgement(State.CANCELLED) if is_cancelled else judgement


def _alive(facts: Facts, state: State, note: str) -> Judgement:
    if facts.is_cancelled:
        return Judgement(State.CANCELLED, "stopping", alive=True)
    return Judgement(state, note, alive=True)


def _as_it_ended(attempt: Attempt) -> Judgement:
    if not attempt.outcome:
        return Judgement(State.LOST, "its process is gone and left no outcome")
    is_a_state = attempt.outcome in (Outcome.CANCELLED, *HALTS)
    state = State(attempt.outcome) if is_a_state else State.FAILED
    return Judgement(state, attempt.cause, attempt.limit)
