"""Mirroring an XP to Weights & Biases."""

from typing import Any

from ..errors import import_extra
from ..experiment.attempt.checkpoint import stopping_signals
from ..experiment.xp import XP
from ..metrics.trackers import Tracker
from ..secrets import MARK
from ..store.files import read_tail, replace_file
from ..store.xp.folder import XPFolder


class WandbTracker(Tracker):
    def start(self, xp: XP, run_id: str, options: dict[str, Any]) -> str | None:
        wandb = import_extra("wandb", "wandb")
        defaults = {"name": xp.name or xp.sig, "dir": xp.folder}
        settings = {"console": "off", **options.get("settings", {})}
        if MARK.search(" ".join(xp.argv)):  # W&B's metadata has the command line.
            settings["x_disable_meta"] = True
        fixed = {"id": run_id, "resume": "allow", "config": xp.config, "settings": settings}
        fixed["reinit"] = "create_new"  # The program's own `wandb.init` then makes another run.
        self._run = wandb.init(**defaults | options | fixed)
        self._run.define_metric("*", step_metric="entry")  # Its own steps cannot go back.
        # Offline, W&B knows nothing of earlier attempts, and would count from 0 again.
        self._step_file = XPFolder(xp.folder).tracker_step_file
        self._step = max(self._run.step, int(read_tail(self._step_file) or 0))
        return None if self._run.offline else str(self._run.url)

    def log(self, metrics: dict[str, Any], entry: int) -> None:
        replace_file(self._step_file, str(self._step + 1).encode())
        self._run.log(metrics | {"entry": entry}, step=self._step, commit=True)
        self._step += 1

    def finish(self, succeeded: bool) -> None:
        self._run.finish(exit_code=int(not succeeded))
        if stopping_signals() and not succeeded:
            # W&B's own process may still be writing, and a job that is stopped takes it along.
            import_extra("wandb", "wandb").teardown(exit_code=1)
