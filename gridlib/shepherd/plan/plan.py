"""Step 3: from what should be and what is, to what must change."""

from collections.abc import Sequence
from dataclasses import replace

from ...explore.declaration import Declaration
from ...status.status import Status
from ...store.batches import Batch
from ..observe.observation import Observation
from ..request import CANCELS, Action
from .cancels import with_cancels
from .changes import Plan
from .consent import losses_in
from .handover import handover_of_a_launch, plan_finish, plan_reopening
from .launches import with_launches
from .links import with_links
from .releases import with_releases


def make_plan(seen: Observation) -> Plan:
    action = seen.request.action
    plan = Plan(seen.source, seen.request, seen.chosen, seen.holders)
    if action is Action.ADVANCE:
        return with_releases(plan, seen)
    if action is Action.FINISH:
        return plan._replace(handover=plan_finish(seen.waiting))
    if action is Action.REOPEN:
        return plan._replace(handover=plan_reopening(seen.waiting))
    workers = seen.workers if seen.request.launches else None
    manifests = _amended_manifests(seen.chosen, workers)
    plan = plan._replace(migrated=list(seen.migrated.values()), manifests=manifests)
    if action is Action.INIT:
        return _with_folders(plan, seen)
    if action is Action.SET_ASIDE:
        return plan._replace(trash=seen.chosen, cancel=_cancellable(seen.chosen))
    unheld = [status for status in seen.undeclared if status.xp.sig not in seen.holders]
    plan = plan._replace(drop=_cancellable(unheld))
    if action in CANCELS:
        plan = with_cancels(plan, seen)
    else:
        plan = with_links(with_launches(plan, seen), seen)
        plan = plan._replace(handover=handover_of_a_launch(plan, seen))
    if isinstance(seen.source, Declaration):  # Other commands name the very XPs that they are for.
        plan = plan._replace(losses=losses_in(plan, seen, seen.source))
    return plan


def _cancellable(statuses: Sequence[Status]) -> list[Status]:
    return [status for status in statuses if status.is_cancellable]


def _with_folders(plan: Plan, seen: Observation) -> Plan:
    new = [status for status in seen.chosen if not status.facts.stamp]
    return plan._replace(
        aliases=seen.aliases,
        records=[(status, seen.records[status.xp.sig]) for status in new],
        share=[status.xp for status in seen.chosen],
    )


def _amended_manifests(statuses: Sequence[Status], workers: int | None) -> list[Batch]:
    amended: dict[str, Batch] = {}
    for status in statuses:
        facts = status.facts
        batch = facts.batch
        if not batch or batch.token in amended:
            continue
        # Its launcher died before it could store the id.
        if not batch.job_id and status.job_id and (status.report or facts.job_attempt):
            batch = replace(batch, job_id=status.job_id.partition("_")[0], refusal="")
        is_queued_here = status.alive and facts.backend and facts.backend.has_workers
        if is_queued_here and workers not in (None, batch.workers):
            batch = replace(batch, workers=workers)
        if batch is not facts.batch:
            amended[batch.token] = batch
    return list(amended.values())
