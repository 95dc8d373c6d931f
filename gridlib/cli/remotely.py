"""Having a cluster run a command."""

import os
from pathlib import Path

from ..errors import UsageError
from ..explore.files.reading import split_target
from ..explore.patterns import OLD_CODE
from ..remote.laptop.client import prepare_client
from ..remote.sending import project_top
from ..tables.options import options_in
from ..watch.options import relaunching_flags
from .console import Console
from .flags.launching import options_from
from .flags.parser import Flags
from .flags.sweeps import names_a_sweep

_LAUNCHING = ("grid", "launch")
_UNREPEATABLE = ("restore", "gc", "prune", "reproduce")
_OF_PATTERNS = ("patterns", "xps", "xp", "words")
"""The arguments in which the commands take patterns."""


def run_remotely(flags: Flags, console: Console) -> int:
    view = console.view
    if flags.command == "watch" or flags.dashboard:
        view.check_dashboard(options_in(flags))
    if flags.command in _LAUNCHING:
        options_from(flags, console)  # A wrong call is not worth a login.
    client = prepare_client(console.settings, view, _needs_the_code(flags), console.ask)
    if flags.command == "grid":
        _relate_files(flags, project_top(console.settings), client.code.get("files"))
    follows = flags.follow or flags.tail is not None

    def repeatable() -> bool:
        safe = flags.command not in _UNREPEATABLE and not relaunching_flags(vars(flags))
        return safe and (follows or flags.command in _LAUNCHING or not client.has_printed)

    request = {"call": "command", "flags": vars(flags), "interactive": console.interactive}
    try:
        return int(client.call(request, repeatable))
    finally:
        print(view.text, end="")


def _needs_the_code(flags: Flags) -> bool:
    """To launch it, or since the working tree to compare with is this machine's."""
    words = (word for key in _OF_PATTERNS for word in vars(flags).get(key, ()))
    chooses_by_code = flags.old_code or any(OLD_CODE in word for word in words)
    return chooses_by_code or flags.command in (*_LAUNCHING, "diff")


def _relate_files(flags: Flags, top: Path, sent: dict[str, str] | None) -> None:
    """Name files from the working folder, which has its counterpart there."""

    def related(target: str) -> str:
        path, names = split_target(target)
        inner = os.path.relpath(path.absolute().parent.resolve() / path.name, top)
        if path.exists() and sent is not None and inner not in sent:
            raise UsageError(
                f"{path} is ignored, or lies outside {top}, so the cluster would not get it."
            )
        return os.path.relpath(top / inner) + (f":{','.join(names)}" if names else "")

    if names_a_sweep(flags.grid, flags):
        flags.grid, *flags.also = map(related, [flags.grid, *flags.also])
    elif flags.grid.endswith(".py"):
        flags.grid = os.path.relpath(flags.grid)
