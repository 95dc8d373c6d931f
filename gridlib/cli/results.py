"""The Results of the grids and patterns on a command line."""

from ..errors import UsageError
from ..tables.options import options_in
from ..views.results import Results
from ..views.stored_grids import load_grids
from .console import Console
from .flags.parser import Flags
from .flags.showing import patterns_of
from .stored import grids_and_patterns, open_store


def stored_results(flags: Flags, console: Console, with_later_stages: bool = False) -> Results:
    workspace = open_store(console.settings, console.view.say)
    names, words = grids_and_patterns(workspace.store, flags.words)
    options = options_in(flags)
    patterns = patterns_of(flags, words)
    grids = load_grids(workspace, names, patterns, options, with_later_stages=with_later_stages)
    if words and not any(grid.statuses for grid in grids):
        raise UsageError(f"No XP matches the patterns: {' '.join(words)}")
    first, *others = (Results(grid, options) for grid in grids)
    return sum(others, first)
