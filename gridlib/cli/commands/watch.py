"""Open a grid's dashboard: its table, and the selected XP's log, config, attempts and curve.

It reads the store alone, and launches nothing unless you retry. Leaving it stops no job.
"""

import argparse
import functools

from ...progress import drawn_by
from ...shepherd.lookup import stored_grid, stored_name
from ...status.refresh import refresh_to_show
from ...tables.assemble.builder import TableBuilder
from ...tables.options import options_in
from ...watch.follower import Follower
from ...watch.loop import interval_in_seconds, watch
from ..console import Console
from ..flags.parser import Parser
from ..flags.showing import add_old_code_flag, add_table_flags, patterns_of
from ..stored import open_store


def add_arguments(parser: Parser) -> None:
    parser.add_argument("grid")
    parser.add_argument("patterns", nargs="*", help="show only the XPs that match")
    parser.add_argument("-i", "--interval", type=float, metavar="MINUTES", help="between refreshes")
    add_old_code_flag(parser)
    add_table_flags(parser)


def run(flags: argparse.Namespace, console: Console) -> int:
    view, options = console.view, options_in(flags)
    workspace = open_store(console.settings, view.say)
    name = stored_name(workspace.store, flags.grid)
    patterns = patterns_of(flags, flags.patterns)
    view.check_dashboard(options)
    with drawn_by(view.progress):
        statuses, _ = refresh_to_show(workspace, stored_grid(workspace.store, name, patterns))
        order = list(workspace.store.grid(name).rows())
        follower = Follower(
            workspace, name, statuses, interval_in_seconds(flags.interval), order=order
        )
        outlook = functools.partial(follower.outlook, with_rows=not patterns)
        builder = TableBuilder(name, statuses, outlook=outlook)
        builder.table(statuses, options)  # This may need a bar.
        watch(follower, builder, options, view, dashboard=True)
    return 0
