"""What is the same for every trainer: counting steps, resuming the history, and stopping."""

from __future__ import annotations

import itertools
import json
import math
import os
import signal
import sys
import weakref
from collections.abc import Callable, Container, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

from ..errors import UsageError
from ..experiment.attempt.checkpoint import run_callbacks, stopping_signals
from ..experiment.attempt.distrib_spec import get_distrib_spec, is_other_rank
from ..experiment.attempt.link import Link, resume_after
from ..experiment.attempt.publishing import publish
from ..experiment.attempt.resuming import Entry
from ..experiment.values import unwrap
from ..experiment.xp import get_xp
from ..store.xp.attempts import Trainings
from ..store.xp.folder import XPFolder
from ..worker.racing.should_stop import should_stop
from .tuning import Tuning

_courses: weakref.WeakKeyDictionary[Link, Course] = weakref.WeakKeyDictionary()


def present_course(has_steps: bool = True) -> Course:
    xp = get_xp()
    if xp.link not in _courses:
        _courses[xp.link] = Course(xp.folder, has_steps)
    return _courses[xp.link]


class Course:
    """An attempt's way through its trainings, of which it may have several in a row.

    Each has its own checkpoints, and their steps count on. Without `has_steps`, the program looks
    after its history itself.
    """

    def __init__(self, folder: Path, has_steps: bool) -> None:
        self.folder = folder
        self.key = ""
        """The present training's: its trainer's name, and how often that has begun to train."""
        self.stop_reason = ""
        """As far as this rank knows. They must all agree before any of them acts."""
        self.to_publish: Container[int] = ()
        """The steps at which the present training publishes its checkpoint."""
        self._has_steps = has_steps
        beginning = XPFolder(folder).read_beginning()
        self.is_a_branch = bool(beginning)
        self._published = beginning.step if beginning else 0
        """The last step that needs no checkpoint any more."""
        self._tuning = ""
        self._file = XPFolder(folder).trainings_file
        self._begun: set[str] = set()
        self._offset = self._reached = self._resumed = 0
        self._handlers: dict[int, Any] = {}
        self._is_training = False
        record = self._record()
        self._earlier_evaluations = record.evaluations
        self._keep(record.saved)  # By this file, the supervisor knows of a trainer.
        if record.saved:
            self._cut_history(math.inf)

    def checkpoint_folder(self, asked: str | os.PathLike[str] | None, name: str) -> str:
        """Where checkpoints go. Other XPs would overwrite a path without this one's signature."""
        path = os.fspath(asked or self.folder / name / "checkpoints")
        is_remote = "://" in path
        if not is_remote:
            path = os.path.abspath(path)
        if self.folder.name in path:
            return path
        if is_remote:
            return os.path.join(path, self.folder.name, name)
        return str(self.folder / name / Path(path).name)

    def check_ranks(self, world_size: int, cure: str) -> None:
        size = get_distrib_spec().world_size
        if size not in (1, world_size):
            raise UsageError(
                f"This XP has {size} processes and its trainer expects {world_size}, so they "
                f"would not train together. {cure}"
            )

    def begin(
        self, name: str, count: int, step: int, substitute: Callable[[Path], Path] = Path
    ) -> dict[str, Any] | None:
        """Returns what an earlier attempt has saved of this training, with a whole path.

        `substitute` gives the checkpoint that has taken the place of one that is gone.
        """
        key = f"{name}-{count}".lstrip("-")
        record = self._record()
        saved = record.saved
        if key in self._begun:
            # A retry that skipped the first training would give its checkpoint to the second.
            self._keep({other: training for other, training in saved.items() if other != key})
            raise UsageError(
                "Two trainers of this XP would resume from one checkpoint. Give each a name of "
                'its own, as in attach(trainer, name=f"fold{k}").'
            )
        self.key = key
        self._begun.add(key)
        if record.provisional and not is_other_rank():
            if key in saved:
                _take_back(record.provisional)
            replace(record, provisional=[]).write(self._file, durable=True)
        if key in saved:
            path = Path(os.path.normpath(self.folder / saved[key]["checkpoint"]))
            if not path.exists():
                path = substitute(path)
            if path.exists():
                self._offset = saved[key]["offset"]
                return saved[key] | {"checkpoint": path}
        # It starts over, and so do those that came after it.
        earlier = dict(itertools.takewhile(lambda training: training[0] != key, saved.items()))
        self._keep(earlier)
        self._reached = max([self._reached, *map(_end_of, earlier.values())])
        self._offset = self._reached - step
        if saved:
            self._cut_history(self._reached)
        return None

    def is_taken(self, folder: str) -> bool:
        """Whether another training keeps its checkpoints there."""
        others = (other["checkpoint"] for key, other in self._saved().items() if key != self.key)
        return os.path.relpath(folder, self.folder) in map(os.path.dirname, others)

    def resume(self, step: int) -> None:
        """Once the trainer has loaded its checkpoint."""
        self._resumed = self._reach(step)
        if list(self._saved())[-1] == self.key:
            self._cut_history(self._resumed)
            self.publish_if_due(step)  # A kill may have come just after the save.

    def note_tuning(self, tuning: Tuning) -> None:
        self._tuning = tuning.digest

    def must_restore(self, tuning: Tuning) -> bool:
        """Whether this is a branch whose optimizers may have other settings than its checkpoint."""
        saved = self._saved().get(self.key, {}).get("tuning", tuning.digest)
        return self.is_a_branch and (tuning.can_be_replayed or saved != tuning.digest)

    def must_publish(self, step: int) -> bool:
        reached = self._offset + step
        return reached > self._published and reached in self.to_publish

    def publish_if_due(self, step: int) -> None:
        """Once all ranks have saved. Later stages find it under one name, whatever its own is."""
        if not self.must_publish(step):
            return
        self._published = self._offset + step
        if not is_other_rank():
            saved = self._saved()
            paths = [one.get(name) for one in saved.values() for name in ("checkpoint", "best")]
            kept = [path for path in paths if path and (self.folder / path).exists()]
            present = saved[self.key]["checkpoint"]
            alias = {f"trainer{Path(present).suffix}": present}
            publish(XPFolder(self.folder), kept, self._published, alone=True, aliases=alias)

    def save(self, checkpoint: Path, step: int, **more: Any) -> None:
        path = os.path.relpath(checkpoint, self.folder)
        training = {"checkpoint": path, "step": step, "offset": self._offset, **more}
        self._keep(self._saved() | {self.key: training | {"tuning": self._tuning}})

    def end(self, step: int) -> None:
        """With ddp_spawn, only the record knows how far the training got."""
        self.stop_listening()
        self._reach(max(step, self._saved().get(self.key, {}).get("step", 0)))

    def push(self, metrics: Mapping[str, Any], step: int) -> None:
        values = {name: unwrap(value) for name, value in metrics.items() if name != "step"}
        values = {name: value for name, value in values.items() if type(value) in (int, float)}
        step = self._reach(step)
        news = {name: value for name, value in values.items() if name != "epoch"}
        if is_other_rank() or not news:
            return
        news["step"] = step
        link = get_xp().link
        # Each attempt repeats what the program logs around a checkpoint, such as a test's result.
        may_repeat = not self._is_training or step <= self._resumed
        if may_repeat and any(news.items() <= entry.items() for entry in link.history):
            return
        if not self._is_training:
            self._push_between_trainings(values, step)
            return
        if may_repeat and step:  # The validation after a checkpoint may come out otherwise.
            _take_back(_at_the_place_of(values | {"step": step}, link.history))
        link.push_metrics(values, step)
        if should_stop():
            self.stop_reason = "its race"

    def _push_between_trainings(self, values: dict[str, Any], step: int) -> None:
        """With saved trainings yet to begin, only what the program does next tells what this is.

        If it has skipped them, this is a result. If it resumes them, this is of a model that has
        yet to load its checkpoint, and the history has that from the first attempt.
        """
        record = self._record()
        step = max([step, *map(_end_of, record.saved.values())])
        entry = values | {"step": step}
        if record.saved.keys() - self._begun:
            record.provisional.append(entry)
        else:
            _take_back(_at_the_place_of(entry, self._earlier_evaluations))
            record.evaluations.append(entry)
        record.write(self._file, durable=True)
        get_xp().link.push_metrics(values, step)

    def listen(self) -> None:
        """While it trains, a signal only sets `stop_reason`."""
        self._is_training = True
        self._handlers = {n: signal.signal(n, self._note_signal) for n in stopping_signals()}

    def stop_listening(self) -> None:
        self._is_training = False
        while self._handlers:
            signal.signal(*self._handlers.popitem())

    def stop(self, step: int) -> NoReturn:
        """End the program, so that nothing after its training takes that for finished."""
        run_callbacks()
        reason = self.stop_reason or "another rank"
        message = f"gridlib: stopped by {reason} at step {self._reach(step)}, with a checkpoint."
        # If another rank failed, its launcher would kill the first before that has finished.
        sys.exit(0 if is_other_rank() else message)

    def _note_signal(self, number: int, _: object) -> None:
        self.stop_reason = signal.Signals(number).name
        # SIGTERM also ends a loader's workers, and torch would raise in the middle of the step.
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)

    def _reach(self, step: int) -> int:
        self._reached = max(self._reached, self._offset + step)
        return self._reached

    def _cut_history(self, step: float) -> None:
        if self._has_steps:
            resume_after(get_xp().link, step)

    def _saved(self) -> dict[str, dict[str, Any]]:
        return self._record().saved

    def _record(self) -> Trainings:
        return Trainings.read(self._file) or Trainings()

    def _keep(self, saved: dict[str, dict[str, Any]]) -> None:
        if not is_other_rank():
            replace(self._record(), saved=saved).write(self._file, durable=True)


def _take_back(entries: list[Entry]) -> None:
    if entries:
        link = get_xp().link
        void = [json.dumps(entry) for entry in entries]  # As text, a NaN equals itself.
        link.update_history([entry for entry in link.load() if json.dumps(entry) not in void])


def _at_the_place_of(entry: Entry, entries: list[Entry]) -> list[Entry]:
    """Those with the same metrics and step."""
    return [old for old in entries if old.keys() == entry.keys() and old["step"] == entry["step"]]


def _end_of(saved: Mapping[str, Any]) -> int:
    return int(saved["offset"] + saved["step"])
