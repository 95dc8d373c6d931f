"""Asking a scheduler about the XPs whose own records do not tell their state."""

import time
from collections.abc import Sequence

from ..backends.base import Backend, Gone, JobReport
from ..experiment.attempt.claim import silence_s
from ..experiment.state import State
from ..store.overlap import overlapped
from . import states
from .reader import Reader, Reading, judged, keep_silent_end
from .status import Judgement, Status


def ask_scheduler(
    backend: Backend, reader: Reader, statuses: Sequence[Status], grace_s: float
) -> list[Reading]:
    """One stays unsettled if it was launched meanwhile, since the answer is about its old job."""
    tickets = [status.facts.ticket for status in statuses if status.facts.ticket]
    reports = backend.poll(tickets)
    readings = {}
    ended = []
    for position, (status, report) in enumerate(zip(statuses, reports, strict=True)):
        if report and report.alive:
            readings[position] = judged(status, states.by_live_job(status.facts, report), report)
        else:
            ended.append(position)

    # A job that is not alive may have written its outcome in the meantime.
    reread = overlapped(reader.read_status, [statuses[at] for at in ended], "Observing")
    gone = {}
    for position, reading in zip(ended, reread, strict=True):
        readings[position] = reading
        facts = reading.status.facts
        ticket = tickets[position]
        if reading.is_settled or not facts.batch or facts.batch.token != ticket.batch.token:
            continue
        if reports[position] or facts.batch.job_id or facts.job_attempt:
            gone[position] = Gone(ticket, reports[position], facts.log, bool(facts.job_attempt))
        else:  # No scheduler is known to have taken it.
            readings[position] = _judge_gone(reading.status, None, grace_s)

    for position, report in zip(gone, backend.explain(list(gone.values())), strict=True):
        readings[position] = _judge_gone(readings[position].status, report, grace_s)
    return [readings[position] for position in range(len(statuses))]


def without_answer(reader: Reader, last: Status) -> Reading:
    """An XP that was once seen alive stays as it was."""
    if last.seen_alive:
        return Reading(last, is_settled=True)
    reading = reader.read_status(last)
    if reading.is_settled:
        return reading
    return judged(reading.status, Judgement(State.UNKNOWN, "the scheduler does not answer"))


def _judge_gone(last: Status, report: JobReport | None, grace_s: float) -> Reading:
    facts = last.facts
    assert facts.batch
    last_sign = max(facts.batch.created, last.seen_alive, (report and report.ended) or 0)
    quiet_s = time.time() - last_sign
    if facts.job_attempt:
        quiet_s = min(quiet_s, silence_s(last.xp.files, facts.job_attempt))
    judgement, is_final = states.by_gone_job(facts, report, is_overdue=quiet_s >= grace_s)
    if is_final:
        keep_silent_end(last.xp.files, facts, judgement)
    return judged(last, judgement)
