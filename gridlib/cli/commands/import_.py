"""Read the text of an export on standard input, and create its XPs, so that `run -f` finds them."""

import sys

from ...mains.foreground import init_xp
from ...store.caches.locator import remember_store
from ...store.exchange import MAX_BYTES, unpack
from ..console import Console, say
from ..flags.parser import Flags, Parser
from ..project import choose_xp, open_main


def add_arguments(parser: Parser) -> None:
    """It has none of its own."""


def run(flags: Flags, console: Console) -> None:
    settings = console.settings
    if console.interactive:
        say("Paste the text, then press Enter and Ctrl-D.")
    argvs = unpack(sys.stdin.buffer.read(MAX_BYTES))
    program, workspace = open_main(settings, [])
    with program.exploring(None):
        xps = [choose_xp(program, None, words) for words in argvs]
    for xp in xps:
        init_xp(xp)
        say(f"Imported {xp.sig}  {xp.name}")
    remember_store(settings, workspace.store.root)
