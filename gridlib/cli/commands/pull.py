"""Bring a grid's records, histories and logs home from a cluster. Only what is new is copied.

Afterwards `status`, `plot` and `load_grid` work without the cluster. An XP that has results of its
own here is left alone. --dir names the local store.
"""

import contextlib
import functools

from ...mains.program import Program
from ...remote.laptop.pulling import pull
from ...settings import Settings
from ...store.layout import Store
from ..console import Console
from ..flags.parser import Flags, Parser
from ..project import Project


def add_arguments(parser: Parser) -> None:
    parser.add_argument("grid")
    parser.add_argument("patterns", nargs="*", help="bring only the XPs that match")
    help = "further files, as in '*.pt'; may be repeated"
    parser.add_argument("--files", action="append", default=[], metavar="GLOB", help=help)


def run(flags: Flags, console: Console) -> None:
    store = functools.partial(_mains_store, console.settings)
    pull(console.settings, console.view, flags.grid, flags.patterns, flags.files, store)


def _mains_store(settings: Settings) -> Store:
    """Where a launch here would look, if the main imports here and its `dir` is no cluster's."""
    with contextlib.suppress(Exception, SystemExit):
        store = Program(Project(settings).main()).store(settings)
        if store.root.is_relative_to(settings.root) or store.root.parent.is_dir():
            return store
    return Store(settings.store_dir())
