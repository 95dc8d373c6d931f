"""What an unattended pass reads: the XPs that have ended, and those that have thereby come due.

The agenda's index says which those are, so the cost does not follow the grid's size.
"""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ...experiment.attempt.waking import may_run_here
from ...experiment.state import State
from ...status.guard import present_guard, stored_guard
from ...status.needs import needs_of
from ...status.refresh import refresh_to_act
from ...status.status import Status, stored
from ...status.workspace import Workspace
from ...store.agenda import Agenda, Index
from ...store.layout import Store
from ...text import some
from ..agenda import due, has_work, noted
from ..races.review import read_review
from ..request import NO_GRID, Selection
from .observation import Observation, Waiting


def observe_what_is_due(workspace: Workspace, seen: Observation, source: Selection) -> Observation:
    request = seen.request
    grid = source.grid or NO_GRID
    folder = workspace.store.agenda(grid)
    agenda = folder.is_open() and folder.read()
    if not (agenda and may_run_here(agenda)):
        return seen
    marks = folder.marks()
    if request.is_whole or not agenda.xps.is_indexed:
        agenda, statuses = _indexed_afresh(workspace, grid, agenda, source.statuses)
    else:
        changed = {*marks.values(), *(request.only or ())}
        agenda, statuses = _updated(workspace, grid, agenda, changed)
    goes_on = agenda.xps.is_indexed and not agenda.is_cancelled
    if goes_on and (agenda.has_pauses or agenda.xps.paused):
        under_way = {*agenda.xps.queued, *agenda.xps.held}
        review = read_review(workspace, grid, statuses, under_way, agenda.xps.paused)
        agenda = noted(agenda, review.statuses, agenda.xps.paused)
        seen = seen._replace(review=review)
    if goes_on:
        room = len(marks) + 1 if request.room is None else request.room
        agenda, chosen = _with_due_xps(workspace, grid, agenda, room)
        seen = seen._replace(request=replace(request, room=room), chosen=chosen)
    seen = seen._replace(waiting=Waiting(agenda, True, marks=list(marks)))
    # Most ends change nothing for the guard, and then cost the scheduler no query.
    read_guard = present_guard if seen.may_start_xps or not has_work(agenda) else stored_guard
    token = None if agenda.guard == request.guard else agenda.guard  # This very job is ending.
    return seen._replace(waiting=seen.waiting._replace(guard=read_guard(workspace, token)))


def _updated(
    workspace: Workspace, grid: str, agenda: Agenda, sigs: Iterable[str]
) -> tuple[Agenda, list[Status]]:
    statuses = _observed(workspace, filter(agenda.xps.awaits, sigs))
    links = workspace.store.grid(grid)
    unsubmitted = [status.xp.sig for status in statuses if status.is_unsubmitted]
    ours = {sig for sig in unsubmitted if sig in agenda.xps.held or links.holds(sig)}
    agenda = noted(agenda, statuses, ours)
    if _has_a_gap(agenda.xps, statuses):
        agenda = agenda.unindexed()
    return agenda, statuses


def _has_a_gap(index: Index, statuses: Sequence[Status]) -> bool:
    """An index misses a need that runs again, and what blocks another grid's XP."""
    awaited = {sig for status in statuses if not status.is_done for sig in status.awaited}
    if not all(map(index.awaits, awaited)):
        return True
    has_failure = any(s.is_done and s.state is not State.COMPLETED for s in statuses)
    return has_failure and not all(queued.token for queued in index.queued.values())


def _indexed_afresh(
    workspace: Workspace, grid: str, agenda: Agenda, just_seen: Sequence[Status]
) -> tuple[Agenda, list[Status]]:
    """With the grid's XPs, and all others that they wait for."""
    ours = dict.fromkeys([*workspace.store.grid(grid).rows(), *agenda.xps.held])
    candidates = [sig for choice in agenda.outlook.choices for sig in choice.candidates]
    # One that waits only for room has no job, so it cannot have changed while we hold the lock.
    known = {s.xp.sig: s for s in just_seen if s.is_unsubmitted and not needs_of(s)}
    sigs = dict.fromkeys([*agenda.xps.queued, *ours, *candidates])
    statuses = [*known.values(), *_observed(workspace, (sig for sig in sigs if sig not in known))]
    while True:
        awaited = {sig for status in statuses for sig in status.awaited}
        unknown = awaited.difference(status.xp.sig for status in statuses)
        if not unknown:
            break
        statuses += _observed(workspace, unknown)
    empty = Index(caps=agenda.xps.caps, is_indexed=True)
    agenda = noted(agenda._replace(xps=empty), statuses, ours)
    absent = {s.xp.sig for s in statuses if s.state is State.NEW or s.is_deleted}
    return _without_choices_among(agenda, absent.intersection(candidates)), statuses


def _without_choices_among(agenda: Agenda, absent: set[str]) -> Agenda:
    """No pass will ever launch a candidate that the launch has left out."""
    if not absent:
        return agenda
    outlook = agenda.outlook
    choices = [choice for choice in outlook.choices if absent.isdisjoint(choice.candidates)]
    problem = (
        f"`best()` has candidates that were not launched: {some(sorted(absent))}. "
        "Launch the grid without patterns."
    )
    outlook = replace(outlook, choices=choices, problems=[*outlook.problems, problem])
    return agenda._replace(outlook=outlook)


def _with_due_xps(
    workspace: Workspace, grid: str, agenda: Agenda, room: int
) -> tuple[Agenda, list[Status]]:
    """Their records may tell that some have run by other means, so that others are due."""
    has_started = functools.cache(functools.partial(_has_started, workspace.store))
    known: dict[str, Status] = {}
    while True:
        sigs, alarms = due(agenda.xps, has_started)
        if agenda.is_full:
            sigs = sigs[:room]
        unknown = [sig for sig in sigs if sig not in known]
        if not unknown:
            break
        agenda, statuses = _updated(workspace, grid, agenda, unknown)
        known |= {status.xp.sig: status for status in statuses}
    agenda = agenda._replace(xps=agenda.xps._replace(alarms=alarms))
    return agenda, [known[sig] for sig in sigs]


def _has_started(store: Store, sig: str) -> bool:
    files = store.xp(sig)
    record = files.record_if_readable()
    return not record or files.has_attempt(record.after + 1)


def _observed(workspace: Workspace, sigs: Iterable[str]) -> list[Status]:
    return refresh_to_act(workspace, [stored(workspace.store, sig) for sig in sigs])
