"""Step 2: read all that the plan depends on, from the store and the backends."""

import itertools
import os
from collections.abc import Sequence

from ...experiment.input_paths import first_missing
from ...experiment.state import State
from ...explore.declaration import Declaration
from ...status.guard import Guard, present_guard
from ...status.refresh import refresh_to_act
from ...status.status import Status, stored
from ...status.workspace import Workspace
from ...store.xp.record import XPRecord
from ..races.standings import read_standings
from ..request import CANCELS, NO_GRID, Action, Request, Selection
from .declared import with_declared_xps, with_dependents
from .drift import updated_record
from .due import observe_what_is_due
from .observation import Observation, Waiting
from .users import others_in


def observe(workspace: Workspace, source: Declaration | Selection, request: Request) -> Observation:
    settings = workspace.settings
    has_on_finish = bool(settings.on_finish) and source.grid is not None
    seen = Observation(source, request, workers=settings.workers, has_on_finish=has_on_finish)
    if isinstance(source, Selection) and request.action is Action.ADVANCE:
        return observe_what_is_due(workspace, seen, source)
    seen = _with_grid(workspace, seen)
    if isinstance(source, Declaration):
        seen = with_declared_xps(seen, source)
    else:
        seen = seen._replace(chosen=source.statuses)
    seen = _with_statuses(workspace, seen)
    if isinstance(source, Declaration) and request.action is Action.CLEAR:
        seen = with_dependents(seen, source)
    if isinstance(source, Declaration) and request.action not in CANCELS:
        seen = seen._replace(records=_present_records(seen))
    if request.launches:
        seen = _with_what_launching_needs(workspace, seen)
    return _with_stakes(workspace, seen)


def _with_grid(workspace: Workspace, seen: Observation) -> Observation:
    """Its links, its agenda and its guard."""
    grid = seen.source.grid
    action = seen.request.action
    if grid is not None and (isinstance(seen.source, Declaration) or action in CANCELS):
        folder = workspace.store.grid(grid)
        seen = seen._replace(links=frozenset(folder.links()), order=folder.read())
    agendas = workspace.store.agenda(grid or NO_GRID)
    agenda = agendas.read_if_whole()
    is_open = agendas.is_open()
    guard = Guard()
    is_mine = agenda and agenda.origin.launch.uid == os.getuid()  # Another's runs no pass for us.
    may_stop = is_open and action in CANCELS and not seen.request.is_narrowed
    if agenda and is_mine and (seen.request.launches or may_stop):
        guard = present_guard(workspace, agenda.guard)
    return seen._replace(waiting=Waiting(agenda, is_open, guard))


def _with_statuses(workspace: Workspace, seen: Observation) -> Observation:
    """All in one query."""
    last = [*seen.chosen, *seen.undeclared, *seen.needs]
    thorough = seen.request.rules.retry or not _only_adds(seen)
    fresh = (_as_migrated(status, seen) for status in refresh_to_act(workspace, last, thorough))
    matched = list(itertools.islice(fresh, len(seen.chosen)))
    undeclared = list(itertools.islice(fresh, len(seen.undeclared)))
    states = seen.request.states
    return seen._replace(
        chosen=[status for status in matched if status.is_in(states)],
        undeclared=undeclared,
        needs=[*fresh, *(status for status in matched if not status.is_in(states))],
    )


def _as_migrated(status: Status, seen: Observation) -> Status:
    record = seen.migrated.get(status.xp.sig)
    return status._replace(facts=status.facts._replace(record=record)) if record else status


def _present_records(seen: Observation) -> dict[str, XPRecord]:
    """A new XP gets its record with its batch, unless only its folder is asked for."""
    records = {}
    for status in seen.chosen:
        xp = status.xp
        if status.facts.record:
            records[xp.sig] = updated_record(xp, status.facts.record)
        elif status.state is not State.NEW or seen.request.action is Action.INIT:
            records[xp.sig] = xp.new_record(ran_in_dora=bool(status.facts.dora))
    return records


def _with_what_launching_needs(workspace: Workspace, seen: Observation) -> Observation:
    xps_folder = workspace.store.xps
    lacking = [s.xp.sig for s in seen.chosen if first_missing(xps_folder, _input_paths(s))]
    leaving = {status.xp.sig for status in (*seen.undeclared, *seen.to_clear)}
    standings = read_standings(
        workspace, seen.source, seen.request, seen.chosen, leaving, seen.outdated
    )
    waiting = seen.waiting._replace(stranded=_stranded(workspace, seen))
    return seen._replace(lack_a_file=frozenset(lacking), standings=standings, waiting=waiting)


def _input_paths(status: Status) -> Sequence[str]:
    if status.xp.owner:
        return status.xp.input_paths
    return status.facts.record.input_paths if status.facts.record else ()


def _stranded(workspace: Workspace, seen: Observation) -> list[Status]:
    """A scheduler's own cancel cannot reach XPs that have no job."""
    agenda = seen.waiting.agenda
    is_cancelled = agenda and (agenda.is_cancelled or seen.waiting.guard.was_cancelled)
    if not (agenda and is_cancelled) or seen.request.action is Action.ADD:
        return []
    sigs = agenda.xps.held.keys() - {status.xp.sig for status in seen.chosen}
    sigs -= workspace.store.holders(sigs, seen.source.grid or NO_GRID).keys()
    statuses = refresh_to_act(workspace, [stored(workspace.store, sig) for sig in sigs])
    return [status for status in statuses if status.is_unsubmitted]


def _with_stakes(workspace: Workspace, seen: Observation) -> Observation:
    """Which other users and grids have the XPs that the pass might stop, drop or repeat."""
    leaving = [*seen.undeclared, *seen.to_clear]
    staying = [*seen.chosen, *(seen.standings.statuses.values() if seen.standings else ())]
    if not seen.request.undoes_work:
        staying = [status for status in staying if not status.is_done]
    others = others_in(workspace.store, seen.source.grid, [*staying, *leaving], seen.waiting)
    touched = leaving if _only_adds(seen) else [*seen.chosen, *leaving]
    holders = workspace.store.holders((status.xp.sig for status in touched), seen.source.grid)
    return seen._replace(of_others=others, holders=holders)


def _only_adds(seen: Observation) -> bool:
    return seen.request.action in (Action.LAUNCH, Action.ADD, Action.INIT) and not seen.outdated
