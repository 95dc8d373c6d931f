"""Loading grids from the store alone, without the user's code."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ..experiment.core import Experiment
from ..experiment.describing import described
from ..explore.patterns import on_metrics
from ..ranking.objective import Objective, overruled
from ..secrets import known_marks
from ..shepherd.lookup import existing_grid, stored_at, stored_grid, stored_name, stored_objectives
from ..status.ended import FEWEST, EndedCache
from ..status.outlook import present_outlook
from ..status.refresh import refresh_to_show
from ..status.status import Status
from ..status.workspace import Workspace
from ..store.agenda import Choice, Outlook
from ..store.grids import GridFolder
from ..store.layout import Store
from ..store.xp.folder import BEHIND_A_ROW
from ..tables.assemble.builder import GridInfo, TableBuilder, best_shown
from ..tables.assemble.cached_rows import CachedRows
from ..tables.assemble.several_grids import joined
from ..tables.options import TableOptions, asked_directions
from ..tables.row import Row
from ..tables.selection import select_rows, select_xps
from ..tables.table import RowFilter, Table


class LoadedGrid(NamedTuple):
    statuses: Sequence[Status]
    builder: TableBuilder
    info: GridInfo

    def table(self, options: TableOptions) -> Table:
        return self.builder.table(self.statuses, options, self.info)


def load_grids(
    workspace: Workspace,
    names: Sequence[str],
    patterns: Sequence[str],
    options: TableOptions,
    states: Collection[str] = (),
    with_later_stages: bool = False,
) -> list[LoadedGrid]:
    """The patterns see the grids as one table, and a metric as that table shows it."""
    grids = {name: stored_grid(workspace.store, name) for name in names}
    xps = {status.row: status.xp for status in grids[names[0]]}
    if len(names) > 1:
        xps = dict(enumerate({s.xp.sig: s.xp for grid in grids.values() for s in grid}.values()))
    by_metric = on_metrics(described(xps.values()), patterns) if patterns else []
    others = [pattern for pattern in patterns if pattern not in by_metric]
    chosen = {xps[row].sig for row in select_xps(xps, others)}
    if by_metric:
        whole = [_loaded(workspace, *grid).table(options) for grid in grids.items()]
        chosen = select_rows(joined(whole), by_metric, among=chosen)
    if with_later_stages:
        chosen |= _following(chosen, xps.values())
    loaded = []
    for name, statuses in grids.items():
        grid = _loaded(workspace, name, [s for s in statuses if s.xp.sig in chosen], states)
        if patterns:
            grid.info.outlook.rows = []
        if by_metric:
            row_filter = RowFilter(by_metric, options.over, grid.info.row_filter.by_state)
            grid = grid._replace(info=grid.info._replace(row_filter=row_filter))
        loaded.append(grid)
    return loaded


def whole_table(
    workspace: Workspace, name: str, options: TableOptions, states: Collection[str]
) -> Table:
    """That of a grid without patterns. It reads no XP that has ended and not changed since."""
    store = workspace.store
    folder = existing_grid(store, stored_name(store, name))
    rows = folder.rows()
    if len(rows) < FEWEST or options.usage or options.best:
        return _loaded(workspace, name, stored_at(store, rows), states).table(options)
    cache = EndedCache(workspace, list(rows), BEHIND_A_ROW, folder.name, _key_of(folder, options))
    packed = cache.values()
    others = stored_at(store, {sig: row for sig, row in rows.items() if sig not in packed})
    cached = CachedRows(workspace, {rows[sig]: packed[sig] for sig in packed})
    del rows, packed  # With 100,000 XPs, each of these counts.
    if any(status.xp.secrets for status in others):  # Each row must then hide them.
        xps = stored_grid(store, name) if cached.packed else others
        return _loaded(workspace, name, xps, states).table(options)
    grid = _loaded(workspace, name, others, states, cached)
    final = {place: s for place, s in enumerate(grid.statuses) if cache.can_keep(s)}
    if not final:
        del cache  # It will not be saved, so the rows can have its memory.
        return grid.table(options)
    table = grid.table(options)
    new = ((status, grid.builder.packed(place, status)) for place, status in final.items())
    cache.keep((status, row) for status, row in new if row)
    return table


def _key_of(folder: GridFolder, options: TableOptions) -> object:
    """What cached rows depend on, besides their XPs."""
    declared = list(map(Objective.from_stored, folder.read().objectives))
    objectives = overruled(declared, asked_directions(options))
    is_at_its_best = best_shown(options, objectives) is not None
    return Row.__match_args__, known_marks(), objectives if is_at_its_best else None


def _following(chosen: Collection[str], xps: Collection[Experiment]) -> set[str]:
    """The XPs that use the chosen ones, in the stages of which none is chosen."""
    judged = {xp.stage for xp in xps if xp.sig in chosen}
    found = set(chosen)
    for xp in xps:  # An input is declared before what uses it.
        if xp.stage not in judged and found.intersection(xp.inputs):
            found.add(xp.sig)
    return found


def _loaded(
    workspace: Workspace,
    name: str,
    xps: Sequence[Status],
    states: Collection[str] = (),
    cached: CachedRows | None = None,
) -> LoadedGrid:
    statuses, warning = refresh_to_show(workspace, xps)
    grid = stored_name(workspace.store, name)
    outlook = present_outlook(workspace, grid, statuses)
    outlook.rows = [row for row in outlook.rows if not states or row.state in states]
    chosen = [status for status in statuses if status.is_in(states)]
    is_narrowed = len(chosen) < len(statuses)
    if cached and states:
        matching = {index: row for index, row in cached.packed.items() if row[0] in states}
        is_narrowed |= len(matching) < len(cached.packed)
        cached = cached._replace(packed=matching)
    row_filter = RowFilter(by_state=is_narrowed)
    info = stored_info(workspace.store, grid, statuses, outlook)
    info = info._replace(warning=warning, row_filter=row_filter)
    return LoadedGrid(chosen, TableBuilder(name, chosen, cached=cached), info)


def stored_info(store: Store, grid: str, statuses: Sequence[Status], outlook: Outlook) -> GridInfo:
    record = store.grid(grid).read()
    objectives = stored_objectives(record, statuses, outlook)
    overrun = set(record.pulled.get("overrun", ()))
    if record.pulled:
        outlook = _with_the_clusters(outlook, record.pulled)
    raced = [status for status in statuses if status.facts.attempt and status.facts.attempt.race]
    if raced:
        from ..shepherd.races.review import has_overrun  # Other tables need not load all that.

        overrun.update(status.xp.sig for status in raced if has_overrun(status, grid))
    return GridInfo(outlook, objectives, overrun=overrun)


def _with_the_clusters(outlook: Outlook, pulled: Mapping[str, Any]) -> Outlook:
    choices = [Choice(sigs, is_made=True, latest=math.inf) for sigs in pulled["choices"]]
    return replace(
        outlook, superseded=pulled["superseded"], choices=choices, checks=pulled["checks"]
    )
