"""Run one unattended pass: submit what has come due since the grid's latest launch.

Jobs do this themselves. It is for sites whose nodes may not call sbatch, as a line of scrontab.
It only adds, with the launch's code and settings, and starts nothing for a cancelled grid.
"""

from ...errors import UsageError
from ...experiment.attempt.waking import REFUSED, may_run_here, wake_grid
from ...shepherd.lookup import stored_grid, stored_name
from ...shepherd.passes import run_pass
from ...shepherd.request import Action, Request, Selection
from ...status.outlook import outlook_of
from ...status.refresh import refresh_to_show
from ...status.status import Status
from ...store.log_tails import last_line
from ...tables.outlook import later_rows
from ...tables.row import Row
from ...tables.table import counts, summary
from ..console import Console
from ..flags.parser import Flags, Parser
from ..stored import open_store


def add_arguments(parser: Parser) -> None:
    parser.add_argument("grid")


def run(flags: Flags, console: Console) -> int:
    say = console.view.say
    workspace = open_store(console.settings, say)
    store = workspace.store
    name = stored_name(store, flags.grid)
    stored_grid(store, name)
    folder = store.agenda(name)
    agenda = folder.read()
    if agenda and agenda.origin.launch.token:
        launch = agenda.origin.launch
        if not may_run_here(agenda):
            raise UsageError(
                f"Grid {name} was launched by {launch.user} on {launch.host}, and only that user "
                "can advance it, for a local queue only there. To take it over, launch it."
            )
        run_pass(workspace, Selection(name), Request(Action.REOPEN))
    if wake_grid(store, name, "--whole") not in (0, REFUSED):
        raise UsageError(f"Advancing failed: {last_line(folder.log_file)} (see {folder.log_file})")
    outlook = outlook_of(store, name)
    for text in outlook.problems:
        say(text)
    if agenda and agenda.is_cancelled:
        say("The grid was cancelled, so nothing was started. To go on, launch it with --retry.")
    statuses, _ = refresh_to_show(workspace, stored_grid(store, name))
    xps: list[Status | Row] = [*statuses, *later_rows(outlook, 0)]
    say(f"{name}: {summary(xps)}")
    console.report(grid=name, states=counts(xps), problems=outlook.problems)
    return int(bool(outlook.problems))
