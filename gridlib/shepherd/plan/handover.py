"""What a launch leaves to unattended passes: the grid's agenda, and a guard."""

from dataclasses import replace

from ...explore.declaration import Declaration
from ...store.agenda import Agenda, Held, Scope
from ...text import count
from ..observe.observation import Observation, Waiting
from ..request import Action, Request
from .changes import Handover, Opening, Plan
from .links import left_out, superseded


def handover_of_a_launch(plan: Plan, seen: Observation) -> Handover:
    source = seen.source
    if seen.of_others.agenda and not isinstance(source, Declaration):
        return Handover()  # A retry from the store leaves another user's launch to go on as it is.
    old = seen.waiting.agenda
    agenda = (old or Agenda()).unindexed()._replace(is_full=False, has_pauses=False)
    if plan.standings:
        agenda = agenda._replace(has_pauses=plan.standings.needs_passes(plan.launched))
    has_explorer = isinstance(source, Declaration) and source.grid is not None
    waits = agenda.has_pauses or any(launch.is_held for launch in plan.launch)
    if isinstance(source, Declaration) and has_explorer:
        agenda = _with_outlook(agenda, plan, seen, source)
        waits |= not source.outlook.is_decided
    handover = Handover(
        guard=seen.waiting.guard.batch,
        reserves_guard=bool(plan.launch and (waits or seen.has_on_finish)),
    )
    if seen.request.action is Action.ADD:
        to_retry = sorted(set(agenda.scope.to_retry).difference(seen.request.only or ()))
        agenda = agenda._replace(scope=agenda.scope._replace(to_retry=to_retry))
        return handover._replace(agenda=agenda, meanwhile=old and old.unindexed())
    is_busy = bool(plan.launch) or any(status.alive for status in plan.chosen)
    if not has_explorer:
        agenda = _with_chosen_xps(agenda, plan)
    elif waits or is_busy or seen.waiting.is_open or not seen.request.patterns:
        agenda = agenda._replace(scope=_scope(agenda.scope, plan, seen))
    is_finished = agenda.is_finished and not is_busy
    return handover._replace(
        agenda=agenda._replace(errors={}, idle=0, is_cancelled=False, is_finished=is_finished),
        opening=_opening(seen, waits),
        renews_origin=has_explorer or not agenda.origin.launch.token,
        # It builds the index and aims the guard. If the site is full, it need not try again.
        sequel=Request(Action.ADVANCE, room=0),
    )


def plan_finish(waiting: Waiting) -> Handover:
    assert waiting.agenda
    return Handover(waiting.agenda._replace(is_finished=True), opening=Opening.CLOSED)


def plan_reopening(waiting: Waiting) -> Handover:
    """A need may have been mended by other means since the agenda was closed."""
    if not waiting.agenda or waiting.agenda.is_cancelled or waiting.is_open:
        return Handover()
    return Handover(waiting.agenda, opening=Opening.OPEN)


def _opening(seen: Observation, waits: bool) -> Opening:
    if waits or seen.waiting.is_open:
        return Opening.OPEN
    if seen.waiting.agenda or seen.has_on_finish:
        return Opening.OPEN_IF_JOBS
    return Opening.OPEN_IF_FULL


def _with_outlook(agenda: Agenda, plan: Plan, seen: Observation, source: Declaration) -> Agenda:
    notes = list(source.outlook.notes)
    if seen.out_of_scope:
        left = count(seen.out_of_scope)
        notes.append(f"The launch's patterns leave out {left}. For those, launch again.")
    outlook = replace(source.outlook, notes=notes, superseded=superseded(plan, seen, source))
    return agenda._replace(outlook=outlook)


def _with_chosen_xps(agenda: Agenda, plan: Plan) -> Agenda:
    """They may be in no grid, where the next pass would not find them."""
    sigs = plan.launched.union(status.xp.sig for status in plan.chosen if status.is_unsubmitted)
    held = {**agenda.xps.held, **dict.fromkeys(sorted(sigs), Held("", []))}
    return agenda._replace(xps=agenda.xps._replace(held=held))


def _scope(old: Scope, plan: Plan, seen: Observation) -> Scope:
    """XPs outside a launch's patterns are left alone, so an earlier launch's still count."""
    request = seen.request
    if not seen.waiting.is_open or seen.waiting.guard.was_cancelled:
        old = Scope()
    patterns = list(old.patterns)
    if request.chooses_again:
        patterns.append([])
    elif request.may_choose_later_xps:
        patterns.append(list(map(str, request.patterns)))
    distinct = [list(words) for words in dict.fromkeys(map(tuple, patterns))]
    put_off = {status.xp.sig for status in seen.to_clear}  # Until a `best` is chosen again.
    if request.rules.retry:
        put_off |= request.unfinished
    to_retry = sorted((put_off - plan.launched).union(old.to_retry))
    return Scope(distinct, left_out(plan, seen), to_retry)
