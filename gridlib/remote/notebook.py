"""`run_grid` on a cluster. The main and the explorer travel by name where they can, or by value."""

import base64
import os
import pkgutil
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ..code.packages import project_paths
from ..errors import RemoteError
from ..experiment.resources import SlurmConfig, options_of
from ..explore import shipping
from ..explore.explorer import as_explorer
from ..explore.launcher import Launcher
from ..mains.program import Program
from ..settings import JOB_PRELOADS, Settings, load_settings
from ..shepherd.declare.declare import declare
from ..shepherd.passes import raise_refusals
from ..shepherd.request import Request, SubmitRules
from ..store.migrations.pickles import unpickled
from ..tables.options import options_in
from ..views.view import View
from ..watch.gridrun import GridRun, ask_on_input, run_declared
from ..watch.options import RunGridArgs, merge_options, relaunching_flags
from .cluster.server import Session
from .laptop.client import prepare_client
from .results import RemoteTableBuilder, beyond_the_row
from .sending import project_top
from .wire import Message, as_data

_PYTHON = "{}.{}".format(*sys.version_info)


def run_grid_there(
    program: Program,
    explorer: Callable[[Launcher], object],
    name: str,
    request: Request,
    slurm: SlurmConfig | Mapping[str, Any] | None,
    args: RunGridArgs,
    settings: Settings,
    view: View,
) -> GridRun:
    if args.dashboard:
        view.check_dashboard(options_in(args))
    ask = args.confirm if callable(args.confirm) else ask_on_input
    client = prepare_client(settings, view, sends_code=True, ask=ask)
    top = project_top(settings)
    pickle, has_bytecode = shipping.packed(program.main, explorer, to="the cluster")
    paths = [Path(path) for path in project_paths()]
    options = vars(request.rules) | vars(args) | {"confirm": bool(args.confirm)}
    call = {
        "call": "run_grid",
        "name": name,
        "pickle": base64.b64encode(pickle).decode(),
        "python": has_bytecode and _PYTHON,
        "preloads": sorted(JOB_PRELOADS),
        "paths": [os.path.relpath(path, top) for path in paths if path.is_relative_to(top)],
        "options": as_data(options),
        "slurm": as_data(options_of(slurm) if isinstance(slurm, SlurmConfig) else slurm),
    }
    described = client.call(call, lambda: not relaunching_flags(options))
    assert client.table
    results = RemoteTableBuilder(client.table, described, program, as_explorer(explorer))
    return GridRun(results.loaded_grid())


def serve_run_grid(session: Session) -> list[Message]:
    call = session.request
    sys.path[:0] = [os.path.normpath(session.top / path) for path in call["paths"]]
    for preload in call["preloads"]:
        pkgutil.resolve_name(preload)()
    if call["python"] and call["python"] != _PYTHON:
        raise RemoteError(
            f"What is defined in a notebook needs the same Python on both sides, which is "
            f"{call['python']} here and {_PYTHON} on the cluster. Move the main and the "
            "explorer to modules of the project, and import them."
        )
    main, explorer = unpickled(base64.b64decode(call["pickle"]))
    request, args = merge_options(SubmitRules(), RunGridArgs(), call["options"])
    args.confirm = args.confirm and session.ask
    settings = load_settings(backend=args.backend, workers=args.workers, code=args.code)
    declaration = declare(Program(main), explorer, call["name"], call["slurm"], settings)
    ran = run_declared(declaration, request, args, session, call.get("resume"))
    raise_refusals(ran.refusals)
    session.send_table(ran.grid.table(options_in(args)), "keep")
    return list(map(beyond_the_row, ran.grid.statuses))
