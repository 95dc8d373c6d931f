"""Show every grid, or one grid's table. Reads the store alone, so broken code is no obstacle."""

import argparse

from ..experiment.state import parse_states
from ..experiment.text import one_line, without_escapes
from ..monitor.arranging import arrange
from ..monitor.rows import Board
from ..monitor.table_options import as_list, checked_options
from ..monitor.views import View, strict_json
from ..progress import drawn_by
from ..shepherd.farm import Farm
from .console import Console
from .flags import Parser
from .showing import add_format_flags, add_table_flags, check_format, table_options
from .stored import open_farm


def read(parser: Parser, argv: list[str], shared: argparse.Namespace) -> argparse.Namespace:
    parser.add_argument("grid", nargs="?", help="the grid; without one, a line for each")
    parser.add_argument("patterns", nargs="*", help="show only the XPs that match")
    parser.add_argument("--state", action="append", help="show only the XPs in this state")
    parser.add_argument("--all", action="store_true", help="list archived grids too")
    add_table_flags(parser)
    add_format_flags(parser)
    check_format(flags := parser.read(argv, shared))
    if flags.format and flags.grid is None:
        parser.error("--format needs a grid")
    return flags


def run(flags: argparse.Namespace, console: Console) -> int:
    view, states = console.view(flags), parse_states(as_list(flags.state))
    with drawn_by(view.progress):
        farm = open_farm(flags, view.say)
        if flags.grid is None:
            text = _overview(farm, flags.json, flags.all)
        else:
            sheeps = farm.grid_sheeps(flags.grid, flags.patterns)
            warning = farm.observe_to_show(sheeps.values())
            chosen = {row: s for row, s in sheeps.items() if not states or s._state in states}
            board = Board(flags.grid, chosen, options=table_options(flags))
            board.warning = warning
            _show(board, view)
            text = view.text
    print(text, end="")
    return 0


def _show(board: Board, view: View) -> None:
    board.update()
    if not board.rows:
        view.say("No XP matches.")
    if board.options != checked_options({}):
        arrange(board, strict=True)
    view.finish(board)


def _overview(farm: Farm, as_json: bool, archived_too: bool) -> str:
    names = [
        n for n in farm.store.grid_names() if archived_too or not farm.store.grid(n).is_archived()
    ]
    grids = {name: farm.grid_sheeps(name) for name in names}
    warning = farm.observe_to_show([s for sheeps in grids.values() for s in sheeps.values()])
    boards = [Board(name, sheeps) for name, sheeps in grids.items()]
    if as_json:
        summaries = [
            {"grid": b.name, "states": {state.value: n for state, n in b.counts().items()}}
            for b in boards
        ]
        return strict_json({"store": farm.store.root, "grids": summaries}) + "\n"
    width = max(map(len, grids), default=0)
    lines = [f"{one_line(board.name):{width}}  {board.summary()}" for board in boards]
    text = "\n".join(filter(None, [*lines, warning])) or f"No grid in {farm.store.root}."
    return without_escapes(text) + "\n"
