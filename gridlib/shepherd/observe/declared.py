"""Which folders of the store a Declaration's XPs are, and which of them a request is about."""

import contextlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ...errors import UsageError
from ...experiment.identity import Registry
from ...explore.declaration import Declaration
from ...progress import tracked
from ...status.status import Status, stored
from ...store.agenda import Agenda
from ...store.overlap import each
from ...tables.selection import select_xps
from ..request import CANCELS, Action
from .drift import settle_drift
from .observation import Observation


def settled(declaration: Declaration, registry: Registry) -> list[Status]:
    """Every declared XP, with the signature that it has in this store. None is observed yet."""
    xps = [declared.xp for declared in declaration.xps.values()]
    each(registry.read_ahead, xps, "Reading")
    for xp in tracked(xps, "Planning"):
        registry.settle(xp)
    return [Status(xp, row) for row, xp in enumerate(xps)]


def with_declared_xps(seen: Observation, declaration: Declaration) -> Observation:
    """Those that are chosen, needed or no longer declared. None is observed yet."""
    registry = Registry(declaration.store)
    statuses = settled(declaration, registry)
    xps = [status.xp for status in statuses]
    registry.look_among(xps, seen.links)
    if seen.request.action is Action.ADD and seen.request.only is None:
        seen = _within_scope(seen, declaration)
    request = seen.request
    if request.only is None:
        table = dict(enumerate(xps))
        careful = request.undoes_work
        rows = select_xps(table, request.patterns, declaration.explorer, is_careful=careful)
        chosen = [statuses[row] for row in rows]
    else:
        chosen = [status for status in statuses if status.xp.sig in request.only]
    outdated = settle_drift(xps, {status.xp for status in chosen}, seen, registry)
    seen = seen._replace(
        chosen=chosen,
        undeclared=_undeclared(seen, declaration),
        aliases=registry.new_aliases,
        outdated=outdated,
        migrated=registry.migrated,
        misrun=registry.misrun,
    )
    return seen._replace(needs=_needs(seen, declaration, statuses))


def with_dependents(seen: Observation, declaration: Declaration) -> Observation:
    """A clear also takes the grid's XPs that depend on what it has matched."""
    declared = {item.xp.sig: item.needs for item in declaration.xps.values()}
    rest = {s.xp.sig: s for s in (*seen.undeclared, *seen.needs) if s.xp.sig in seen.links}
    users = defaultdict(list)
    for sig, status in rest.items():
        recorded = status.facts.record.needs if status.facts.record else ()
        for need in {*declared.get(sig, ()), *recorded}:
            users[need].append(sig)
    taken = {sig for sig in seen.request.only or () if sig in rest}
    left = [*taken, *(status.xp.sig for status in seen.chosen)]
    while left:
        sigs = users.pop(left.pop(), [])
        taken.update(sigs)
        left += sigs
    again = [rest[sig] for sig in taken if sig in declared]
    return seen._replace(
        chosen=sorted([*seen.chosen, *again], key=lambda status: status.row),
        undeclared=[status for status in seen.undeclared if status.xp.sig not in taken],
        to_clear=[rest[sig] for sig in sorted(taken) if sig not in declared],
    )


def _within_scope(seen: Observation, declaration: Declaration) -> Observation:
    """An unattended pass chooses what its launch would have, had that been declared then."""
    xps = [declared.xp for declared in declaration.xps.values()]
    agenda = seen.agenda or Agenda()
    to_retry = {xp.sig for xp in xps}.intersection(agenda.scope.to_retry)
    sigs = set(to_retry)
    for patterns in agenda.scope.patterns:
        with contextlib.suppress(UsageError):  # The XPs that had its key may not be declared.
            rows = select_xps(dict(enumerate(xps)), patterns, declaration.explorer)
            sigs.update(xps[row].sig for row in rows)
    sigs.difference_update(agenda.scope.left_out)
    for sig in to_retry.copy():
        record = declaration.store.xp(sig).record_if_readable()
        # Tokens sort by age. A later one is of a pass that retried it, and was then killed.
        if record and (record.token or "") >= agenda.origin.launch.token:
            to_retry.remove(sig)
    request = replace(seen.request, only=frozenset(sigs), to_retry=frozenset(to_retry & sigs))
    new = [xp for xp in xps if not (xp.sig in sigs or xp.files.path.exists())]
    return seen._replace(request=request, out_of_scope=len(new))


def _undeclared(seen: Observation, declaration: Declaration) -> list[Status]:
    if seen.request.is_narrowed or seen.request.action is Action.ADD:
        return []
    sigs = seen.links.difference(declared.xp.sig for declared in declaration.xps.values())
    if not declaration.outlook.is_whole and seen.request.action not in CANCELS:
        # What was declared after a `best` may come back once that is chosen.
        certain = seen.agenda.outlook.certain if seen.agenda else 0
        sigs = sigs.intersection(seen.order.sigs[:certain])
    return [stored(declaration.store, sig) for sig in sorted(sigs)]


def _needs(seen: Observation, declaration: Declaration, declared: Sequence[Status]) -> list[Status]:
    """For a clear in a grid with stages, all the rest too: any of it may depend on what goes."""
    wanted = {sig for status in seen.chosen for sig in declaration.xps[status.xp.digest].needs}
    has_stages = declaration.outlook.choices or any(xp.needs for xp in declaration.xps.values())
    if has_stages and seen.request.action is Action.CLEAR:
        wanted |= seen.links
    wanted.difference_update(status.xp.sig for status in (*seen.chosen, *seen.undeclared))
    by_sig = {status.xp.sig: status for status in declared if status.xp.sig in wanted}
    return [by_sig.get(sig) or stored(declaration.store, sig) for sig in sorted(wanted)]
