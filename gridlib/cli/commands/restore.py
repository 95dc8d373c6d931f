"""Undo a clear, or an --on-drift=rerun: put back the folders that it set aside.

An XP that has started afresh meanwhile is cancelled, and its folder goes to the trash in turn.
"""

from typing import Any

from ...shepherd.maintenance.restore import restore
from ...store.trash import list_set_aside
from ...store.xp.annotations import tags_of
from ...store.xp.folder import XPFolder
from ...text import count, one_line, some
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
        found = [entry._asdict() | {"tags": tags_of(XPFolder(entry.path))} for entry in entries]
        say("\n".join(map(_line, found)) or "The trash is empty.")
        console.report(trash=found)
    else:
        sigs = restore(workspace, flags.names)
        say(f"Restored {count(len(sigs))}: {some(sigs, 50)}")
        console.report(restored=sigs)


def _line(entry: dict[str, Any]) -> str:
    tags = one_line(", ".join(entry["tags"]))
    return f"{entry['stamp']}  {entry['sig']}  {entry['path']}  {tags}".rstrip()
