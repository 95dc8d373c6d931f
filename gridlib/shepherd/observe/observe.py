"""Step 2: read all that the plan depends on, from the store and the backends."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...experiment.identity import Registry
from ...experiment.input_paths import first_missing
from ...explore.declaration import Declaration
from ...progress import tracked
from ...status.refresh import refresh_to_act
from ...status.status import Status, stored
from ...status.workspace import Workspace
from ...store.grids import GridRecord
from ...store.overlap import each
from ...store.xp.record import XPRecord
from ...tables.selection import select_xps
from ..races.standings import Standings, read_standings
from ..request import CANCELS, LAUNCHES, Action, Request, Selection
from .drift import settle_drift
from .users import Others, others_in


class Observation(NamedTuple):
    source: Declaration | Selection
    chosen: Sequence[Status]
    """The XPs that the request is about, in the order of the table."""
    undeclared: Sequence[Status] = ()
    """Those that the grid holds, and that its explorer no longer declares."""
    to_clear: Sequence[Status] = ()
    """Undeclared ones that a clear takes along."""
    needs: Sequence[Status] = ()
    """The XPs that chosen ones need, and that are not chosen themselves."""
    holders: Mapping[str, Sequence[str]] = {}
    """The other grids that hold an XP, by signature."""
    links: frozenset[str] = frozenset()
    order: GridRecord = GridRecord([])
    aliases: Mapping[str, str] = {}
    """Signatures that are new, and are not the first 8 digits of their digest."""
    outdated: frozenset[str] = frozenset()
    """The folders that ran with other defaults, and that the user has chosen to run afresh."""
    migrated: Mapping[str, XPRecord] = {}
    """To store in the place of earlier releases' records. The statuses have them already."""
    misrun: Sequence[str] = ()
    """The folders that gridlib 0.1 ran with wrong values, which were passed over."""
    lack_a_file: frozenset[str] = frozenset()
    """The chosen XPs that are given a file of another XP's, which is not there."""
    standings: Standings | None = None
    """If the pass launches, and a race is involved."""
    of_others: Others = Others()


def observe(workspace: Workspace, source: Declaration | Selection, request: Request) -> Observation:
    store, action = workspace.store, request.action
    found = Observation(source, ())
    if source.grid is not None and (isinstance(source, Declaration) or action in CANCELS):
        folder = store.grid(source.grid)
        found = found._replace(links=frozenset(folder.links()), order=folder.read())
    if isinstance(source, Selection):
        found = found._replace(chosen=source.statuses)
    else:
        found = _with_signatures(found, source, request)
    only_adds = action in (Action.LAUNCH, Action.ADD, Action.INIT) and not found.outdated
    clears = action is Action.CLEAR
    parts = [found.chosen, found.undeclared, _others(found, every=clears)]
    thorough = request.rules.retry or not only_adds
    refreshed = refresh_to_act(workspace, [s for part in parts for s in part], thorough)
    fresh = (_with_record(status, found.migrated.get(status.xp.sig)) for status in refreshed)
    chosen, undeclared, others = ([next(fresh) for _ in part] for part in parts)
    found = found._replace(
        chosen=[status for status in chosen if status.is_in(request.states)],
        undeclared=undeclared,
        needs=[*others, *(status for status in chosen if not status.is_in(request.states))],
    )
    if clears and isinstance(source, Declaration):
        found = _with_dependents(found, source, request)
    lacking = (s.xp.sig for s in found.chosen if first_missing(store.xps, _input_paths(s)))
    found = found._replace(lack_a_file=frozenset(lacking))
    if action in (*LAUNCHES, Action.ADD):
        leaving = {status.xp.sig for status in (*found.undeclared, *found.to_clear)}
        standings = read_standings(
            workspace, source, request, found.chosen, leaving, found.outdated
        )
        found = found._replace(standings=standings)
    found = found._replace(of_others=others_in(store, source.grid, _at_stake(found, request)))
    touched = undeclared if only_adds else [*found.chosen, *undeclared, *found.to_clear]
    return found._replace(holders=store.holders((s.xp.sig for s in touched), source.grid))


