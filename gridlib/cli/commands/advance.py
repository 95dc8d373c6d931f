"""Run one unattended pass: submit what has come due since the grid's latest launch.

Jobs do this themselves. It is for sites whose nodes may not call sbatch, as a line of scrontab.
It only adds, with the launch's code and settings, and starts nothing for a cancelled grid.
"""

import argparse
import sys

from ...errors import UsageError
from ...experiment.attempt.waking import REFUSED, may_run_here, wake_grid
from ...shepherd.handover import open_agenda
from ...shepherd.lookup import stored_grid, stored_name
from ...status.refresh import refresh_to_show
from ...store.files import last_line
from ...tables.outlook import later_rows, outlook_of
from ...tables.table import summary
from ..console import Console
from ..flags.parser import Parser
from ..stored import open_store


def add_arguments(parser: Parser) -> None:
    parser.add_argument("grid")


def run(flags: argparse.Namespace, console: Console) -> int:
    workspace = open_store(console.settings, say := console.view.say)
    store, name = workspace.store, stored_name(workspace.store, flags.grid)
    stored_grid(store, name)
    with workspace.lock():
        agenda = (folder := store.agenda(name)).read()
        if agenda and agenda.launch and not may_run_here(agenda):
            raise UsageError(
                "Grid {grid} was launched by {user} on {host}, and only that user can advance "
                "it, for a local queue only there. To take it over, launch it.".format(
                    **agenda.launch
                )
            )
        if agenda and agenda.launch and not (agenda.is_cancelled or folder.is_open()):
            agenda.python = sys.executable  # A need may have been mended by other means.
            folder.write(agenda)
            open_agenda(folder, agenda)
    if wake_grid(store, name, "--whole") not in (0, REFUSED):
        raise UsageError(f"Advancing failed: {last_line(folder.log_file)} (see {folder.log_file})")
    outlook = outlook_of(store, name)
    for text in outlook.problems:
        say(text)
    if agenda and agenda.is_cancelled:
        say("The grid was cancelled, so nothing was started. To go on, launch it with --retry.")
    statuses, _ = refresh_to_show(workspace, stored_grid(store, name))
    say(f"{name}: {summary([*statuses, *later_rows(outlook, 0)])}")
    return int(bool(outlook.problems))
