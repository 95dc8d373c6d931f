"""The Results of the grids and patterns on a command line, and showing a table once."""

from ..errors import UsageError
from ..tables.arrange.arrange import arrange
from ..tables.options import TableOptions, options_in
from ..tables.table import Table
from ..views.results import Results
from ..views.stored_grids import load_grids
from ..views.view import View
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


def show_table(table: Table, view: View) -> None:
    if not table.all_rows:
        view.say(" ".join(["No XP matches.", *table.notes]))
    if table.options != TableOptions():
        arrange(table, strict=True)  # It refuses an option that names nothing.
    view.finish(table)
    print(view.text, end="")
