"""`run_grid` on a cluster. The explorer runs here, where it was written, and its XPs travel."""

import base64
import dataclasses
import functools
import json
import os
import pickle
import pkgutil
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ..errors import RemoteError
from ..experiment.resources import SlurmConfig, options_of
from ..explore.explorer import Explorer
from ..explore.launcher import Herd, Launcher
from ..gridrun import GridRun, ask_on_input
from ..mains.base import Main
from ..monitor.rows import Board, TableOptions
from ..monitor.views import View
from ..options import RunGridArgs, can_be_repeated
from ..settings import JOB_PRELOADS, Settings, load_settings
from ..shepherd.planner import SubmitRules
from ..shepherd.shipping import importable_name, pickled, project_paths
from ..store.layout import Store
from .client import Client
from .server import Session
from .wire import Message, as_data


def run_grid_there(
    main: Main,
    explore: Explorer | Callable[[Launcher], object],
    name: str,
    rules: SubmitRules,
    resources: Mapping[str, Any],
    args: RunGridArgs,
    settings: Settings,
    view: View,
) -> Board:
    explorer = explore if isinstance(explore, Explorer) else Explorer(explore)
    if args.dashboard:
        view.check_dashboard(TableOptions(over=args.over))
    client = Client(settings, view, explorer)
    client.offer_code()

    @functools.cache  # Once, however often the connection is made.
    def declare(store: str, base: str) -> Message:
        herd = Herd(main, Store(Path(store)), resources)
        with main._exploring(None):
            explorer(Launcher(herd, SlurmConfig(**json.loads(base))))
        declared = herd.declared.values()
        client.boards.cfgs = [item.xp.cfg for item in declared]
        xps = [(item.xp._words, options_of(item.slurm), item.array) for item in declared]
        return {"xps": xps, "notes": herd.notes, "sweep_files": herd.sweep_files}

    ask = args.confirm if callable(args.confirm) else ask_on_input
    client.answers["ask"] = lambda message: bool(ask(message["text"]))
    client.answers["declare"] = lambda message: declare(message["store"], message["resources"])
    paths = [Path(path) for path in project_paths()]
    request = {
        "call": "run_grid",
        "with_histories": True,
        "name": name,
        "main": _travelling(main),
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
    main, args = _arrived(request["main"]), RunGridArgs(**request["args"])
    args.confirm = args.confirm and session.ask

    def explorer(launcher: Launcher) -> None:
        herd, base = launcher._herd, json.dumps(options_of(launcher._slurm))
        declared = session.line.ask("declare", store=str(herd.store.root), resources=base)
        herd.notes, herd.sweep_files = declared["notes"], declared["sweep_files"]
        for words, resources, herd.open_array in declared["xps"]:
            herd.add(main._build(words, herd.store), SlurmConfig(**resources))

    rules = SubmitRules(**request["rules"])
    settings = load_settings(backend=args.backend, workers=args.workers, code=args.code)
    run = GridRun(
        main, explorer, request["name"], rules, request["resources"], args, settings, session
    )
    session.send_board(run.execute(request.get("resume")), "keep")
    run.raise_refusals()


def _travelling(main: Main) -> Message:
    if name := importable_name(main):
        return {"name": name}
    return {"pickle": base64.b64encode(pickled(main)).decode(), "python": _python()}


def _arrived(data: Message) -> Main:
    if "name" not in data and data["python"] != _python():
        raise RemoteError(
            f"A main that is defined in a notebook needs the same Python on both sides, which is "
            f"{data['python']} here and {_python()} on the cluster. Move the main to a module."
        )
    main: Main = (
        pkgutil.resolve_name(data["name"])
        if "name" in data
        else pickle.loads(base64.b64decode(data["pickle"]))
    )
    return main


def _python() -> str:
    return "{}.{}".format(*sys.version_info)
