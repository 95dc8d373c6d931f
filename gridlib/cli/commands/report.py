"""Save grids as one HTML file that opens offline: the study's answer, its curves and its table.

It reads the store alone.
"""

import os

from ...progress import drawn_by
from ...text import size_text
from ..console import Console, say
from ..flags.parser import Flags, Parser
from ..flags.showing import add_comparison_flags, add_table_flags, comparison_in
from ..results import stored_results


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("words", nargs="+", metavar="GRID", help="one or more grids, then patterns")
    add("-o", "--output", default="report.html", help="the file (default: report.html)")
    add_comparison_flags(parser, is_required=False)
    add_table_flags(parser, is_for_a_report=True)


def run(flags: Flags, console: Console) -> None:
    with drawn_by(console.view.progress):
        results = stored_results(flags, console, with_later_stages=bool(flags.metric or flags.rows))
        results.report(flags.output, metrics=flags.metric or (), **comparison_in(flags))
    say(f"Saved {flags.output} ({size_text(os.path.getsize(flags.output))})")
    console.report(file=os.path.abspath(flags.output))
