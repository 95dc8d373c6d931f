"""Show every grid, or one grid's table. Reads the store alone, so broken code is no obstacle."""

import argparse

from ..api import parse_states
from ..monitor.rows import Board
from ..monitor.text import one_line
from ..monitor.views import JsonView, strict_json, terminal_view
from ..shepherd.fold import Fold
from .console import say
from .flags import Parser
from .stored import grid_sheeps, open_fold


def run(parser: Parser, argv: list[str], shared: argparse.Namespace) -> int:
    parser.add_argument("grid", nargs="?", help="the grid; without one, a line for each")
    parser.add_argument("patterns", nargs="*", help="show only the XPs that match")
    parser.add_argument("--state", action="append", help="show only the XPs in this state")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    flags = parser.read(argv, shared)
    fold, states = open_fold(flags), parse_states(flags.state)
    if flags.grid is None:
        return _overview(fold, flags.json)
    sheeps = grid_sheeps(fold, flags.grid, flags.patterns)
    warning = fold.observe_to_show(sheeps.values())
    board = Board(flags.grid, {i: s for i, s in sheeps.items() if not states or s._state in states})
    board.warning = warning
    board.update()
    if not board.rows and not flags.json:
        say("No XP matches.")
    view = JsonView() if flags.json else terminal_view()
    view.finish(board)
    if isinstance(view, JsonView):
        print(strict_json(view.data))
    return 0


def _overview(fold: Fold, as_json: bool) -> int:
    grids = {name: grid_sheeps(fold, name) for name in fold.store.grid_names()}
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
