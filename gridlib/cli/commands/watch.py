"""Open a grid's dashboard: its table, and the selected XP's log, config, attempts and curve.

It reads the store alone, and launches nothing unless you retry. Leaving it stops no job.
"""

from ...progress import drawn_by
from ...shepherd.lookup import stored_name
from ...tables.options import options_in
from ...views.stored_grids import load_grids
from ...watch.follower import Follower
from ...watch.live_table import LiveTable
from ...watch.loop import interval_in_seconds, watch
from ..console import Console
from ..flags.parser import Flags, Parser
from ..flags.showing import add_table_flags, patterns_of
from ..stored import open_store


def add_arguments(parser: Parser) -> None:
    parser.add_argument("grid")
    parser.add_argument("patterns", nargs="*", help="show only the XPs that match")
    parser.add_argument("-i", "--interval", type=float, metavar="MINUTES", help="between refreshes")
    add_table_flags(parser)


def run(flags: Flags, console: Console) -> None:
    view = console.view
    options = options_in(flags)
    workspace = open_store(console.settings, view.say)
    name = stored_name(workspace.store, flags.grid)
    patterns = patterns_of(flags, flags.patterns)
    view.check_dashboard(options)
    with drawn_by(view.progress):
        (grid,) = load_grids(workspace, [name], patterns, options)
        order = list(workspace.store.grid(name).rows())
        interval_s = interval_in_seconds(flags.interval)
        follower = Follower(workspace, name, grid.statuses, interval_s, order=order)
        live = LiveTable(follower, grid.builder, options, grid.info, is_filtered=bool(patterns))
        live.table()  # This may need a bar.
        watch(live, view, dashboard=True)
