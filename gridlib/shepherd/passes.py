"""The one pass: observe, plan and apply. It needs no terminal and no view."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ..errors import ConsentNeeded, SchedulerError, StoreError
from ..experiment.attempt.waking import may_run_here, wake, wake_grid
from ..explore.declaration import Declaration
from ..status.refresh import with_needs
from ..status.workspace import Workspace
from ..store.caches.locator import remember_store
from .agenda import has_work, must_explore
from .apply.apply import Applied, apply
from .apply.cancel import await_gone
from .apply.prepare import prepare
from .declare.declare import Premises, declared_again, with_present_proposals
from .observe.observation import Observation
from .observe.observe import observe
from .plan.changes import Plan
from .plan.consent import to_agree_to
from .plan.handover import left_out
from .plan.plan import make_plan
from .plan.wording import describe_losses, describe_plan
from .request import CANCELS, NO_GRID, UNATTENDED, Action, Request, Selection

CANCEL_PATIENCE_S = 15


class Preview(NamedTuple):
    plan: Plan
    text: str
    scripts: list[str]


def run_pass(
    workspace: Workspace,
    source: Declaration | Selection,
    request: Request,
    agreed: Plan | None = None,
) -> Applied:
    """With a plan that the user has `agreed` to, it does no more than that.

    Without one, a pass that would take something from another user raises ConsentNeeded.
    """
    with workspace.lock():
        plan = _planned(workspace, source, request)
        _check_consent(plan, agreed)
        applied = apply(workspace, plan)
        # A pass never guesses what its own changes lead to. Where that matters, another looks.
        just_seen = applied.statuses
        while applied.sequel:
            sequel = _planned(workspace, Selection(source.grid, just_seen), applied.sequel)
            later = apply(workspace, sequel)
            applied = applied._replace(agenda=later.agenda, sequel=later.sequel)
            if later.statuses or later.sequel:
                applied = applied._replace(has_moved_on=True)
            just_seen = ()
    if request.action in UNATTENDED:
        return applied
    return _after_a_command(workspace, plan, applied)


def preview(workspace: Workspace, source: Declaration | Selection, request: Request) -> Preview:
    """A pass that stops before its first change. It takes no lock, so a question may stay open."""
    plan = _planned(workspace, source, request)
    prepared = prepare(workspace, plan)
    backend = prepared.groups[0].backend.name if prepared.groups else None
    lines = [describe_plan(plan, backend), *prepared.notes, *describe_losses(plan)]
    return Preview(plan, "\n".join(lines), prepared.scripts)


def raise_refusals(refusals: Sequence[str]) -> None:
    if refusals:
        raise SchedulerError("\n".join(refusals))


def _planned(workspace: Workspace, source: Declaration | Selection, request: Request) -> Plan:
    """The explorer runs again if the plan undoes what it was told: a signature, or a result."""
    if isinstance(source, Selection):
        return make_plan(observe(workspace, source, request))
    source = with_present_proposals(source, request)
    while True:
        seen = observe(workspace, source, request)
        plan = make_plan(seen)
        amended = _request_to_declare_again(plan, seen, source)
        if not amended:
            return plan
        request = amended
        premises = Premises(request.unfinished, source.present_sigs(), source.proposals)
        source = declared_again(source, premises)


def _request_to_declare_again(plan: Plan, seen: Observation, source: Declaration) -> Request | None:
    """None if the plan stands."""
    request = seen.request
    if source.present_sigs() != source.used_sigs:  # Drift has moved an XP that it has named.
        return request
    # It must launch no XP that a `best` or a sampler has taken for finished.
    made = [choice for choice in source.outlook.choices if choice.is_made]
    candidates = {sig for choice in made for sig in choice.candidates}
    trials = {sig for sigs, _ in source.searches for sig in sigs} - request.unfinished
    ended = {launch.sig for launch in plan.launch if launch.status.is_done}
    if not (candidates & plan.launched or trials & ended):
        return None
    # What followed the `best` may be the reason why one of its stopped candidates goes on.
    spared = plan.standings.spared & ended if plan.standings else frozenset()
    return replace(
        request,
        only=frozenset(status.xp.sig for status in plan.chosen).union(request.only or ()),
        spared=request.spared | spared,
        unfinished=request.unfinished | plan.launched,
        chooses_again=not left_out(plan, seen),
    )


def _check_consent(plan: Plan, agreed: Plan | None) -> None:
    if agreed and not to_agree_to(plan) <= to_agree_to(agreed):
        raise StoreError("The XPs changed while you were deciding. Run it again.")
    if plan.losses and not (agreed or plan.request.yes):
        advice = (
            "Nothing was done. Give your grid another name. Or to agree, add --yes, which in "
            "Python is yes=True."
        )
        raise ConsentNeeded("\n".join([*describe_losses(plan), advice]))


def _after_a_command(workspace: Workspace, plan: Plan, applied: Applied) -> Applied:
    """What may take long, and so is done without the lock."""
    if plan.declaration and plan.grid is not None:
        remember_store(workspace.settings, workspace.store.root)
    statuses = applied.statuses
    if plan.request.action in CANCELS:
        stopped = {s.xp: s for s in await_gone(workspace, plan.cancel, CANCEL_PATIENCE_S)}
        statuses = [stopped.get(status.xp, status) for status in statuses]
        applied = applied._replace(cancelled=list(stopped.values()))
    has_a_table = bool(plan.declaration)
    applied = applied._replace(statuses=with_needs(workspace, statuses, checks_data=has_a_table))
    if workspace.is_locked:  # By the caller, for whom an unattended pass would wait for ever.
        return applied
    # A job that is cancelled in the queue starts no pass itself.
    wake(workspace.store, [status.xp.sig for status in (*plan.cancel, *plan.drop)])
    _carry_on_other_grids(workspace, plan)
    # The explorer's next run and `on_finish` need a process of their own.
    if applied.agenda and (must_explore(applied.agenda) or not has_work(applied.agenda)):
        wake_grid(workspace.store, plan.grid or NO_GRID)
        return applied._replace(has_moved_on=True)
    return applied


def _carry_on_other_grids(workspace: Workspace, plan: Plan) -> None:
    """Those that the XPs had blocked which now run again."""
    store = workspace.store
    again = {launch.sig for launch in plan.launch if launch.status.is_done}
    for grid in store.agenda_names() if again else ():
        agenda = store.agenda(grid).read_if_whole()
        if grid == (plan.grid or NO_GRID) or not (agenda and agenda.is_blocked_by(again)):
            continue
        is_wanted = grid == NO_GRID or store.grid(grid).path.exists()
        if is_wanted and may_run_here(agenda) and not agenda.is_cancelled:
            run_pass(workspace, Selection(grid), Request(Action.CARRY_ON))
            workspace.say(f"Grid {grid} was blocked by what now runs again, and goes on too.")
            wake_grid(store, grid, "--whole")
