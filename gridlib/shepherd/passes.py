"""A pass: observe, plan and apply, once. It needs no terminal and no view."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..errors import SchedulerError, StoreError
from ..explore.declaration import Declaration
from ..store.locator import remember_store
from .apply import Applied, apply
from .cancel import await_gone
from .observe import observe
from .plan import Plan, make_plan
from .prepare import prepare
from .request import CANCELS, Request, Selection
from .wording import describe_plan
from .workspace import Workspace

CANCEL_PATIENCE_S = 15


class Preview(NamedTuple):
    plan: Plan
    text: str
    scripts: list[str]


def run_pass(
    workspace: Workspace,
    source: Declaration | Selection,
    request: Request,
    consent: Callable[[Preview], bool] | None = None,
) -> Applied:
    """`consent` is asked first, outside the lock, since a question can stay open for hours."""
    shown = preview(workspace, source, request) if consent else None
    if consent and shown and not consent(shown):
        return Applied(list(shown.plan.chosen), [], was_declined=True)
    with workspace.lock():
        plan = make_plan(observe(workspace, source, request), request, workspace.settings.workers)
        if shown and not plan.actions() <= shown.plan.actions():
            raise StoreError("The XPs changed while you were deciding. Run it again.")
        applied = apply(workspace, plan)
    if isinstance(source, Declaration) and source.grid is not None:
        remember_store(workspace.settings, workspace.store.root)
    if request.action in CANCELS:  # Nothing depends on this wait, so it does not hold the lock.
        stopped = {s.xp: s for s in await_gone(workspace, plan.cancel, CANCEL_PATIENCE_S)}
        return applied._replace(statuses=[stopped.get(s.xp, s) for s in applied.statuses])
    return applied


def preview(workspace: Workspace, source: Declaration | Selection, request: Request) -> Preview:
    """A pass that stops before `apply`."""
    plan = make_plan(observe(workspace, source, request), request, workspace.settings.workers)
    groups, notes, scripts = prepare(workspace, plan)
    text = describe_plan(plan, groups[0].backend.name if groups else None)
    return Preview(plan, "\n".join([text, *notes]), scripts)


def raise_refusals(refusals: Sequence[str]) -> None:
    if refusals:
        raise SchedulerError("\n".join(refusals))
