"""From the rows that Slurm lists, and its lines in a log, to a report on each XP's job."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Sequence

from ...experiment.state import State
from ...store.batches import TOKEN_PATTERN, Batch
from ...store.files import read_tail
from ...store.log_tails import last_line
from ...text import brief
from ..base import Gone, JobReport, Ticket
from . import replies
from .replies import NEVER_STARTS, JobRow

_ON_A_NODE = ("RUNNING", "COMPLETING", "CONFIGURING", "SUSPENDED", "STOPPED", "STAGE_OUT")


def reports_on(tickets: Sequence[Ticket], rows: Iterable[JobRow]) -> list[JobReport | None]:
    """Jobs are known by their token, so an id that Slurm has reused is never taken for ours."""
    by_task = defaultdict(list)
    for row in rows:
        by_task[row.token, row.task].append(row)
    reports: list[JobReport | None] = []
    for batch, task, arrays in tickets:
        found = by_task.get((batch.token, task))
        if not found:
            found = [row._replace(task=task) for row in by_task.get((batch.token, None), [])]
        if arrays:
            found = [row for row in found if row.array in arrays]
        reports.append(_report(found) if found else None)
    return reports


def with_token_of(batch: Batch | None, row: JobRow) -> JobRow:
    """For a renamed job in the accounts. Its id counts if no other batch has it, and is not old."""
    if batch and not TOKEN_PATTERN.fullmatch(row.token) and (row.ended or 0) >= int(batch.created):
        return row._replace(token=batch.token)
    return row


def with_its_log(job: Gone, report: JobReport | None) -> JobReport | None:
    """Slurm's lines in the log fill in for the accounts, which also miss some lacks of memory."""
    state = report and report.state
    has_completed_in_dora = state is State.COMPLETED and job.ticket.arrays
    if job.log and state is not State.UNKNOWN and not has_completed_in_dora:
        logged = replies.ending_in_log(read_tail(job.log)) or ""
        says_more = logged == "OUT_OF_MEMORY" or state in (None, State.COMPLETED)
        if says_more and logged in replies.ENDINGS:
            report = _in_our_words(logged, "")
    if not (report and report.awaits_record):
        return report
    if job.has_begun:
        return report._replace(awaits_record=False)
    # A job that has failed before its attempt says why in its log. If that is silent, or says
    # that an attempt began, the file system is still hiding something.
    said = last_line(job.log, replies.OWN_LINES) if job.log else ""
    if not said or said.startswith(replies.BEGUN):
        return report
    return report._replace(note=brief(said.removeprefix("gridlib: ")), awaits_record=False)


def _report(rows: Sequence[JobRow]) -> JobReport:
    """Of several jobs for one XP, the one that matters: on a node, else alive, else the latest."""
    job = rows[0]
    others = []
    if len(rows) > 1:
        job = max(rows, key=lambda row: (row.state in _ON_A_NODE, row.alive, int(row.array)))
        others = [row.id for row in rows if row.alive and row is not job]
    said = _in_our_words(job.state, job.reason)
    ids = (job.id, *others)
    if job.alive:  # As most are, and `_replace` is slow.
        return JobReport(said.state, ids, said.note, None, None, said.never_starts)
    return said._replace(job_ids=ids, ended=job.ended)


@functools.lru_cache
def _in_our_words(word: str, reason: str) -> JobReport:
    """What Slurm's state and reason say of any job."""
    if word == "FAILED":
        return JobReport(State.FAILED, (), replies.ENDINGS[word], awaits_record=True)
    if word in replies.ENDINGS:
        state = State[word] if word in ("COMPLETED", "CANCELLED") else State.FAILED
        return JobReport(state, (), replies.ENDINGS[word], replies.LIMITS.get(word))
    unusual = "" if word in ("PENDING", "RUNNING") else word.lower()
    if word in _ON_A_NODE:
        return JobReport(State.RUNNING, (), unusual)
    note = ": ".join(filter(None, [unusual, reason]))
    return JobReport(State.PENDING, (), note, never_starts=bool(NEVER_STARTS.search(reason)))
