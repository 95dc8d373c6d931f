"""Lightning's Trainer in an XP. It serves both of its packages, whose classes are alike."""

import functools
import importlib
import os
from collections.abc import Container, Mapping
from typing import Any

from ..backends.slurm import variables
from .course import Course, present_course
from .lightning_loop import Stopper, pl


def attach_to(trainer: Any, name: str, to_publish: Container[int]) -> None:
    course = present_course()
    if trainer.default_root_dir == os.getcwd():
        trainer._default_root_dir = str(course.folder)
        # The default logger would have XPs that start together fight for `version_0`.
        for place, logger in enumerate(trainer.loggers):
            if logger.name == "lightning_logs" and logger.save_dir == os.getcwd():
                trainer.loggers[place] = type(logger)(course.folder)
    stopper = MovingStopper(course, name)
    stopper.to_publish = to_publish
    stopper.setup(trainer)
    make_resumable(trainer, stopper)
    trainer.loggers = [*trainer.loggers, HistoryLogger(course, trainer)]


def make_resumable(trainer: Any, stopper: Stopper) -> None:
    _take_over_from_scheduler(trainer)
    cure = "Give Lightning as many `devices` and `num_nodes`, or set one_task_per_node=True."
    stopper.course.check_ranks(trainer.world_size, cure)
    trainer.callbacks.append(stopper)
    trainer.fit = functools.partial(stopper.fit, trainer)  # ddp_spawn could pickle no closure.


class HistoryLogger(pl.loggers.Logger):  # type: ignore[misc]
    name = version = ""

    def __init__(self, course: Course, trainer: Any) -> None:
        super().__init__()
        self._course = course
        self._trainer = trainer

    @property
    def save_dir(self) -> str:
        return str(self._course.folder)

    @property
    def experiment(self) -> Any:
        """With logger=False this is `self.logger`, which a module may give images and the like."""
        return pl.loggers.logger.DummyLogger().experiment

    def log_metrics(self, metrics: Mapping[str, Any], step: int | None = None) -> None:
        # Lightning's own `step` is one behind, and counts from 0 again in a test.
        self._course.push(metrics, self._trainer.global_step)

    def log_hyperparams(self, *args: Any, **options: Any) -> None:
        """The XP has its config."""


class MovingStopper(Stopper):
    """It also sends checkpoints to the XP's folder. A module may add callbacks until `setup`."""

    def setup(self, trainer: Any, *args: Any, **options: Any) -> None:
        for callback in trainer.checkpoint_callbacks:
            if hasattr(callback, "dirpath"):
                callback.dirpath = self.course.checkpoint_folder(callback.dirpath, self._name)
        for callback in trainer.callbacks:
            if hasattr(callback, "config_filename"):  # LightningCLI saves it in each attempt.
                callback.overwrite = True


def _take_over_from_scheduler(trainer: Any) -> None:
    """gridlib requeues the job. And in a job of one task, Lightning may start its own ranks."""
    connector = trainer._accelerator_connector
    strategy = trainer.strategy
    if hasattr(connector.cluster_environment, "auto_requeue"):
        connector.cluster_environment.auto_requeue = False
        if not variables.has_several_tasks() and hasattr(strategy, "set_world_ranks"):
            environments = importlib.import_module(f"{pl.__name__}.plugins.environments")
            alone = environments.LightningEnvironment()
            connector.cluster_environment = strategy.cluster_environment = alone
            strategy.set_world_ranks()
            strategy._configure_launcher()
