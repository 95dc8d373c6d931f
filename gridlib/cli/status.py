"""Show every grid, or one grid's table. Reads the store alone, so broken code is no obstacle."""

import argparse

from ..api import parse_states
from ..monitor.arranging import arrange
from ..monitor.rows import Board
from ..monitor.text import one_line
from ..monitor.views import ExportView, strict_json
from ..shepherd.fold import Fold
from .console import say
from .flags import Parser
from .showing import add_format_flags, add_table_flags, table_options, view_from
from .stored import grid_sheeps, open_fold


def run(parser: Parser, argv: list[str], shared: argparse.Namespace) -> int:
    parser.add_argument("grid", nargs="?", help="the grid; without one, a line for each")
    parser.add_argument("patterns", nargs="*", help="show only the XPs that match")
    parser.add_argument("--state", action="append", help="show only the XPs in this state")
    parser.add_argument("--all", action="store_true", help="list archived grids too")
    add_table_flags(parser)
    add_format_flags(parser)
    flags = parser.read(argv, shared)
    fold, states = open_fold(flags), parse_states(flags.state)
    if flags.grid is None:
        if flags.format:
            parser.error("--format needs a grid")
        return _overview(fold, flags.json, flags.all)
    sheeps = grid_sheeps(fold, flags.grid, flags.patterns)
    warning = fold.observe_to_show(sheeps.values())
    chosen = {row: sheep for row, sheep in sheeps.items() if not states or sheep._state in states}
    board, view = Board(flags.grid, chosen, options=table_options(flags)), view_from(flags)
    board.warning = warning
    board.update()
    if not board.rows:
        view.say("No XP matches.")
    arrange(board, strict=True)
    view.finish(board)
    if isinstance(view, ExportView):
        print(view.text, end="")
    return 0


def _overview(fold: Fold, as_json: bool, archived_too: bool) -> int:
    names = [
        n for n in fold.store.grid_names() if archived_too or not fold.store.grid(n).is_archived()
    ]
    grids = {name: grid_sheeps(fold, name) for name in names}
    warning = fold.observe_to_show([s for sheeps in grids.values() for s in sheeps.values()])
    boards = [Board(name, sheeps) for name, sheeps in grids.items()]
    if as_json:
        summaries = [
            {"grid": b.name, "states": {state.value: n for state, n in b.counts().items()}}
            for b in boards
        ]
        print(strict_json({"store": fold.store.root, "grids": summaries}))
        return 0
    width = max(map(len, grids), default=0)
    lines = [f"{one_line(board.name):{width}}  {board.summary()}" for board in boards]
    say("\n".join(filter(None, [*lines, warning])) or f"No grid in {fold.store.root}.")
    return 0
