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
from ...tables.arrange.arrange import arrange
from ...tables.assemble.several_grids import joined
from ...tables.options import TableOptions, options_in
from ...tables.outlook import later_rows
from ...tables.row import Row
from ...tables.table import Table, counts, summary
from ...text import as_list, one_line, without_escapes
from ...views.export import strict_json
from ...views.stored_grids import load_grids
from ..console import Console
from ..flags.parser import Flags, Parser
from ..flags.showing import add_format_flags, add_table_flags, check_format, patterns_of
from ..stored import grids_and_patterns, open_store


def add_arguments(parser: Parser) -> None:
    parser.add_argument("grid", nargs="?", help="the grid; without one, a line for each")
    parser.add_argument("patterns", nargs="*", help="more grids; then show only the XPs that match")
    parser.add_argument("--state", action="append", help="show only the XPs in this state")
    parser.add_argument("--all", action="store_true", help="list archived grids too")
    add_table_flags(parser)
    add_format_flags(parser)


def check(flags: Flags) -> None:
    check_format(flags)
    if (flags.format or flags.old_code) and flags.grid is None:
        raise UsageError("--format and --old-code need a grid. Name one.")


def run(flags: Flags, console: Console) -> None:
    view = console.view
    with drawn_by(view.progress):
        workspace = open_store(console.settings, view.say)
        if flags.grid is None:
            text = _overview(workspace, flags.json, flags.all)
        else:
            table = _table(workspace, flags)
            if not table.all_rows:
                view.say("No XP matches.")
            if table.options != TableOptions():
                arrange(table, strict=True)  # It refuses an option that names nothing.
            view.finish(table)
            text = view.text
    print(text, end="")
    spare_objects()


def _table(workspace: Workspace, flags: Flags) -> Table:
    names, words = grids_and_patterns(workspace.store, [flags.grid, *flags.patterns])
    options = options_in(flags)
    states = parse_states(as_list(flags.state))
    grids = load_grids(workspace, names, patterns_of(flags, words), options, states)
    return joined([grid.table(options) for grid in grids])


def _overview(workspace: Workspace, as_json: bool, archived_too: bool) -> str:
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
    if as_json:
        summaries = [{"grid": name, "states": counts(xps)} for name, xps in grids.items()]
        return strict_json({"store": store.root, "grids": summaries}) + "\n"
    width = max(map(len, grids), default=0)
    lines = [f"{one_line(name):{width}}  {summary(xps)}" for name, xps in grids.items()]
    text = "\n".join(filter(None, [*lines, *problems, warning])) or f"No grid in {store.root}."
    return without_escapes(text) + "\n"