def settled(declaration: Declaration, registry: Registry) -> list[Status]:
    """Every declared XP, with the signature that it has in this store. None is observed yet."""
    xps = [declared.xp for declared in declaration.xps.values()]
    each(registry.read_ahead, xps, "Reading")
    for xp in tracked(xps, "Planning"):
        registry.settle(xp)
    return [Status(xp, row) for row, xp in enumerate(xps)]


def _with_signatures(found: Observation, declaration: Declaration, request: Request) -> Observation:
    statuses = settled(declaration, registry := Registry(declaration.store))
    xps = [status.xp for status in statuses]
    registry.look_among(xps, found.links)
    if request.only is None:
        table, explorer = dict(enumerate(xps)), declaration.explorer
        rows = select_xps(table, request.patterns, explorer, is_careful=request.undoes_work)
        chosen = [statuses[row] for row in rows]
    else:
        chosen = [status for status in statuses if status.xp.sig in request.only]
    outdated = settle_drift(xps, {s.xp.digest for s in chosen}, found.links, registry, request)
    keeps_all = request.patterns or request.states or request.action is Action.ADD
    gone = set() if keeps_all else set(found.links).difference(xp.sig for xp in xps)
    if gone and not declaration.outlook.is_whole and request.action not in CANCELS:
        # What was declared after a `best` may come back once that is chosen.
        before = declaration.store.agenda(str(declaration.grid)).read_if_whole()
        gone.intersection_update(found.order.sigs[: before.certain] if before else ())
    return found._replace(
        chosen=chosen,
        undeclared=[stored(declaration.store, sig) for sig in sorted(gone)],
        aliases=registry.new_aliases,
        outdated=outdated,
        migrated=registry.migrated,
        misrun=registry.misrun,
    )


def _with_record(status: Status, record: XPRecord | None) -> Status:
    return status._replace(facts=status.facts._replace(record=record)) if record else status


def _at_stake(found: Observation, request: Request) -> list[Status]:
    """The XPs that the pass might stop, drop or repeat."""
    racing = found.standings.statuses.values() if found.standings else ()
    staying = [s for s in (*found.chosen, *racing) if request.undoes_work or not s.is_done]
    return [*staying, *found.undeclared, *found.to_clear]


def _input_paths(status: Status) -> Sequence[str]:
    if status.xp.owner:
        return status.xp.input_paths
    return status.facts.record.input_paths if status.facts.record else ()


def _others(found: Observation, every: bool) -> list[Status]:
    """What the chosen XPs need. With `every`, also the rest of a grid that has stages."""
    if not isinstance(source := found.source, Declaration):
        return []
    wanted = {sig for status in found.chosen for sig in source.xps[status.xp.digest].needs}
    if every and (source.outlook.choices or any(own.needs for own in source.xps.values())):
        wanted |= found.links
    if not wanted:
        return []
    wanted.difference_update(status.xp.sig for status in (*found.chosen, *found.undeclared))
    declared = {own.xp.sig: Status(own.xp, row) for row, own in enumerate(source.xps.values())}
    return [declared.get(sig) or stored(source.store, sig) for sig in sorted(wanted)]


def _with_dependents(found: Observation, source: Declaration, request: Request) -> Observation:
    """A clear also takes the grid's XPs that depend on what it has matched."""
    declared = {own.xp.sig: own.needs for own in source.xps.values()}
    rest = {s.xp.sig: s for s in (*found.undeclared, *found.needs) if s.xp.sig in found.links}
    users = defaultdict(list)
    for sig, status in rest.items():
        record = status.facts.record
        for need in {*declared.get(sig, ()), *(record.needs if record else ())}:
            users[need].append(sig)
    taken = {sig: rest[sig] for sig in request.only or () if sig in rest}
    left = [*taken, *(status.xp.sig for status in found.chosen)]
    while left:
        left += (sigs := users.pop(left.pop(), []))
        taken |= {sig: rest[sig] for sig in sigs}
    again = [status for sig, status in taken.items() if sig in declared]
    return found._replace(
        chosen=sorted([*found.chosen, *again], key=lambda status: status.row),
        undeclared=[status for status in found.undeclared if status.xp.sig not in taken],
        to_clear=[taken[sig] for sig in sorted(taken) if sig not in declared],
    )
