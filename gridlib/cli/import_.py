"""Read the text of an export on standard input, and create its XPs, so that `run -f` finds them."""

import argparse
import sys

from ..store.exchange import MAX_BYTES, unpack
from ..store.locator import remember_store
from .choosing import open_main
from .console import Console, say
from .flags import Parser, settings_from


def read(parser: Parser, argv: list[str], shared: argparse.Namespace) -> argparse.Namespace:
    return parser.read(argv, shared)


def run(flags: argparse.Namespace, console: Console) -> int:
    settings = settings_from(flags)
    if console.interactive:
        say("Paste the text, then press Enter and Ctrl-D.")
    argvs = unpack(sys.stdin.buffer.read(MAX_BYTES))
    main, farm = open_main(settings, [])
    with main._exploring(None):
        xps = [main.get_xp(words) for words in argvs]
    for xp in xps:
        say(f"Imported {main.init_xp(xp).sig}  {xp.name}")
    remember_store(settings, farm.store.root)
    return 0
