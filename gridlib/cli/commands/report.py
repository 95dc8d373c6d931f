"""Save grids as one HTML file that opens offline: a table, curves and parallel coordinates.

It reads the store alone.
"""

import os

from ...progress import drawn_by
from ...tables.options import options_in
from ...text import size_text
from ...views.results import Results
from ...views.stored_grids import load_grids
from ..console import Console, say
from ..flags.parser import Flags, Parser
from ..flags.showing import add_table_flags, patterns_of
from ..stored import grids_and_patterns, open_store


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("words", nargs="+", metavar="GRID", help="one or more grids, then patterns")
    add("-o", "--output", default="report.html", help="the file (default: report.html)")
    add_table_flags(parser, is_for_a_report=True)


def run(flags: Flags, console: Console) -> None:
    with drawn_by(console.view.progress):
        workspace = open_store(console.settings)
        names, words = grids_and_patterns(workspace.store, flags.words)
        options = options_in(flags)
        grids = load_grids(workspace, names, patterns_of(flags, words), options)
        first, *others = (Results(grid, options) for grid in grids)
        sum(others, first).report(flags.output)
    say(f"Saved {flags.output} ({size_text(os.path.getsize(flags.output))})")
