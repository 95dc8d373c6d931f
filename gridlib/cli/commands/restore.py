"""Undo a clear, or an --on-drift=rerun: put back the folders that it set aside.

An XP that has started afresh meanwhile is cancelled, and its folder goes to the trash in turn.
"""

from ...shepherd.maintenance.restore import restore
from ...store.trash import list_set_aside
from ...text import count, some
from ..console import Console, say
from ..flags.parser import Flags, Parser
from ..stored import open_store


def add_arguments(parser: Parser) -> None:
    help = "signatures, their starts, or a time from --list; without any, the last clear"
    parser.add_argument("names", nargs="*", help=help)
    parser.add_argument("--list", action="store_true", help="only list what can be restored")


def run(flags: Flags, console: Console) -> None:
    workspace = open_store(console.settings)
    if flags.list:
        entries = list_set_aside(workspace.store.trash, workspace.store.drifted)
        say("\n".join(f"{e.stamp}  {e.sig}  {e.path}" for e in entries) or "The trash is empty.")
        console.report(trash=[entry._asdict() for entry in entries])
    else:
        sigs = restore(workspace, flags.names)
        say(f"Restored {count(len(sigs))}: {some(sigs, 50)}")
        console.report(restored=sigs)
