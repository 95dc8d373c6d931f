"""Put a note on XPs: gridlib note "Figure 3; the loss spike is a bad shard" 97d170e1

`info`, frames and the report show it, and 'note=*shard*' finds it.
"""

from ...errors import UsageError
from ...store.xp.annotations import NOTE
from ..annotating import add_target_arguments, change_annotations
from ..console import Console
from ..flags.parser import Flags, Parser

MAX_LENGTH = 10_000


def add_arguments(parser: Parser) -> None:
    parser.add_argument("text", help="in quotes")
    add_target_arguments(parser)


def check(flags: Flags) -> None:
    if not 0 < len(flags.text.strip()) <= MAX_LENGTH:
        raise UsageError(f"A note has 1 to {MAX_LENGTH:,} characters.")


def run(flags: Flags, console: Console) -> None:
    change_annotations(NOTE, [flags.text.strip().replace("\r\n", "\n")], flags, console)
