"""Which XPs a grid holds after a launch, and in which order."""

from collections import defaultdict
from dataclasses import replace

from ...explore.declaration import Declaration
from ...tables.measure.histories import has_hook
from ..observe.observation import Observation
from .changes import Plan


def with_links(plan: Plan, seen: Observation) -> Plan:
    source = seen.source
    if not isinstance(source, Declaration) or source.grid is None:
        return plan
    plan = plan._replace(
        unlink=[*seen.undeclared, *seen.to_clear],
        link=[status.xp.sig for status in seen.chosen if status.xp.sig not in seen.links],
    )
    sigs = [declared.xp.sig for declared in source.xps.values()]
    order = replace(
        seen.order,
        sigs=sigs,
        archived=seen.order.archived and sigs == seen.order.sigs and not plan.launch,
        has_hook=has_hook(source.explorer),
        objectives=[objective.as_stored() for objective in source.objectives],
        added_by=_added_by(plan, seen),
    )
    return plan if order == seen.order else plan._replace(order=order)


def left_out(plan: Plan, seen: Observation) -> list[str]:
    """What is declared, and is neither chosen nor in the grid."""
    if plan.link is None or not isinstance(seen.source, Declaration):
        return []
    sigs = {declared.xp.sig for declared in seen.source.xps.values()}
    return sorted(sigs.difference(seen.links, plan.link))


def superseded(plan: Plan, seen: Observation, source: Declaration) -> list[str]:
    """What a grid with a `best` goes on holding, although it is no longer declared."""
    if not (source.outlook.needs_explorer and source.outlook.is_whole):
        return []
    declared = {item.xp.sig for item in source.xps.values()}
    return sorted(seen.links.difference(declared, (status.xp.sig for status in plan.unlink)))


def _added_by(plan: Plan, seen: Observation) -> dict[str, list[str]]:
    staying = seen.links.difference(status.xp.sig for status in plan.unlink)
    users = {sig: user for sig, user in seen.order.users_by_sig().items() if sig in staying}
    users |= dict.fromkeys(plan.link or (), seen.of_others.me)
    added_by = defaultdict(list)
    for sig, user in users.items():
        added_by[user].append(sig)
    return dict(added_by)
