"""Show every grid, or the table of some. Reads the store alone, so broken code is no obstacle."""

import itertools

from ...collector import spare_objects
from ...errors import UsageError
from ...experiment.state import parse_states
from ...progress import drawn_by
from ...shepherd.lookup import stored_grid
from ...status.outlook import present_outlook
from ...status.refresh import refresh_to_show
from ...status.status import Status
from ...status.workspace import Workspace
from ...tables.assemble.several_grids import joined
from ...tables.options import options_in
from ...tables.outlook import later_rows
from ...tables.row import Row
from ...tables.table import Table, counts, stale_among, summary
from ...text import as_list, one_line
from ...views.stored_grids import load_grids
from ..console import Console
from ..flags.parser import Flags, Parser
from ..flags.showing import add_format_flag, add_table_flags, check_format, patterns_of
from ..results import show_table
from ..stored import grids_and_patterns, open_store


def add_arguments(parser: Parser) -> None:
    parser.add_argument("grid", nargs="?", help="the grid; without one, a line for each")
    parser.add_argument("patterns", nargs="*", help="more grids; then show only the XPs that match")
    parser.add_argument("--state", action="append", help="show only the XPs in this state")
    parser.add_argument("--all", action="store_true", help="list archived grids too")
    add_table_flags(parser)
    add_format_flag(parser)


def check(flags: Flags) -> None:
    check_format(flags)
    if (flags.format or flags.old_code or flags.usage) and flags.grid is None:
        raise UsageError("--format, --usage and --old-code need a grid. Name one.")


def run(flags: Flags, console: Console) -> None:
    view = console.view
    with drawn_by(view.progress):
        workspace = open_store(console.settings, view.say)
        if flags.grid is None:
            _show_overview(workspace, console, flags.all)
        else:
            show_table(_table(workspace, flags), view)
    spare_objects()


def _table(workspace: Workspace, flags: Flags) -> Table:
    names, words = grids_and_patterns(workspace.store, [flags.grid, *flags.patterns])
    options = options_in(flags)
    states = parse_states(as_list(flags.state))
    grids = load_grids(workspace, names, patterns_of(flags, words), options, states)
    return joined([grid.table(options) for grid in grids])


def _show_overview(workspace: Workspace, console: Console, archived_too: bool) -> None:
    store = workspace.store
    names = [n for n in store.grid_names() if archived_too or not store.grid(n).read().archived]
    stored = {name: stored_grid(store, name) for name in names}
    statuses, warning = refresh_to_show(workspace, [xp for xps in stored.values() for xp in xps])
    remaining = iter(statuses)
    grids: dict[str, list[Status | Row]] = {}
    problems = []
    for name in names:
        xps = list(itertools.islice(remaining, len(stored[name])))
        outlook = present_outlook(workspace, name, xps)
        grids[name] = [*xps, *later_rows(outlook, 0)]
        problems += [f"{name}: {one_line(problem)}" for problem in outlook.problems]
    summaries = [
        {"grid": name, "states": counts(xps), "stale": stale_among(xps)}
        for name, xps in grids.items()
    ]
    problems += filter(None, [warning])
    console.report(store=store.root, grids=summaries, problems=problems)
    width = max(map(len, grids), default=0)
    lines = [f"{one_line(name):{width}}  {summary(xps)}" for name, xps in grids.items()]
    console.view.say("\n".join([*lines, *problems]) or f"No grid in {store.root}.")
