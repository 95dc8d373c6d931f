"""Keep files of the running XP as they are now: a checkpoint, which other XPs can start from.

It is for a command that gridlib runs. In Python, use get_xp().publish.
"""

from ...errors import UsageError
from ...experiment.xp import get_xp, is_xp
from ..console import Console
from ..flags.parser import Flags, Parser


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="a file or a folder, in the XP's folder")
    add("--step", type=int, required=True, help="how far the training is")
    add("--alone", action="store_true", help="the XP's other ranks do not run this command")


def run(flags: Flags, console: Console) -> None:
    if not is_xp():
        raise UsageError("`gridlib publish` is for the program of a running XP, and this is none.")
    get_xp().publish(*flags.files, step=flags.step, alone=flags.alone)
