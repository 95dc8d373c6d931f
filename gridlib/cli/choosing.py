"""Naming one XP on a command line: by its arguments, from a signature, or both."""

import argparse
import sys

from ..experiment.xp import XP
from ..mains.base import Main
from ..settings import Settings
from ..shepherd.farm import Farm
from .console import say
from .flags import Parser
from .project import Project


def read_xp_flags(
    parser: Parser, argv: list[str], shared: argparse.Namespace
) -> argparse.Namespace:
    """The parser's own flags, and the `words` that are the main's: the rest, and all after `--`."""
    parser.add_argument("-f", "--from-sig", metavar="SIG", help="start from this XP's arguments")
    end = argv.index("--") if "--" in argv else len(argv)
    flags, words = parser.accept_underscores().parse_known_args(argv[:end], shared)
    flags.words, flags.separated = words + argv[end + 1 :], end < len(argv)
    return flags


def open_main(settings: Settings, words: list[str]) -> tuple[Main, Farm]:
    # A script may parse its arguments when it is imported, as it can in a job.
    command_line, sys.argv = sys.argv, [*sys.argv[:1], *words]
    main = Project(settings).main()
    sys.argv = command_line
    main._pinned_store = main._store(settings)
    return main, Farm(main._pinned_store, settings, say)


def choose_xp(main: Main, farm: Farm, sig: str | None, words: list[str]) -> XP:
    if sig is None:
        return main.get_xp(words)
    found = farm.find(sig)
    base = main.get_xp_from_sig(found[0] if len(found) == 1 else sig)
    return main.get_xp([*base._words, *words]) if words else base
