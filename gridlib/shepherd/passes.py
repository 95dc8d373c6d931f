"""A pass: observe, plan and apply, once. It needs no terminal and no view."""

import dataclasses
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from ..errors import SchedulerError, StoreError
from ..experiment.attempt.waking import wake, wake_grid
from ..explore.declaration import Declaration
from ..status.refresh import with_needs
from ..status.workspace import Workspace
from ..store.caches.locator import remember_store
from ..store.searches import Proposals
from .apply.apply import Applied, apply
from .apply.cancel import await_gone
from .apply.prepare import prepare
from .declare.declare import declare
from .observe.observe import observe
from .plan.consent import ConsentNeeded, Loss, losses_in
from .plan.plan import Plan, make_plan
from .plan.wording import describe_losses, describe_plan
from .request import CANCELS, LAUNCHES, NO_GRID, Action, Request, Selection

CANCEL_PATIENCE_S = 15


class Preview(NamedTuple):
    plan: Plan
    text: str
    scripts: list[str]
    losses: list[Loss]


def run_pass(
    workspace: Workspace,
    source: Declaration | Selection,
    request: Request,
    consent: Callable[[Preview], bool] | None = None,
) -> Applied:
    """`consent` is asked first, outside the lock, since a question can stay open for hours.

    Without it, a pass that would take something from another user raises ConsentNeeded.
    """
    shown = preview(workspace, source, request) if consent else None
    if consent and shown and not consent(shown):
        return Applied(list(shown.plan.chosen), [], was_declined=True)
    with workspace.lock():
        plan, losses = _plan(workspace, source, request)
        if shown and _does_more(plan, losses, shown):
            raise StoreError("The XPs changed while you were deciding. Run it again.")
        if losses and not (shown or request.yes):
            raise ConsentNeeded(
                f"{describe_losses(losses, plan)}\nNothing was done. Give your grid another name. "
                "Or to agree, add --yes, which in Python is yes=True."
            )
        applied = apply(workspace, plan)
    if isinstance(source, Declaration) and source.grid is not None:
        remember_store(workspace.settings, workspace.store.root)
    if request.action in CANCELS:  # Nothing depends on this wait, so it does not hold the lock.
        stopped = {s.xp: s for s in await_gone(workspace, plan.cancel, CANCEL_PATIENCE_S)}
        statuses = with_needs(workspace, [stopped.get(s.xp, s) for s in applied.statuses])
        applied = applied._replace(statuses=statuses)
    if not workspace.is_locked:  # A job that is cancelled in the queue starts no pass itself.
        wake(workspace.store, [status.xp.sig for status in plan.cancel + plan.drop])
        if applied.calls_for_a_pass:
            wake_grid(workspace.store, source.grid or NO_GRID)
    return applied


def preview(workspace: Workspace, source: Declaration | Selection, request: Request) -> Preview:
    """A pass that stops before `apply`."""
    plan, losses = _plan(workspace, source, request)
    groups, notes, scripts, *_ = prepare(workspace, plan)
    lines = [describe_plan(plan, groups[0].backend.name if groups else None), *notes]
    if losses:
        lines.append(describe_losses(losses, plan))
    return Preview(plan, "\n".join(lines), scripts, losses)


def _does_more(plan: Plan, losses: list[Loss], agreed: Preview) -> bool:
    new_losses = {loss.key for loss in losses} - {loss.key for loss in agreed.losses}
    return bool(new_losses or plan.actions() - agreed.plan.actions())


def _plan(
    workspace: Workspace, source: Declaration | Selection, request: Request
) -> tuple[Plan, list[Loss]]:
    """The explorer runs again if the plan undoes what it was told: a signature, or a result."""
    unfinished, retried, chooses_again = set[str](), set[str](), False
    if isinstance(source, Declaration):
        source = _with_due_proposals(source, request)
    while True:
        seen = observe(workspace, source, request)
        plan = make_plan(seen, request, workspace.settings.workers)
        launched = {launch.status.xp.sig for launch in plan.launch}
        plan.to_retry = sorted(retried.union(plan.to_retry) - launched)
        plan.chooses_again = chooses_again
        if not isinstance(source, Declaration):
            return plan, []  # Such a command names the very XPs that it is for.
        sigs = {
            d: source.xps[d].xp.sig if d in source.xps else s for d, s in source.used_sigs.items()
        }
        if sigs == source.used_sigs:
            if not _undoes_a_result(plan, source, unfinished):
                return plan, losses_in(plan, seen, source)
            unfinished, chooses_again = unfinished | launched, not plan.left_out
            retried |= launched if request.rules.retry else set()
            request = _kept_to(plan, request)
        source = _declared_again(source, unfinished, sigs, source.proposals)


def _undoes_a_result(plan: Plan, source: Declaration, unfinished: set[str]) -> bool:
    """Whether it launches an XP that a `best` or a sampler has taken for finished."""
    candidates = {sig for own in source.outlook.choices if own.is_made for sig in own.candidates}
    trials = {sig for sigs, _ in source.searches for sig in sigs} - unfinished
    launched = (launch.status for launch in plan.launch)
    return any(s.xp.sig in candidates or (s.is_done and s.xp.sig in trials) for s in launched)


def _kept_to(plan: Plan, request: Request) -> Request:
    """The request for the explorer's next run, in which what follows a `best` is undecided."""
    chosen = frozenset(status.xp.sig for status in plan.chosen).union(request.only or ())
    # What followed the `best` may be the reason why one of its stopped candidates goes on.
    ended = {launch.status.xp.sig for launch in plan.launch if launch.status.is_done}
    spared = request.spared.union(ended & plan.standings.spared if plan.standings else ())
    return dataclasses.replace(request, only=chosen, spared=spared)


def _with_due_proposals(source: Declaration, request: Request) -> Declaration:
    """Another pass may have proposed since the explorer ran. Only a whole launch proposes."""
    if not (log := source.proposals) or source.grid is None:
        return source
    stored = source.store.read_proposals(source.grid)
    if request.action not in (*LAUNCHES, Action.ADD) or request.patterns or request.states:
        return source if log.size == stored.size else _declared_again(source, (), {}, stored)
    return source if log.written == stored.written else _declared_again(source, (), {}, None)


def _declared_again(
    source: Declaration, unfinished: Collection[str], sigs: Mapping[str, str], log: Proposals | None
) -> Declaration:
    given = source.program, source.explorer, source.grid, source.asked, source.settings
    return declare(*given, unfinished, sigs, log)


def raise_refusals(refusals: Sequence[str]) -> None:
    if refusals:
        raise SchedulerError("\n".join(refusals))
