"""Mirroring an XP to experiment trackers, which must never slow it down or make it fail."""

from __future__ import annotations

import contextlib
import importlib
import pkgutil
import queue
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

from ..errors import UsageError
from ..experiment.attempt.checkpoint import before_dying
from ..experiment.attempt.distrib_spec import is_other_rank
from ..experiment.attempt.link import listen
from ..experiment.core import Experiment
from ..experiment.placeholders import fill, in_this_job
from ..experiment.tags import SWEEP
from ..experiment.values import flatten
from ..experiment.xp import XP
from ..secrets import hidden, is_secret_name
from ..store.files import replace_file

RETRY_PAUSES_S = (1, 4, 15)
FINISH_WAIT_S = 60
_BUILT_IN = {"wandb": "gridlib.integrations.wandb:WandbTracker"}

T = TypeVar("T")


class Tracker:
    """Subclass it, and name the class in the `trackers` setting. It runs in a thread of its own."""

    def start(self, xp: XP, run_id: str, options: dict[str, Any]) -> str | None:
        """Open the run `run_id`, or resume it. Returns its URL, if it has one."""
        raise NotImplementedError

    def log(self, metrics: dict[str, Any], entry: int) -> None:
        """One entry of the history, by dotted names. `entry` counts from 1."""
        raise NotImplementedError

    def finish(self, succeeded: bool) -> None:
        """Close the run, once the program has returned, raised or been told to stop."""


def refuse_secrets(options: Any) -> None:
    for key in flatten(options) if isinstance(options, dict) else ():
        if is_secret_name(key):
            raise UsageError(
                f"{key}: API keys and passwords do not belong in a file. Set it in the environment."
            )


@contextlib.contextmanager
def mirrored(xp: Experiment, chosen: Mapping[str, Mapping[str, Any]]) -> Iterator[None]:
    """Send what the XP pushes to the trackers of the settings, and of its sweep file."""
    options = {name: dict(chosen[name]) for name in chosen}
    block = xp.tags.get(SWEEP, {}).get("wandb")
    if block:
        options["wandb"] = options.get("wandb", {}) | fill(block, in_this_job())
    mirrors = [_Mirror(xp, *item) for item in options.items() if not is_other_rank()]

    def finish(succeeded: bool = False) -> None:
        for mirror in mirrors:
            mirror.entries.put(succeeded)
        for mirror in mirrors:
            mirror.join(FINISH_WAIT_S)

    if mirrors:
        listen(xp.link, [mirror.entries.put for mirror in mirrors])
        before_dying(finish)
    succeeded = False
    try:
        yield
        succeeded = True
    except SystemExit as exit:
        succeeded = not exit.code
        raise
    finally:
        finish(succeeded)


class _Mirror(threading.Thread):
    def __init__(self, xp: Experiment, name: str, options: dict[str, Any]) -> None:
        super().__init__(name=name, daemon=True)
        self._xp = xp
        self._options = options
        self.entries: queue.SimpleQueue[Any] = queue.SimpleQueue()
        """Each entry with its number, then whether the program succeeded."""
        if name == "wandb":  # Two threads that set W&B up at once spoil each other's runs.
            with contextlib.suppress(Exception):  # The thread meets that error too, and reports it.
                importlib.import_module("wandb").setup()
        self.start()

    def run(self) -> None:
        files = self._xp.files
        try:
            tracker = pkgutil.resolve_name(_BUILT_IN.get(self.name, self.name))()
            shown = XP(self._xp.without_secrets())
            url = _retried(tracker.start, shown, files.unique_name(), self._options)
            if url:
                replace_file(files.tracker_file, url.encode())
            while not isinstance(item := self.entries.get(), bool):
                number, entry = item
                _retried(tracker.log, hidden(flatten(entry), self._xp.secrets), number)
            tracker.finish(item)
        except Exception as error:
            # Its message could quote a key, unless it is one of ours.
            cause = error if isinstance(error, UsageError | ImportError) else type(error).__name__
            print(f"gridlib: going on without the tracker {self.name}: {cause}", file=sys.stderr)


def _retried(call: Callable[..., T], *arguments: Any) -> T:
    for pause_s in RETRY_PAUSES_S:
        try:
            return call(*arguments)
        except (UsageError, TypeError):
            raise
        except Exception:
            time.sleep(pause_s)
    return call(*arguments)
