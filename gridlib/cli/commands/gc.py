"""List what no grid holds, with its size. Nothing is removed without --delete or --yes.

An XP that only `gridlib run` made is in no grid, and so is listed. Removal is for good.
"""

from ...shepherd.maintenance.garbage import KINDS, Garbage, find_garbage, remove_garbage
from ...text import count, size_text
from ..console import Console, say
from ..flags.parser import Flags, Parser
from ..stored import open_store


def add_arguments(parser: Parser) -> None:
    parser.add_argument("--only", action="append", choices=KINDS, help="may be repeated")
    parser.add_argument("--delete", action="store_true", help="remove it, after a question")
    parser.add_argument("-y", "--yes", action="store_true", help="remove it without a question")


def run(flags: Flags, console: Console) -> int:
    workspace = open_store(console.settings)
    root = workspace.store.root
    kinds = flags.only or KINDS
    garbage, notes = find_garbage(workspace, kinds)
    for item in garbage:
        say(f"{size_text(item.size):>8}  {item.path.relative_to(root)}  {item.detail}".rstrip())
    for note in notes:
        say(note)
    if not garbage:
        say(f"Nothing to remove in {root}.")
    elif not (flags.delete or flags.yes):
        say(f"No grid holds these {_total(garbage)}. To remove them: gridlib gc --delete")
    elif flags.yes or console.ask(f"This removes {_total(garbage)} from {root}, for good."):
        say(f"Removed {_total(remove_garbage(workspace, kinds, None if flags.yes else garbage))}.")
    else:
        return 1
    return 0


def _total(garbage: list[Garbage]) -> str:
    return f"{count(len(garbage), 'folder')} ({size_text(sum(item.size for item in garbage))})"
