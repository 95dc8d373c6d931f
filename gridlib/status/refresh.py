"""From XPs' last statuses to their present ones, with one query to each scheduler at most.

An XP's own records come first (`reader`). Only if they do not tell is its scheduler asked
(`polling`). Then its needs have their say (`needs`).
"""

import enum
import functools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..backends.base import Backend
from ..errors import SchedulerError
from ..experiment.state import HALTED, State
from ..store.overlap import overlapped
from .needs import judge_needs, needs_of
from .polling import ask_scheduler, without_answer
from .reader import Reader, Reading
from .stalls import noted_stalls
from .status import Status, stored
from .workspace import Workspace


class _Purpose(enum.Enum):
    SHOW = enum.auto()
    """It may trust the stamps of files, which can lag on NFS."""
    ACT = enum.auto()
    ACT_THOROUGHLY = enum.auto()


class _Outage(NamedTuple):
    backend: Backend
    error: SchedulerError


class _Refreshed(NamedTuple):
    statuses: list[Status]
    outage: _Outage | None = None
    other_needs: Mapping[str, Status] = {}
    """The XPs that `statuses` need, and that are not among them."""


def refresh_to_act(
    workspace: Workspace, last: Sequence[Status], thorough: bool = False
) -> list[Status]:
    """For acting on. `thorough` also asks about XPs that ended badly: a job can be requeued."""
    fresh = _observe(workspace, last, _Purpose.ACT_THOROUGHLY if thorough else _Purpose.ACT)
    if not fresh.outage:
        fresh = _follow_needs(workspace, fresh, _Purpose.ACT)
    if fresh.outage:
        backend, error = fresh.outage
        raise SchedulerError(
            f"{backend.title} does not say how the jobs are doing, so nothing was changed: {error}"
        )
    return fresh.statuses


def refresh_to_show(workspace: Workspace, last: Sequence[Status]) -> tuple[list[Status], str]:
    """For showing. If a scheduler does not answer, its XPs stay as they were, with a warning."""
    fresh = _observe(workspace, last, _Purpose.SHOW)
    fresh = _follow_needs(workspace, fresh, _Purpose.SHOW)
    if fresh.outage:
        backend, error = fresh.outage
        return fresh.statuses, f"{backend.title} does not answer: {error}"
    stalled = noted_stalls(workspace, {**_by_sig(fresh.statuses), **fresh.other_needs})
    return _updated(fresh.statuses, stalled), ""


def with_needs(workspace: Workspace, statuses: Sequence[Status]) -> list[Status]:
    """For statuses that are fresh, but for what their needs mean."""
    return _follow_needs(workspace, _Refreshed(list(statuses)), _Purpose.SHOW).statuses


def read_records(workspace: Workspace, last: Status) -> Status:
    """By its records alone. If they do not tell, its state stays as it was."""
    return Reader(workspace).read_status(last).status


def _observe(workspace: Workspace, last: Sequence[Status], purpose: _Purpose) -> _Refreshed:
    reader = Reader(workspace)
    readings = list(overlapped(functools.partial(_read, reader, purpose), last, "Observing"))
    statuses = [reading.status for reading in readings]
    outage = None
    outdated = []
    for backend, positions in _in_doubt(readings, purpose).items():
        asked = [statuses[position] for position in positions]
        try:
            answers = ask_scheduler(backend, reader, asked, workspace.settings.grace_s)
        except SchedulerError as error:
            answers = [without_answer(reader, status) for status in asked]
            # A store that was copied off its cluster has no job here that could be requeued.
            if not all(readings[at].is_settled for at in positions) or backend.is_configured():
                outage = _Outage(backend, error)
        for position, answer in zip(positions, answers, strict=True):
            statuses[position] = answer.status
            if not answer.is_settled:
                outdated.append(position)
    if not outdated:
        return _Refreshed(statuses, outage)
    again = _observe(workspace, [statuses[position] for position in outdated], purpose)
    for position, status in zip(outdated, again.statuses, strict=True):
        statuses[position] = status
    return _Refreshed(statuses, again.outage or outage)


def _read(reader: Reader, purpose: _Purpose, last: Status) -> Reading:
    """It runs in any thread, and spares the files of an XP that cannot have changed."""
    is_over = last.is_done and last.state is not State.BLOCKED
    if is_over and purpose is not _Purpose.ACT_THOROUGHLY and _has_same_records(last):
        return Reading(last, is_settled=True)
    to_show = purpose is _Purpose.SHOW
    if to_show and _is_still_queued(last):
        return Reading(last, is_settled=False)
    return reader.read_status(last, to_show)


def _in_doubt(readings: Sequence[Reading], purpose: _Purpose) -> dict[Backend, list[int]]:
    """The positions of the XPs to ask each backend about."""
    is_thorough = purpose is _Purpose.ACT_THOROUGHLY
    positions = defaultdict(list)
    for position, (status, is_settled) in enumerate(readings):
        backend = status.facts.backend
        if backend and (not is_settled or (is_thorough and _could_be_requeued(status))):
            positions[backend].append(position)
    return positions


def _follow_needs(workspace: Workspace, fresh: _Refreshed, purpose: _Purpose) -> _Refreshed:
    """Judge the XPs that have needs. Needs that are not among them are observed too."""
    users = [status for status in fresh.statuses if needs_of(status)]
    if not users:
        return fresh
    store = workspace.store
    given = _by_sig(fresh.statuses)
    known = dict(given)
    outage = fresh.outage
    while missing := {sig for user in users for sig in needs_of(user) if sig not in known}:
        needs = _observe(workspace, [stored(store, sig) for sig in missing], purpose)
        outage = needs.outage or outage
        users = needs.statuses
        known |= _by_sig(users)
    goes_on = functools.cache(lambda grid: store.agenda(grid).is_open())
    judged = judge_needs(known, goes_on)
    changed = {sig: judged[sig] for sig, status in given.items() if needs_of(status)}
    others = {sig: status for sig, status in judged.items() if sig not in given}
    return _Refreshed(_updated(fresh.statuses, changed), outage, others)


def _by_sig(statuses: Sequence[Status]) -> dict[str, Status]:
    return {status.xp.sig: status for status in statuses}


def _updated(statuses: list[Status], changed: Mapping[str, Status]) -> list[Status]:
    """Several grids' rows may be here, so an XP may be here twice."""
    if not changed:
        return statuses
    return [
        changed[old.xp.sig]._replace(xp=old.xp, row=old.row) if old.xp.sig in changed else old
        for old in statuses
    ]


def _has_same_records(status: Status) -> bool:
    """Whether its record is as it was, and no attempt has begun or is left to end."""
    files = status.xp.files
    attempt = status.facts.attempt
    if files.record_stamp() != status.facts.stamp or (attempt and not attempt.outcome):
        return False
    return not files.has_attempt(attempt.number + 1 if attempt else 1)


def _is_still_queued(status: Status) -> bool:
    facts = status.facts
    if status.state is not State.PENDING or facts.dora or facts.job_attempt:
        return False
    return bool(facts.batch and facts.batch.job_id) and _has_same_records(status)


def _could_be_requeued(status: Status) -> bool:
    facts = status.facts
    if status.alive or status.state in HALTED or not (facts.backend and facts.batch):
        return False
    # A packed job that is requeued runs only what is unfinished.
    return facts.backend.requeues and facts.batch.per_job == 1
