"""Show all the XPs that match, in any grid or none, with their grids and dates.

It reads the store alone: gridlib find model=vit 'valid.acc>0.9' tag=paper
"""

from ...collector import spare_objects
from ...experiment.state import parse_states
from ...progress import drawn_by
from ...tables.options import options_in
from ...text import as_list
from ...views.finding import found_table
from ..console import Console
from ..flags.parser import Flags, Parser
from ..flags.showing import add_format_flag, add_table_flags, check_format, patterns_of
from ..results import show_table
from ..stored import open_store


def add_arguments(parser: Parser) -> None:
    parser.add_argument("patterns", nargs="*", help="as for a grid; without any, every XP")
    parser.add_argument("--state", action="append", help="show only the XPs in this state")
    add_table_flags(parser)
    add_format_flag(parser)


def check(flags: Flags) -> None:
    check_format(flags)


def run(flags: Flags, console: Console) -> None:
    view = console.view
    patterns = patterns_of(flags, flags.patterns)
    states = parse_states(as_list(flags.state))
    with drawn_by(view.progress):
        workspace = open_store(console.settings, view.say)
        show_table(found_table(workspace, patterns, options_in(flags), states), view)
    spare_objects()
