"""Tag XPs, so that `tag=paper` finds them, and `gc` and `prune` spare them.

gridlib tag paper 97d170e1
gridlib tag paper,final mygrid lr=0.01
gridlib tag                              lists the store's tags
"""

from collections import Counter

from ...errors import UsageError
from ...store.overlap import overlapped
from ...store.xp.annotations import TAG, tags_of
from ...text import as_list, count, one_line
from ..annotating import ALL, add_target_arguments, change_annotations
from ..console import Console
from ..flags.parser import Flags, Parser
from ..stored import open_store

MAX_LENGTH = 100


def add_arguments(parser: Parser) -> None:
    parser.add_argument("tags", nargs="?", help="a tag, or several between commas")
    add_target_arguments(parser)


def check(flags: Flags) -> None:
    tags = as_list(flags.tags)
    if not tags and (flags.tags is not None or flags.remove):
        raise UsageError("The tag is empty. See: gridlib tag --help")
    for tag in () if flags.remove else tags:
        if len(tag) > MAX_LENGTH or "\n" in tag or tag == ALL:
            raise UsageError(
                f"A tag is one line of up to {MAX_LENGTH} characters, and not {ALL}. For a longer "
                "text, use gridlib note."
            )


def run(flags: Flags, console: Console) -> None:
    if flags.tags:
        change_annotations(TAG, as_list(flags.tags), flags, console)
        return
    store = open_store(console.settings).store
    found = overlapped(tags_of, list(map(store.xp, store.sigs())), "Reading")
    numbers = dict(sorted(Counter(tag for tags in found for tag in tags).items()))
    lines = [f"{count(number):>10}  {one_line(tag)}" for tag, number in numbers.items()]
    console.view.say("\n".join(lines) or "No XP has a tag.")
    console.report(tags=numbers)
