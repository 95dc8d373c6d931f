"""The user's `on_finish` command, which reads how the grid has ended."""

import json
import subprocess

from ...status.outlook import outlook_of
from ...status.refresh import refresh_to_show
from ...status.workspace import Workspace
from ...tables.outlook import later_rows
from ...tables.table import counts
from ..lookup import stored_grid


def run_on_finish(workspace: Workspace, grid: str, command: str, cwd: str) -> None:
    line = json.dumps(_summary(workspace, grid)) + "\n"
    subprocess.run(command, shell=True, input=line.encode(), cwd=cwd, check=True)


def _summary(workspace: Workspace, grid: str) -> dict[str, object]:
    store = workspace.store
    xps = stored_grid(store, grid) if grid in store.grid_names() else []
    statuses, _ = refresh_to_show(workspace, xps)
    outlook = outlook_of(store, grid)
    return {
        "grid": grid,
        "store": str(store.root),
        "states": counts([*statuses, *later_rows(outlook, 0)]),
        "problems": outlook.problems,
        "xps": [
            {"sig": s.xp.sig, "name": s.xp.name, "state": s.state.value, "note": s.note}
            for s in statuses
        ],
    }
