"""Stopping Lightning's loop between two steps, and resuming it as if nothing had happened."""

import functools
import importlib
import inspect
import sys
import time
from collections.abc import Callable, Container
from pathlib import Path
from typing import Any

from ..errors import UsageError
from .course import Course
from .tuning import Tuning

EPOCHS_APART_S = 60
STEPS_APART_S = 1800
"""After so long a checkpoint is due: at the end of an epoch, and within one."""

pl: Any = sys.modules.get("lightning.pytorch") or importlib.import_module("pytorch_lightning")


class Stopper(pl.Callback):  # type: ignore[misc]
    def __init__(
        self, course: Course, name: str, whole_epochs: bool = False, resumes: bool = True
    ) -> None:
        self.course = course
        self.to_publish: Container[int] = ()
        self._name = name
        self._whole_epochs = whole_epochs
        self._resumes = resumes
        self._fits = 0
        self._last: Path | None = None
        self._loaded: dict[str, Any] = {}
        self._saved_at = 0.0
        self._users_saves: list[int | None] = []
        self._epoch_means: dict[str, Any] | None = None
        """Set while it saves between a step and its validation. Empty within an epoch."""

    def fit(self, trainer: Any, *args: Any, **options: Any) -> None:
        """`trainer.fit`, from the last checkpoint if there is one."""
        self._fits += 1
        self._loaded = {}
        self.course.to_publish = self.to_publish
        saved = self.course.begin(self._name, self._fits, trainer.global_step)
        self._last = saved["checkpoint"] if saved and self._resumes else None
        self._finds_its_rate = any(hasattr(one, "lr_find") for one in trainer.callbacks)
        if self._last:
            signature = inspect.signature(functools.partial(pl.Trainer.fit, trainer))
            options = signature.bind(*args, **options).arguments
            args = ()
            options["ckpt_path"] = str(self._last)
            if "weights_only" in signature.parameters:
                options["weights_only"] = False  # It is the XP's own file, and may hold its config.
            # The rate that it has found is in the checkpoint.
            trainer.callbacks = [one for one in trainer.callbacks if not hasattr(one, "lr_find")]
        type(trainer).fit(trainer, *args, **options)
        self.course.end(trainer.global_step)

    def on_save_checkpoint(self, trainer: Any, module: Any, checkpoint: dict[str, Any]) -> None:
        """Lightning forgets that it has stopped early, and the metrics that it monitors."""
        checkpoint["gridlib"] = {
            "should_stop": bool(trainer.should_stop),
            "step": trainer.global_step,
            "metrics": dict(trainer.callback_metrics),
            "epoch_means": self._epoch_means,
        }

    def on_load_checkpoint(self, trainer: Any, module: Any, checkpoint: dict[str, Any]) -> None:
        if self._last and str(self._last) == str(trainer.ckpt_path):
            self._loaded = checkpoint["gridlib"]
            trainer.should_stop = self._loaded["should_stop"]
            self.course.resume(self._loaded["step"])

    def on_fit_start(self, trainer: Any, module: Any) -> None:
        """The optimizers have been made, and have yet to load their checkpoint."""
        self._tuning = Tuning(*_optimizers(trainer))
        self.course.note_tuning(self._tuning)

    def on_train_start(self, trainer: Any, module: Any) -> None:
        """No hook comes after all of a step or an epoch, with its metrics and its schedulers.

        So this goes where Lightning itself looks for SIGTERM, at the end of `on_advance_end`.
        """
        self._note_save(trainer)
        if self._loaded:
            self._mend_restart(trainer)
        if self._loaded and self.course.must_restore(self._tuning) and not self._finds_its_rate:
            done = {"step": trainer.global_step, "epoch": trainer.current_epoch}
            steps = [done[one.interval] // one.frequency for one in trainer.lr_scheduler_configs]
            self._tuning.restore(*_optimizers(trainer), steps)
        self.course.listen()
        _call_after(trainer.fit_loop, lambda: self._pause(trainer, EPOCHS_APART_S))
        if not self._whole_epochs:
            _call_after(trainer.fit_loop.epoch_loop, lambda: self._after_step(trainer))
            validation = trainer.fit_loop.epoch_loop.val_loop
            validation.run = functools.partial(self._validate, trainer, validation)

    def on_train_end(self, trainer: Any, module: Any) -> None:
        self._pause(trainer, 0)
        self.course.stop_listening()
        for loop in (trainer.fit_loop, trainer.fit_loop.epoch_loop):
            vars(loop).pop("on_advance_end", None)
        vars(trainer.fit_loop.epoch_loop.val_loop).pop("run", None)

    def on_exception(self, trainer: Any, module: Any, exception: BaseException) -> None:
        self.course.stop_listening()

    def _mend_restart(self, trainer: Any) -> None:
        if trainer.global_step != self._loaded["step"]:
            raise UsageError(
                "A callback such as BatchSizeFinder has reset the trainer, which so cannot resume. "
                "Use Lightning's Tuner instead."
            )
        trainer.callback_metrics.update(self._loaded["metrics"])
        # Lightning would skip a step of its plateau schedulers, and with `max_steps` add an epoch.
        trainer.fit_loop._restarting = False
        if not trainer.fit_loop.restarted_mid_epoch:
            trainer.fit_loop.epoch_loop.restarting = False
        if self._loaded.get("epoch_means") is not None:
            _begin_with_validation(trainer, self._loaded["epoch_means"])

    def _validate(self, trainer: Any, validation: Any) -> Any:
        """A validation may be long, so it begins with a save if ModelCheckpoint has made one."""
        loop = trainer.fit_loop.epoch_loop
        if _on_any_rank(trainer, self._is_outdated(trainer) and _could_resume_here(trainer)):
            is_last = loop._num_ready_batches_reached()
            self._epoch_means = dict(loop._results.metrics(on_step=False)) if is_last else {}
            self._save(trainer)
            self._epoch_means = None
        return type(validation).run(validation)

    def _after_step(self, trainer: Any) -> None:
        """An epoch's last step waits for its end. And no checkpoint holds gradients."""
        if not (trainer.fit_loop.epoch_loop.done or trainer.fit_loop._should_accumulate()):
            self._pause(trainer, STEPS_APART_S)

    def _pause(self, trainer: Any, apart_s: float) -> None:
        is_due = self._is_outdated(trainer) or time.monotonic() - self._saved_at >= apart_s
        is_due |= self.course.must_publish(trainer.global_step)
        if _on_any_rank(trainer, is_due or self.course.stop_reason):
            self._save(trainer)
            self.course.publish_if_due(trainer.global_step)
            if _on_any_rank(trainer, self.course.stop_reason):
                self.course.stop(trainer.global_step)

    def _is_outdated(self, trainer: Any) -> bool:
        """An older checkpoint would name a best model that ModelCheckpoint has since replaced."""
        return self._users_saves != _users_saves(trainer)

    def _save(self, trainer: Any) -> None:
        """Two names take turns, so that a kill in the middle of a save leaves a whole one."""
        paths = [self.course.folder / f"resume/{self.course.key}{turn}.ckpt" for turn in "ab"]
        former = self._last
        self._last = next(path for path in paths if path != former)
        trainer.save_checkpoint(self._last)
        self.course.save(self._last, trainer.global_step)
        if former:
            trainer.strategy.remove_checkpoint(former)
        self._note_save(trainer)

    def _note_save(self, trainer: Any) -> None:
        self._saved_at = time.monotonic()
        self._users_saves = _users_saves(trainer)


def _could_resume_here(trainer: Any) -> bool:
    """Between a step and its validation, with the results of an unbroken run."""
    loop = trainer.fit_loop.epoch_loop
    is_over = trainer.should_stop or trainer.global_step == trainer.max_steps
    if is_over or trainer.fit_loop._should_accumulate():
        return False
    if not loop._num_ready_batches_reached():
        return True
    # The user's code for an epoch's end may need what it has gathered from the epoch's batches.
    hooks = [owner.on_train_epoch_end for owner in (trainer.lightning_module, *trainer.callbacks)]
    return all(hook.__module__.startswith(f"{pl.__name__}.") for hook in hooks)


def _begin_with_validation(trainer: Any, epoch_means: dict[str, Any]) -> None:
    """Lightning would take the checkpoint for one after the validation, and skip that."""
    loop = trainer.fit_loop.epoch_loop

    def in_place_of_the_step(*args: Any) -> None:
        del loop.advance
        loop.val_loop.restarting = False
        if epoch_means:
            trainer.callback_metrics.update(epoch_means["callback"])
            trainer._logger_connector.log_metrics(epoch_means["log"])

    loop.advance = in_place_of_the_step


def _optimizers(trainer: Any) -> tuple[list[Any], list[Any]]:
    """And their schedulers."""
    return trainer.optimizers, [config.scheduler for config in trainer.lr_scheduler_configs]


def _on_any_rank(trainer: Any, holds_here: object) -> bool:
    return bool(trainer.strategy.reduce_boolean_decision(bool(holds_here), all=False))


def _users_saves(trainer: Any) -> list[int | None]:
    return [getattr(callback, "_last_global_step_saved", None) for callback in trainer.callbacks]


def _call_after(loop: Any, action: Callable[[], object]) -> None:
    def on_advance_end(*args: Any) -> None:
        type(loop).on_advance_end(loop, *args)
        action()

    loop.on_advance_end = on_advance_end
