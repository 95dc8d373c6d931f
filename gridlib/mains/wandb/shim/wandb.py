"""What `import wandb` finds in a program of a W&B sweep file: the real one, with a listener.

It runs in the program's interpreter, which need not have gridlib.
"""

import contextlib
import functools
import importlib
import json
import os
import sys
from collections.abc import Mapping
from typing import Any


def _numbers(data: Mapping[Any, Any]) -> dict[str, Any]:
    """Images, tables and the like are only W&B's."""
    found: dict[str, Any] = {}
    for key, value in data.items():
        with contextlib.suppress(Exception):
            own = _numbers(value) if isinstance(value, Mapping) else value
            own = own.item() if hasattr(own, "item") else own
            if own != {} and isinstance(own, (int, float, dict)):
                found[str(key)] = own
    return found


def _push(data: Mapping[Any, Any], step: Any) -> None:
    if entry := _numbers(data):
        with open(os.environ["GRIDLIB_METRICS"], "a") as file:
            file.write(json.dumps({**_numbers({"step": step}), **entry}) + "\n")


def _load() -> None:
    path, here = sys.path[:], os.path.dirname(__file__)
    sys.path[:] = [folder for folder in path if folder != here]
    del sys.modules["wandb"]
    try:
        wandb: Any = importlib.import_module("wandb")  # It takes this module's place.
    finally:
        sys.path[:] = path
    init = wandb.init

    @functools.wraps(init)
    def init_and_listen(*args: Any, **options: Any) -> Any:
        run = init(*args, **options)
        log = run.log

        def log_twice(data: Mapping[Any, Any], step: Any = None, *args: Any, **more: Any) -> None:
            log(data, step, *args, **more)
            _push(data, step)

        run.log = wandb.log = log_twice
        return run

    summary = wandb.sdk.wandb_summary.SummaryDict
    update = summary.update  # Setting one of its keys calls this too.

    def update_twice(self: Any, data: Mapping[Any, Any]) -> None:
        update(self, data)
        _push(data, None)

    wandb.init, summary.update = init_and_listen, update_twice


_load()
