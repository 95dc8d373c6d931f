"""Save grids as one HTML file that opens offline: a table, curves and parallel coordinates.

It reads the store alone.
"""

import argparse
import os

from ...api import stored_results
from ...progress import drawn_by
from ...shepherd.lookup import stored_grids
from ...tables.options import options_in
from ...text import size_text
from ..console import Console, say
from ..flags.parser import Parser
from ..flags.showing import add_old_code_flag, add_table_flags, patterns_of
from ..stored import grids_and_patterns, open_store


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("words", nargs="+", metavar="GRID", help="one or more grids, then patterns")
    add("-o", "--output", default="report.html", help="the file (default: report.html)")
    add_old_code_flag(parser)
    add_table_flags(parser, is_for_text=False)


def run(flags: argparse.Namespace, console: Console) -> int:
    with drawn_by(console.view.progress):
        store = (workspace := open_store(console.settings)).store
        names, words = grids_and_patterns(store, flags.words)
        patterns, parts = patterns_of(flags, words), []
        for name, xps in stored_grids(store, names, patterns).items():
            parts.append(stored_results(workspace, name, xps, options_in(flags), not patterns))
        sum(parts[1:], parts[0]).report(flags.output)
    say(f"Saved {flags.output} ({size_text(os.path.getsize(flags.output))})")
    return 0
