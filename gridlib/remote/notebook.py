"""`run_grid` on a cluster. The main and the explorer travel by name where they can, or by value."""

import base64
import os
import pkgutil
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ..errors import RemoteError
from ..experiment.resources import SlurmConfig, options_of
from ..explore import shipping
from ..explore.explorer import as_explorer
from ..explore.launcher import Launcher
from ..mains.program import Program
from ..settings import JOB_PRELOADS, Settings, load_settings
from ..shepherd.apply.bundle import project_paths
from ..shepherd.declare.declare import declare
from ..shepherd.passes import raise_refusals
from ..shepherd.request import Request, SubmitRules
from ..store.migrations.pickles import unpickled
from ..tables.options import options_in
from ..views.view import View
from ..watch.gridrun import GridRun, ask_on_input, run_declared
from ..watch.options import RunGridArgs, merge_options, relaunching_flags
from .cluster.server import Session
from .laptop.client import Client
from .results import RemoteTableBuilder, beyond_the_row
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
    client = Client(settings, view)
    client.describe_code()
    ask = args.confirm if callable(args.confirm) else ask_on_input
    client.answers["ask"] = lambda message: bool(ask(message["text"]))
    paths = [Path(path) for path in project_paths()]
    options = vars(request.rules) | vars(args) | {"confirm": bool(args.confirm)}
    call = {
        "call": "run_grid",
        "name": name,
        "objects": _packed(program.main, explorer),
        "preloads": sorted(JOB_PRELOADS),
        "paths": [os.path.relpath(p, client.top) for p in paths if p.is_relative_to(client.top)],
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
    main, explorer = _unpacked(call["objects"])
    request, args = merge_options(SubmitRules(), RunGridArgs(), call["options"])
    args.confirm = args.confirm and session.ask
    settings = load_settings(backend=args.backend, workers=args.workers, code=args.code)
    declaration = declare(Program(main), explorer, call["name"], call["slurm"], settings)
    ran = run_declared(declaration, request, args, session, call.get("resume"))
    raise_refusals(ran.refusals)
    session.send_table(ran.grid.table(options_in(args)), "keep")
    return list(map(beyond_the_row, ran.grid.statuses))


def _packed(*objects: object) -> Message:
    data, has_bytecode = shipping.packed(*objects, to="the cluster")
    return {"pickle": base64.b64encode(data).decode(), "python": _PYTHON if has_bytecode else None}


def _unpacked(packed: Message) -> Any:
    if packed["python"] not in (None, _PYTHON):
        raise RemoteError(
            f"What is defined in a notebook needs the same Python on both sides, which is "
            f"{packed['python']} here and {_PYTHON} on the cluster. Move the main and the "
            "explorer to modules of the project, and import them."
        )
    return unpickled(base64.b64decode(packed["pickle"]))
