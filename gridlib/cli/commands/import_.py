"""Read the text of an export on standard input, and create its XPs, so that `run -f` finds them."""

import sys

from ...errors import UsageError
from ...mains.foreground import init_xp
from ...store.caches.locator import remember_store
from ...store.exchange import MAX_BYTES, unpack
from ..console import Console, say
from ..flags.parser import Flags, Parser
from ..project import Project, choose_xp, open_main


def add_arguments(parser: Parser) -> None:
    """It has none of its own."""


def check(flags: Flags) -> None:
    """It reads the text here, since the command may then run on a cluster."""
    if sys.stdin.isatty():
        print("Paste the text, then press Enter and Ctrl-D.", file=sys.stderr)
    flags.text = sys.stdin.buffer.read(MAX_BYTES).decode(errors="replace")


def run(flags: Flags, console: Console) -> None:
    settings = console.settings
    exported = unpack(flags.text.encode())
    program, workspace = open_main(settings, [])
    project = Project(settings)
    xps = []
    for one in exported:
        its_own = project.program_of(one, workspace.store) if one.module else program
        with its_own.exploring(None):
            xps.append(choose_xp(its_own, None, one.words))
    sigs = {xp.sig for xp in xps}
    for sig in (sig for xp in xps for sig in xp.inputs if sig not in sigs):
        if not workspace.store.xp(sig).exists():
            raise UsageError(
                f"An XP needs {sig}, and no XP of the text has that signature here. Use the "
                "commit from which it was exported, since a default may have changed."
            )
    for xp in xps:
        init_xp(xp)
        say(f"Imported {xp.sig}  {xp.name}")
    console.report(imported=[{"sig": xp.sig, "name": xp.name} for xp in xps])
    remember_store(settings, workspace.store.root)
