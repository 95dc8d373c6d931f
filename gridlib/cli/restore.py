"""Undo a clear, or an --on-drift=rerun: put back the folders that it set aside.

An XP that has started afresh meanwhile is cancelled, and its folder goes to the trash in turn.
"""

import argparse

from ..errors import UsageError
from ..shepherd.tidy import restore
from ..shepherd.wording import count
from ..store.trash import SetAside, list_set_aside
from .console import Console, say
from .flags import Parser
from .stored import open_farm


def read(parser: Parser, argv: list[str], shared: argparse.Namespace) -> argparse.Namespace:
    help = "signatures, their starts, or a time from --list; without any, the last clear"
    parser.add_argument("names", nargs="*", help=help)
    parser.add_argument("--list", action="store_true", help="only list what can be restored")
    return parser.read(argv, shared)


def run(flags: argparse.Namespace, console: Console) -> int:
    farm = open_farm(flags)
    entries = list_set_aside(farm.store.trash, farm.store.drifted)
    if flags.list:
        say("\n".join(f"{e.stamp}  {e.sig}  {e.path}" for e in entries) or "The trash is empty.")
        return 0
    if not entries:
        raise UsageError(
            f"The trash of {farm.store.root} is empty, so there is nothing to restore."
        )
    names = flags.names or [entries[-1].stamp]
    chosen = {entry.sig: entry for name in names for entry in _matching(name, entries)}
    displaced = restore(farm, list(chosen.values()))
    say(f"Restored {count(len(chosen))}: {' '.join(chosen)}")
    if displaced:
        say(f"The {count(len(displaced), 'folder')} that had taken their place went to the trash.")
    return 0


def _matching(name: str, entries: list[SetAside]) -> list[SetAside]:
    if of_one_command := [entry for entry in entries if entry.stamp == name]:
        return of_one_command
    latest = {entry.sig: entry for entry in entries if name and entry.sig.startswith(name)}
    if len(latest) != 1:
        raise UsageError(
            f"{name!r} stands for {count(len(latest))} in the trash. See: gridlib restore --list"
        )
    return list(latest.values())
