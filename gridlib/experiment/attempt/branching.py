"""A branch's start: the copy of its source, and the proof that its program goes on from there."""

import functools
import itertools
import math
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from ...errors import StoreError, UsageError
from ...store.files import create_file, read_tail
from ...store.xp.attempts import Beginning, Followed, HistoryState, Trainings
from ...store.xp.checkpoints import checkpoint_of
from ...store.xp.copies import TreeCopy
from ...store.xp.folder import XPFolder
from ...store.xp.history import count_entries, read_history, step_of
from ...store.xp.history_writer import HistoryWriter
from ..input_paths import sig_of, step_in
from .resuming import Entry, before


class IgnoredSource(UsageError):
    """A branch's program has not gone on from its copy."""


def copy_source(folder: XPFolder, path: str) -> Beginning:
    """Its record comes last, so a copy that is killed is made again, and a whole one never."""
    if os.path.exists(folder.ignored_file):
        folder.set_programs_files_aside()
    source = XPFolder(folder.path.with_name(sig_of(path)))
    used = _last_start(source)
    step = step_in(path)
    if step is None:
        TreeCopy(source.path, source.programs_files(), folder.path).run()
        if _last_start(source) != used:
            raise StoreError(f"XP {source.path.name} has begun to run again")
        entries = read_history(source).entries
        beginning = _after_a_whole_run(used, entries)
        progress = source
    else:
        checkpoint = checkpoint_of(source, step)
        record = checkpoint.read()
        if not record:
            raise StoreError(f"{checkpoint.path} is gone")
        TreeCopy(checkpoint.path, record.names, folder.path).run()
        progress = checkpoint.progress
        entries = _history_up_to(step, progress, source, record.attempt)
        beginning = Beginning(used, len(entries), step, least_step=step)
    has_steps = progress.read_history_state().has_steps or source.read_history_state().has_steps
    _take_over_progress(folder, progress, entries, has_steps)
    beginning.write(folder.beginning_file, durable=True)
    Path(folder.ignored_file).unlink(missing_ok=True)
    return beginning


def _last_start(folder: XPFolder) -> float:
    attempt = folder.last_attempt()
    return attempt.started if attempt else 0


def _after_a_whole_run(used: float, entries: list[Entry]) -> Beginning:
    """Its last save may be older than its last push, so only its first step is too early."""
    steps = sorted(set(filter(None, map(step_of, entries)))) or [0]
    return Beginning(used, len(entries), steps[-1], least_step=steps[:2][-1])


def _history_up_to(step: int, kept: XPFolder, trunk: XPFolder, attempt: int) -> list[Entry]:
    """That step's own metrics may have reached the trunk's history just after it was published."""
    entries = read_history(kept).entries
    present = read_history(trunk).entries
    if trunk.last_attempt_number() == attempt:
        later = present[len(entries) :]
        entries += itertools.takewhile(lambda entry: (step_of(entry) or math.inf) <= step, later)
    return before(entries, math.nextafter(step, math.inf))


def _take_over_progress(
    folder: XPFolder, progress: XPFolder, entries: list[Entry], has_steps: bool
) -> None:
    """With these the program finds what it would find after a requeue."""
    HistoryWriter(folder).set(entries)
    HistoryState(has_steps=has_steps).write(folder.history_state_file)
    followed = Followed.read_if_whole(progress.followed_file)
    (followed or Followed()).write(folder.followed_file)
    trainings = Trainings.read(progress.trainings_file)
    if trainings:
        saved = trainings.saved.items()
        copied = {key: one for key, one in saved if _is_in(folder, one["checkpoint"])}
        replace(trainings, saved=copied).write(folder.trainings_file)


def _is_in(folder: XPFolder, name: str) -> bool:
    """A branch must not write beside a checkpoint that its source keeps elsewhere."""
    return not name.startswith("..") and (folder.path / name).exists()


def why_no_branch(folder: XPFolder, beginning: Beginning, has_succeeded: bool) -> str:
    """Once its program has ended: why its results must not stand under its name, if so."""
    if ignored := read_tail(folder.ignored_file):
        return ignored
    is_unchanged = count_entries(folder)[0] == beginning.entries > 0
    if has_succeeded and is_unchanged and not folder.read_history_state().repeated:
        return (
            "it pushed nothing, so its row would show its source's metrics. Give it more steps "
            "than its source has done"
        )
    return ""


class BranchCheck:
    """It watches a program's first steps. For an XP that is no branch, it lets everything pass."""

    def __init__(self, folder: XPFolder) -> None:
        self._folder = folder
        self._has_gone_on = False
        self._fault = ""

    @property
    def is_open(self) -> bool:
        """Whether it is a branch that has yet to push a step."""
        return not self._has_gone_on and bool(self._beginning)

    def admits(self, step: float | None) -> bool:
        """False for a push that is to be left out: the source's history has step 0 already."""
        assert self._beginning
        if self._fault:
            raise IgnoredSource(self._fault)
        if step == 0 < self._beginning.least_step:
            return False
        if step is not None:
            self.refuse_going_back(step, "pushed")
            self._has_gone_on = True
        return True

    def refuse_going_back(self, step: float, verb: str) -> None:
        if self._beginning and step < self._beginning.least_step:
            self._fail(f"it {verb} step {step:.10g}, and its source has {self._reach}")
        if self._beginning and (ignored := read_tail(self._folder.ignored_file)):
            raise IgnoredSource(ignored)

    def refuse_fresh_history(self, entries: int) -> None:
        """For a program that gives no steps, and keeps only so many entries."""
        if self._beginning and entries < min(self._beginning.entries, 2):
            self._fail(
                f"it began a new history, and its source has {self._reach}. Push with step=, by "
                "which gridlib tells where it is"
            )

    def refuse_replacing(self, stored: Sequence[Entry], places: Sequence[int]) -> None:
        """For rows of a file of metrics that take the `places` of some `stored` entries."""
        if not (places and self._beginning):
            return
        inherited = [place for place in places if place < self._beginning.entries]
        steps = list(filter(None, (step_of(stored[place]) for place in inherited)))
        if steps:
            self.refuse_going_back(min(steps), "logged")
        elif len(inherited) == self._beginning.entries:
            self.refuse_fresh_history(0)

    @functools.cached_property
    def _beginning(self) -> Beginning | None:
        return self._folder.read_beginning()

    @property
    def _reach(self) -> str:
        assert self._beginning
        step = self._beginning.step
        return f"reached step {step:.10g}" if step else f"{self._beginning.entries:,} entries"

    def _fail(self, cause: str) -> NoReturn:
        """The note makes the attempt fail even if the program catches the error."""
        self._fault = (
            f"the branch ignores its copy: {cause}. The program must resume from the XP's folder"
        )
        create_file(self._folder.ignored_file, self._fault.encode())
        raise IgnoredSource(self._fault)
