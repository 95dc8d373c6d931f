"""Show every grid, or the table of some. Reads the store alone, so broken code is no obstacle."""

import argparse

from ...collector import spare_objects
from ...errors import UsageError
from ...experiment.state import parse_states
from ...progress import drawn_by
from ...shepherd.lookup import stored_grid, stored_grids, stored_name
from ...status.outlook import present_outlook
from ...status.refresh import refresh_to_show
from ...status.status import Status
from ...status.workspace import Workspace
from ...tables.arrange.arrange import arrange
from ...tables.assemble.builder import TableBuilder
from ...tables.assemble.several_grids import joined
from ...tables.options import TableOptions, checked_options, options_in
from ...tables.outlook import later_rows
from ...tables.row import Row
from ...tables.table import Table, counts, summary
from ...text import as_list, one_line, without_escapes
from ...views.export import strict_json
from ..console import Console
from ..flags.parser import Parser
from ..flags.showing import (
    add_format_flags,
    add_old_code_flag,
    add_table_flags,
    check_format,
    patterns_of,
)
from ..stored import grids_and_patterns, open_store


def add_arguments(parser: Parser) -> None:
    parser.add_argument("grid", nargs="?", help="the grid; without one, a line for each")
    parser.add_argument("patterns", nargs="*", help="more grids; then show only the XPs that match")
    parser.add_argument("--state", action="append", help="show only the XPs in this state")
    parser.add_argument("--all", action="store_true", help="list archived grids too")
    add_old_code_flag(parser)
    add_table_flags(parser)
    add_format_flags(parser)
    parser.check = _check


def _check(flags: argparse.Namespace) -> None:
    check_format(flags)
    if (flags.format or flags.old_code) and flags.grid is None:
        raise UsageError("--format and --old-code need a grid. Name one.")


def run(flags: argparse.Namespace, console: Console) -> int:
    view, states = console.view, parse_states(as_list(flags.state))
    with drawn_by(view.progress):
        workspace = open_store(console.settings, view.say)
        if flags.grid is None:
            text = _overview(workspace, flags.json, flags.all)
        else:
            names, patterns = grids_and_patterns(workspace.store, [flags.grid, *flags.patterns])
            grids = stored_grids(workspace.store, names, patterns := patterns_of(flags, patterns))
            is_part, options = bool(patterns), options_in(flags)
            tables = [_table(workspace, *own, is_part, states, options) for own in grids.items()]
            table = joined(tables) if tables[1:] else tables[0]
            if not table.all_rows:
                view.say("No XP matches.")
            if table.options != checked_options({}):
                arrange(table, strict=True)
            view.finish(table)
            text = view.text
    print(text, end="")
    spare_objects()
    return 0


def _table(
    workspace: Workspace,
    name: str,
    xps: list[Status],
    is_part: bool,
    states: frozenset[str],
    options: TableOptions,
) -> Table:
    statuses, warning = refresh_to_show(workspace, xps)
    chosen = [status for status in statuses if status.is_in(states)]
    outlook = present_outlook(workspace, stored_name(workspace.store, name), statuses)
    rows = [] if is_part else outlook.rows
    outlook.rows = [row for row in rows if not states or row.state in states]
    builder = TableBuilder(name, chosen, outlook=lambda: outlook)
    return builder.table(chosen, options, warning)


def _overview(workspace: Workspace, as_json: bool, archived_too: bool) -> str:
    store = workspace.store
    names = [n for n in store.grid_names() if archived_too or not store.grid(n).read().archived]
    last = {name: stored_grid(store, name) for name in names}
    statuses, warning = refresh_to_show(workspace, [s for own in last.values() for s in own])
    rest = iter(statuses)
    now = {name: [next(rest) for _ in own] for name, own in last.items()}
    outlooks = {name: present_outlook(workspace, name, own) for name, own in now.items()}
    grids: dict[str, list[Status | Row]] = {
        name: [*own, *later_rows(outlooks[name], 0)] for name, own in now.items()
    }
    if as_json:
        summaries = [{"grid": name, "states": counts(own)} for name, own in grids.items()]
        return strict_json({"store": store.root, "grids": summaries}) + "\n"
    width = max(map(len, grids), default=0)
    lines = [f"{one_line(name):{width}}  {summary(own)}" for name, own in grids.items()]
    lines += [f"{name}: {one_line(text)}" for name in names for text in outlooks[name].problems]
    text = "\n".join(filter(None, [*lines, warning])) or f"No grid in {store.root}."
    return without_escapes(text) + "\n"
