"""What `import wandb` finds in a program of a W&B sweep: the real one, whose runs leave notes.

The notes say what a run's own file cannot: where that file is, which rank writes it, and what was
logged in the moment before a kill. This runs in the program's interpreter, which need not have
gridlib. It is a package, so that `python -m wandb` finds the real one too.
"""

from __future__ import annotations

import contextlib
import fcntl
import functools
import importlib
import json
import os
import sys
from collections.abc import Callable
from typing import Any

SWEEP_ID = "gridlib"


class _Reporter:
    """It serves one run."""

    def __init__(self, run: Any, may_resume: bool) -> None:
        self._path = os.path.abspath(run.settings.sync_file)
        self._notes = open(os.environ["GRIDLIB_WANDB_NOTES"], "ab", buffering=0)  # noqa: SIM115
        self._is_aside: bool | None = None
        self._note(may_resume=may_resume)
        # These are private. If W&B renames one, the run's file is still read.
        with contextlib.suppress(AttributeError):
            interface = getattr(run, "_interface", None) or run._backend.interface
            _call_first(self._note_log, interface, "_publish_partial_history")
            _call_first(self._note_summary, interface, "_publish_summary")
            _call_first(self._unlock, run, "_finish")

    def _note_log(self, request: Any) -> None:
        if self._is_aside is None:
            self._is_aside = _rank() == 0 and not self._take_lock()
        call = {
            "values": {item.key: item.value_json for item in request.item},
            "step": request.step.num if request.HasField("step") else None,
            "commit": request.action.flush if request.HasField("action") else None,
        }
        self._note(log=call)

    def _note_summary(self, record: Any) -> None:
        items = [*record.update, *record.remove]
        self._note(summary=[[[*item.nested_key] or [item.key], item.value_json] for item in items])

    def _unlock(self, *args: Any, **options: Any) -> None:
        with contextlib.suppress(OSError):
            fcntl.flock(self._notes, fcntl.LOCK_UN)

    def _take_lock(self) -> bool:
        """Of runs that log at the same time, only the first gets it."""
        try:
            fcntl.flock(self._notes, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            return not isinstance(error, BlockingIOError)  # Some file systems have no locks.
        return True

    def _note(self, **call: Any) -> None:
        note = {"path": self._path, "rank": _rank(), "is_aside": self._is_aside, **call}
        self._notes.write(json.dumps(note).encode() + b"\n")


def _call_first(listener: Callable[..., None], owner: Any, name: str) -> None:
    method = getattr(owner, name)

    def both(*args: Any, **options: Any) -> Any:
        listener(*args, **options)
        return method(*args, **options)

    setattr(owner, name, both)


def _rank() -> int:
    """Ranks that a program spawns itself are known only to torch."""
    group = sys.modules.get("torch.distributed")
    if group and hasattr(group, "get_rank") and group.is_initialized():
        return int(group.get_rank())
    rank = os.environ.get("RANK", "0")
    local_rank = os.environ.get("LOCAL_RANK", "0")
    return max((int(text) for text in (rank, local_rank) if text.isdigit()), default=0)


def _import_the_real_one() -> Any:
    path = sys.path[:]
    shim = os.path.dirname(os.path.dirname(__file__))
    sys.path[:] = [folder for folder in path if folder != shim]
    del sys.modules["wandb"]
    try:
        return importlib.import_module("wandb")  # It takes this module's place.
    finally:
        sys.path[:] = path


def _report_runs(wandb: Any) -> None:
    init = wandb.init
    was_enabled = False

    @functools.wraps(init)
    def init_and_report(*args: Any, **options: Any) -> Any:
        nonlocal was_enabled
        if not _is_disabled(options):
            was_enabled = True
        elif not was_enabled and _rank() == 0:
            options["mode"] = "offline"  # That sends nothing either, and the XP has results.
        if os.environ.get("WANDB_SWEEP_ID") == SWEEP_ID:
            _keep_the_sweep_from_the_server(wandb)
        open_run = wandb.run
        run = init(*args, **options)
        if run is not open_run and not run.disabled:
            resume = options.get("resume", os.environ.get("WANDB_RESUME"))
            _Reporter(run, may_resume=bool(resume) and resume != "never")
        return run

    wandb.init = init_and_report


def _is_disabled(options: dict[str, Any]) -> bool:
    if options.get("mode"):
        return bool(options["mode"] == "disabled")
    settings = options.get("settings")
    mode = settings.get("mode") if isinstance(settings, dict) else getattr(settings, "mode", None)
    return "disabled" in (mode, os.environ.get("WANDB_MODE"))


def _keep_the_sweep_from_the_server(wandb: Any) -> None:
    """It knows no such sweep, so no run may be filed under it. The program still sees it."""
    settings = wandb.setup().settings
    with contextlib.suppress(TypeError):  # Before wandb 0.19 they cannot be changed.
        settings.sweep_id = None
    wandb.sdk.wandb_run.Run.sweep_id = SWEEP_ID


_wandb = _import_the_real_one()
if "GRIDLIB_WANDB_NOTES" in os.environ:
    _report_runs(_wandb)
