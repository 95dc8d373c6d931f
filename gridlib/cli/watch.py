"""Open a grid's dashboard: its table, and the selected XP's log, config, attempts and curve.

It reads the store alone, and launches nothing unless you retry. Leaving it stops no job.
"""

import argparse

from ..monitor.desk import StoreDesk
from ..monitor.rows import Board
from ..monitor.watch import interval_in_seconds
from ..progress import drawn_by
from .console import Console
from .flags import Parser
from .showing import add_table_flags, table_options
from .stored import open_farm


def read(parser: Parser, argv: list[str], shared: argparse.Namespace) -> argparse.Namespace:
    parser.add_argument("grid")
    parser.add_argument("patterns", nargs="*", help="show only the XPs that match")
    parser.add_argument("-i", "--interval", type=float, metavar="MINUTES", help="between refreshes")
    add_table_flags(parser)
    return parser.read(argv, shared)


def run(flags: argparse.Namespace, console: Console) -> int:
    view, options = console.view(flags), table_options(flags)
    farm = open_farm(flags, view.say)
    name = farm.stored_name(flags.grid)
    with drawn_by(view.progress):
        board = Board(name, farm.grid_sheeps(name, flags.patterns), options=options)
    view.check_dashboard(options)
    view.open_dashboard(StoreDesk(farm, board, interval_in_seconds(flags.interval)))
    return 0
