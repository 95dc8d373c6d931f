"""Mirroring an XP to Weights & Biases."""

from typing import Any

from ..errors import import_extra
from ..experiment.trackers import Tracker
from ..experiment.xp import XP


class WandbTracker(Tracker):
    def start(self, xp: XP, run_id: str, options: dict[str, Any]) -> str | None:
        wandb = import_extra("wandb", "wandb")
        defaults = {"name": xp.name or xp.sig, "dir": xp.folder, "settings": {"console": "off"}}
        own = {"id": run_id, "resume": "allow", "config": xp.config}
        self._run = wandb.init(**defaults | options | own)
        self._run.define_metric("*", step_metric="entry")  # Its own steps cannot go back.
        return None if self._run.offline else str(self._run.url)

    def log(self, metrics: dict[str, Any], entry: int) -> None:
        self._run.log(metrics | {"entry": entry})

    def finish(self, succeeded: bool) -> None:
        self._run.finish(exit_code=int(not succeeded))
