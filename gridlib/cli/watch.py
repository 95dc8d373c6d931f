"""Open a grid's dashboard: its table, and the selected XP's log, config, attempts and curve.

It reads the store alone, and launches nothing unless you retry. Leaving it stops no job.
"""

import argparse

from ..monitor.rows import Board
from ..monitor.watch import open_dashboard
from .flags import Parser
from .showing import add_table_flags, table_options
from .stored import grid_sheeps, open_fold, stored_name


def run(parser: Parser, argv: list[str], shared: argparse.Namespace) -> int:
    parser.add_argument("grid")
    parser.add_argument("patterns", nargs="*", help="show only the XPs that match")
    parser.add_argument("-i", "--interval", type=float, metavar="MINUTES", help="between refreshes")
    add_table_flags(parser)
    flags = parser.read(argv, shared)
    fold = open_fold(flags)
    name = stored_name(fold, flags.grid)
    board = Board(name, grid_sheeps(fold, name, flags.patterns), options=table_options(flags))
    open_dashboard(fold, board, flags.interval and flags.interval * 60)
    return 0
