"""Bring a grid's records, histories and logs home from a cluster. Only what is new is copied.

Afterwards `status`, `plot` and `load_grid` work without the cluster. An XP that has results of its
own here is left alone. --dir names the local store.
"""

import argparse

from ..remote.pulling import pull
from .console import Console
from .flags import Parser, settings_from


def read(parser: Parser, argv: list[str], shared: argparse.Namespace) -> argparse.Namespace:
    parser.add_argument("grid")
    parser.add_argument("patterns", nargs="*", help="bring only the XPs that match")
    help = "further files, as in '*.pt'; may be repeated"
    parser.add_argument("--files", action="append", default=[], metavar="GLOB", help=help)
    return parser.read(argv, shared)


def run(flags: argparse.Namespace, console: Console) -> int:
    pull(settings_from(flags), console.view(flags), flags.grid, flags.patterns, flags.files)
    return 0
