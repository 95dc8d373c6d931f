"""The names of `dora.lightning`, for Lightning 2. A history has one entry for each epoch."""

import argparse
import functools
import inspect
import itertools
import logging
import sys
from collections.abc import Mapping
from typing import Any

from .. import distrib
from ..errors import UsageError, import_extra
from ..experiment.values import unwrap
from ..experiment.xp import get_xp
from .log import LogProgress, bold

pl = import_extra("pytorch_lightning", None)
environments = import_extra("pytorch_lightning.plugins.environments", None)


def get_trainer(
    *,
    auto_resume: bool = True,
    add_dora_logger: bool = True,
    no_unfinished_epochs: bool = True,
    **options: Any,
) -> Any:
    """A `Trainer` with these options, and with a device for each of the XP's processes."""
    from ..integrations.course import present_course
    from ..integrations.lightning import make_resumable
    from ..integrations.lightning_loop import Stopper

    spec = distrib.get_distrib_spec()
    course = present_course(has_steps=False)
    if options.keys() & {"gpus", "devices", "num_nodes"}:
        raise UsageError("get_trainer chooses the devices and nodes. Set `gpus` in the grid.")
    callbacks = [*_as_list(options.pop("callbacks", None)), DoraCheckpointSync()]
    callbacks += [DoraHistoryLogger()] if add_dora_logger else []
    plugins = _as_list(options.pop("plugins", None))
    plugins += [DoraEnvironment()] if spec.world_size > 1 else []
    shape = {"devices": spec.world_size // spec.num_nodes, "num_nodes": spec.num_nodes}
    options |= shape | {"default_root_dir": course.folder}
    trainer = pl.Trainer(callbacks=callbacks, plugins=plugins, **options)
    make_resumable(trainer, Stopper(course, "", no_unfinished_epochs, auto_resume))
    if auto_resume and (last := course.folder / "last.ckpt").exists():  # As Dora has left it.
        trainer.fit = functools.partial(trainer.fit, ckpt_path=last)
    return trainer


def trainer_from_argparse_args(args: argparse.Namespace, **options: Any) -> Any:
    """`get_trainer`, with those of the arguments that a `Trainer` takes."""
    known = inspect.signature(pl.Trainer).parameters.keys() - {"devices", "num_nodes"}
    return get_trainer(**{key: vars(args)[key] for key in known & vars(args).keys()} | options)


class DoraEnvironment(environments.TorchElasticEnvironment):  # type: ignore[misc, name-defined]
    """Tells Lightning that its ranks have been started, as by torchrun."""

    def __init__(self) -> None:
        distrib.set_distrib_env()
        self.spec = distrib.get_distrib_spec()

    def node_rank(self) -> int:
        return self.spec.node_rank


class DoraCheckpointSync(pl.Callback):  # type: ignore[misc, name-defined]
    """Keeps the history in each checkpoint, and takes it back from there."""

    def on_save_checkpoint(self, trainer: Any, module: Any, checkpoint: dict[str, Any]) -> None:
        xp = get_xp()
        checkpoint.update(dora_link_history=xp.link.history, dora_sig=xp.sig, dora_cfg=xp.config)

    def on_load_checkpoint(self, trainer: Any, module: Any, checkpoint: dict[str, Any]) -> None:
        if trainer.state.fn == "fit" and checkpoint.get("dora_sig") == get_xp().sig:
            get_xp().link.update_history(checkpoint["dora_link_history"])


class DoraHistoryLogger(pl.Callback):  # type: ignore[misc, name-defined]
    """Pushes each epoch's metrics."""

    def on_train_epoch_end(self, trainer: Any, module: Any) -> None:
        get_xp().link.push_metrics(_of_kind("epoch", trainer.logged_metrics))


class PLLogProgress(pl.callbacks.ProgressBar):  # type: ignore[misc, name-defined]
    """Logs the progress with `LogProgress`, which gets the `options`, in place of a bar."""

    def __init__(self, logger: logging.Logger, **options: Any) -> None:
        super().__init__()
        self.logger = logger
        self._options = options
        self._progress: dict[str, LogProgress] = {}

    def format_metrics(
        self, metrics: Mapping[str, Any], stage: str, epoch: bool = False
    ) -> dict[str, str]:
        """A method of this name on the module is used instead, if there is one."""
        return {name: f"{value:.5f}" for name, value in metrics.items() if type(value) is float}

    def on_train_batch_end(self, trainer: Any, module: Any, *_: Any, **__: Any) -> None:
        self._advance("train", trainer.num_training_batches, module)

    def on_validation_batch_end(self, trainer: Any, module: Any, *_: Any, **__: Any) -> None:
        self._advance("valid", self.total_val_batches, module)

    def on_train_epoch_end(self, trainer: Any, module: Any) -> None:
        self._sum_up("train", module)

    def on_validation_end(self, trainer: Any, module: Any) -> None:
        self._sum_up("valid", module)

    def enable(self) -> None:
        """Each rank has a log of its own, so all of them report."""

    disable = enable

    def _advance(self, stage: str, total: float, module: Any) -> None:
        if stage not in self._progress:
            name = f"{stage.capitalize()} | Epoch {self.trainer.current_epoch + 1}"
            options: Any = {"total": int(min(total, sys.maxsize)), "name": name} | self._options
            self._progress[stage] = LogProgress(self.logger, itertools.count(), **options)
            next(iter(self._progress[stage]))
        metrics = _of_kind("step", self.get_metrics(self.trainer, module))
        self._progress[stage].update(**self._formatted(metrics, stage, module, epoch=False))
        next(self._progress[stage])

    def _sum_up(self, stage: str, module: Any) -> None:
        self._progress.pop(stage, None)
        if not self.trainer.sanity_checking:
            metrics = _of_kind("epoch", self.trainer.logged_metrics)
            shown = self._formatted(metrics, stage, module, epoch=True).items()
            title = f"{stage.capitalize()} Summary | Epoch {self.trainer.current_epoch + 1}"
            self.logger.info(bold(" | ".join([title, *(f"{k}={text}" for k, text in shown)])))

    def _formatted(self, metrics: Mapping[str, Any], stage: str, module: Any, epoch: bool) -> Any:
        return getattr(module, "format_metrics", self.format_metrics)(metrics, stage, epoch=epoch)


def _of_kind(kind: str, metrics: Mapping[str, Any]) -> dict[str, Any]:
    """Lightning adds `_step` and `_epoch` to the name of a metric that is logged both ways."""
    other = "_step" if kind == "epoch" else "_epoch"
    names = [name for name in metrics if not name.endswith(other)]
    return {name.removesuffix(f"_{kind}"): unwrap(metrics[name]) for name in names}


def _as_list(given: Any) -> list[Any]:
    if isinstance(given, list | tuple):
        return list(given)
    return [given] if given else []
