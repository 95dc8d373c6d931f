"""`run_grid` on a cluster. The main and the explorer travel by name where they can, or by value."""

import base64
import dataclasses
import io
import os
import pickle
import pkgutil
import sys
import types
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import cloudpickle

from ..errors import RemoteError, UsageError
from ..explore.explorer import Explorer
from ..explore.launcher import Launcher
from ..gridrun import GridRun, ask_on_input
from ..mains.base import Main
from ..monitor.rows import Board
from ..monitor.table_options import TableOptions
from ..monitor.views import View
from ..options import RunGridArgs, can_be_repeated
from ..settings import JOB_PRELOADS, Settings, load_settings
from ..shepherd.planner import SubmitRules
from ..shepherd.shipping import importable_name, project_paths
from .boards import BoardReader
from .client import Client
from .server import Session
from .wire import Message, as_data

_PYTHON = "{}.{}".format(*sys.version_info)


def run_grid_there(
    main: Main,
    explorer: Explorer | Callable[[Launcher], object],
    name: str,
    rules: SubmitRules,
    resources: Mapping[str, Any],
    args: RunGridArgs,
    settings: Settings,
    view: View,
) -> Board:
    if args.dashboard:
        view.check_dashboard(TableOptions(over=args.over))
    client = Client(settings, view)
    client.boards = BoardReader(main, explorer if isinstance(explorer, Explorer) else None)
    client.offer_code()
    ask = args.confirm if callable(args.confirm) else ask_on_input
    client.answers["ask"] = lambda message: bool(ask(message["text"]))
    paths = [Path(path) for path in project_paths()]
    request = {
        "call": "run_grid",
        "with_histories": True,
        "name": name,
        "objects": _packed(main, explorer),
        "preloads": sorted(JOB_PRELOADS),
        "paths": [os.path.relpath(p, client.top) for p in paths if p.is_relative_to(client.top)],
        "rules": vars(rules),
        "args": as_data(vars(dataclasses.replace(args, confirm=bool(args.confirm)))),
        "resources": as_data(resources),
    }
    client.call(request, lambda: can_be_repeated(vars(rules) | vars(args)))
    assert client.boards.board
    return client.boards.board


def serve_run_grid(session: Session) -> None:
    request = session.request
    sys.path[:0] = [os.path.normpath(session.top / path) for path in request["paths"]]
    for preload in request["preloads"]:
        pkgutil.resolve_name(preload)()
    main, explorer = _unpacked(request["objects"])
    rules, args = SubmitRules(**request["rules"]), RunGridArgs(**request["args"])
    args.confirm = args.confirm and session.ask
    settings = load_settings(backend=args.backend, workers=args.workers, code=args.code)
    run = GridRun(
        main, explorer, request["name"], rules, request["resources"], args, settings, session
    )
    session.send_board(run.execute(request.get("resume")), "keep")
    run.raise_refusals()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    has_bytecode = False

    def persistent_id(self, item: object) -> str | None:
        self.has_bytecode |= isinstance(item, types.CodeType)
        if isinstance(item, Main | Explorer):
            return importable_name(item, item._function if isinstance(item, Main) else item.explore)
        return None


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, name: str) -> Any:
        return pkgutil.resolve_name(name)


def _packed(*objects: object) -> Message:
    pickler = _Pickler(data := io.BytesIO())
    try:
        pickler.dump(objects)
    except Exception as error:
        raise UsageError(
            f"The main or the explorer cannot be sent to the cluster: {error}. It uses a global "
            "that cannot be pickled. Create that inside the function, or move it to a module."
        ) from None
    python = _PYTHON if pickler.has_bytecode else None
    return {"pickle": base64.b64encode(data.getvalue()).decode(), "python": python}


def _unpacked(packed: Message) -> Any:
    if packed["python"] not in (None, _PYTHON):
        raise RemoteError(
            f"What is defined in a notebook needs the same Python on both sides, which is "
            f"{packed['python']} here and {_PYTHON} on the cluster. Move the main and the "
            "explorer to modules of the project, and import them."
        )
    return _Unpickler(io.BytesIO(base64.b64decode(packed["pickle"]))).load()
