"""The settings of torch's optimizers and schedulers, which loading a checkpoint overwrites.

Without this, a branch that is given another learning rate would train with its source's.
"""

import copy
import hashlib
import json
import warnings
from collections.abc import Sequence
from typing import Any

from ..experiment.values import plain_or_described


class Tuning:
    """It is taken as the program has made them, before any checkpoint is loaded."""

    def __init__(self, optimizers: Sequence[Any], schedulers: Sequence[Any]) -> None:
        groups = [group for optimizer in optimizers for group in optimizer.param_groups]
        settings = [{key: group[key] for key in group if key != "params"} for group in groups]
        self._groups = copy.deepcopy(settings)
        self._states = [copy.deepcopy(scheduler.state_dict()) for scheduler in schedulers]

    @property
    def digest(self) -> str:
        parts = [*self._groups, *self._states]
        values = [{key: plain_or_described(part[key]) for key in part} for part in parts]
        return hashlib.sha1(json.dumps(values).encode()).hexdigest()[:12]

    def restore(self, optimizers: Sequence[Any], schedulers: Sequence[Any]) -> None:
        """Each schedule is played again, up to where the checkpoint has left it."""
        groups = [group for optimizer in optimizers for group in optimizer.param_groups]
        for group, settings in zip(groups, self._groups, strict=True):
            group.update(settings)
        for scheduler, state in zip(schedulers, self._states, strict=True):
            done = getattr(scheduler, "last_epoch", 0) - state.get("last_epoch", 0)
            scheduler.load_state_dict(copy.deepcopy(state))
            follows_a_metric = hasattr(scheduler, "patience")
            with warnings.catch_warnings():  # torch expects a step of the optimizer before each.
                warnings.simplefilter("ignore")
                for _ in range(0 if follows_a_metric else done):
                    scheduler.step()
