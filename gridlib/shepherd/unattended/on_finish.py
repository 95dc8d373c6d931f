"""Running the user's `on_finish` command, with a summary of the grid."""

import json
import subprocess

from ...status.outlook import outlook_of
from ...status.refresh import refresh_to_show
from ...status.workspace import Workspace
from ...store.agenda import Agenda
from ...tables.outlook import later_rows
from ...tables.table import counts
from ..lookup import stored_grid


def run_on_finish(workspace: Workspace, grid: str, agenda: Agenda) -> None:
    command = workspace.settings.on_finish
    if not command:
        return
    store = workspace.store
    xps = stored_grid(store, grid) if grid in store.grid_names() else []
    statuses, _ = refresh_to_show(workspace, xps)
    outlook = outlook_of(store, grid)
    summary = {
        "grid": grid,
        "store": str(store.root),
        "states": counts([*statuses, *later_rows(outlook, 0)]),
        "problems": outlook.problems,
        "xps": [
            {"sig": s.xp.sig, "name": s.xp.name, "state": s.state.value, "note": s.note}
            for s in statuses
        ],
    }
    line = json.dumps(summary) + "\n"
    subprocess.run(
        command, shell=True, input=line.encode(), cwd=agenda.origin.launch.cwd, check=True
    )
