"""Following a program's metrics for one attempt, and knowing what could not be read.

The supervisor does it, since it also sees what a program writes as it exits or is killed.
"""

import contextlib
import copy
import os
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from ...experiment.attempt.branch_check import BranchCheck
from ...experiment.attempt.claim import Claim
from ...experiment.attempt.link import Link, note_unreadable
from ...experiment.attempt.outcome import HALTS, Outcome
from ...secrets import hidden_in_message
from ...store.files import Stamp, read_tail, stamp
from ...store.xp.attempts import Attempt, Followed
from ...text import summarize
from .copier import Copier
from .event_file import EventFile
from .file import MetricFile
from .globs import EVENTS, matching_files
from .text_file import FORMATS, TextFile
from .tracks import is_alike

POLL_S = 0.25


class MetricsFollower:
    """It is made before the program starts."""

    def __init__(self, claim: Claim, globs: Sequence[str]) -> None:
        self._claim = claim
        self._folder = claim.folder
        self._globs = globs
        self._files: dict[Path, MetricFile] = {}
        self._stamps_at_start: dict[Path, Stamp | None] = {}
        self._error = ""
        """What went wrong in the last look, other than in a file's content."""
        self._poll_at = 0.0
        self._looking = threading.Lock()
        self.problem = ""
        """Why the history is not all that the program has reported. It must then not complete."""
        previous = Attempt.read_if_whole(self._folder.attempt_file(claim.attempt.number - 1))
        goes_on = claim.attempt.is_requeue or (previous and previous.outcome in HALTS)
        self._is_a_retry = bool(previous) and not goes_on
        """Whether the user has started it again, and so may have mended something."""
        if self._is_a_retry:
            Path(self._folder.unreadable_file).unlink(missing_ok=True)
        if globs:
            self._catch_up(previous)

    def poll(self) -> None:
        if time.monotonic() >= self._poll_at:
            self.look()

    def look(self) -> None:
        """From any thread, until `finish` is called."""
        with self._looking:
            began = time.monotonic()
            # Only at the end is it known which metrics a trainer reports itself.
            if self._globs and not self._has_a_trainer():
                self._copy(is_whole=False)
            self._report(self._unreadable())
            self._poll_at = began + max(POLL_S, 10 * (time.monotonic() - began))

    def finish(self, succeeded: bool) -> None:
        if self._globs:
            self._copy(is_whole=succeeded)
        problem = self._unreadable()
        if problem and not self._error:  # After a requeue the file may be gone, but not the gap.
            with contextlib.suppress(OSError):
                note_unreadable(Link(self._folder), problem)
        self._report(problem)
        if succeeded and self._globs and not problem:
            self._check_for_metrics()

    def _catch_up(self, previous: Attempt | None) -> None:
        """What is unread belongs to the attempt before, whose supervisor was killed."""
        self._record = Followed.read_if_whole(self._folder.followed_file) or Followed()
        self._saved = copy.deepcopy(self._record)
        self._copier = Copier(self._folder, self._record, broke_off=True)
        self._copy(is_whole=bool(previous and previous.exit_code == 0))
        for file in self._files.values():
            self._stamps_at_start[file.path] = file.stamp
            file.begin_attempt()
        self._save()
        broke_off = not previous or previous.outcome != Outcome.COMPLETED
        self._copier = Copier(self._folder, self._record, broke_off, BranchCheck(self._folder))

    def _copy(self, is_whole: bool) -> None:
        self._error = ""
        try:
            for path in filter(_is_readable, matching_files(self._folder, self._globs)):
                self._read(path, is_whole)
            if self._claim.displaced():
                return
            self._copier.copy(self._files.values(), self._has_a_trainer())
            for file in self._files.values():
                if file.problem and self._is_replaced(file):
                    self._record.replaced[str(file.name)] = os.path.getsize(file.path)
        except Exception as error:  # Nothing here may bring down the supervisor, and its program.
            self._error = f"they cannot be copied to the history: {summarize(error)}"
        else:
            self._save()

    def _save(self) -> None:
        if self._record != self._saved:
            with contextlib.suppress(OSError):  # The next attempt then reads some rows again.
                self._record.write(self._folder.followed_file)
                self._saved = copy.deepcopy(self._record)

    def _read(self, path: Path, is_whole: bool) -> None:
        now = stamp(path)
        name = path.relative_to(self._folder.path)
        try:
            if path not in self._files:
                kind = EventFile if EVENTS in path.name else TextFile
                self._files[path] = kind(path, name, self._record)
            file = self._files[path]
            if is_whole or now != file.stamp:
                file.read(is_whole)
                file.stamp = now
        except FileNotFoundError:  # It is just being replaced.
            return
        except Exception as error:
            self._error = f"{name}: {summarize(error)}"

    def _unreadable(self) -> str:
        problem = read_tail(self._folder.unreadable_file) or self._error
        if problem or not self._globs:
            return problem
        for file in self._files.values():
            now = file.problem and stamp(file.path)
            if now and now[1] != self._record.replaced.get(str(file.name)):
                return file.problem
        return self._copier.problem

    def _is_replaced(self, file: MetricFile) -> bool:
        """A mended program may leave its broken file behind, and begin a new one."""
        is_untouched = stamp(file.path) == self._stamps_at_start.get(file.path)
        others = (other for other in self._files.values() if other.rows and other is not file)
        has_a_successor = any(is_alike(other.source, file.source) for other in others)
        return self._is_a_retry and file.path.exists() and is_untouched and has_a_successor

    def _check_for_metrics(self) -> None:
        """Only a file that the user has named, and that has content, must have some.

        A stage may have no metrics, and a glob may match more than was meant.
        """
        named = [self._folder.path / glob for glob in self._globs]
        for path in named:
            if path.is_file() and not _is_readable(path):
                suffixes = ", ".join(FORMATS)
                self._report(f"{path.name}: it is neither TensorBoard's, nor one of {suffixes}")
                return
        history = stamp(self._folder.history_file)
        has_metrics = bool(history and history[1])
        notes = []
        for file in self._files.values():
            note = f"{file.name}: no metrics were found in it. {file.expected}"
            is_meant = file.path in named or file.line_count > 1 or not has_metrics
            if file.path in named and file.line_count > 1 and not file.has_metrics:
                self._report(note)
                return
            if is_meant and not file.has_metrics:
                notes.append(note)
        if not has_metrics:
            notes.append(f"metrics_from found no metrics in {', '.join(self._globs)}")
        self._show(notes[0] if notes else "")

    def _has_a_trainer(self) -> bool:
        return os.path.exists(self._folder.trainings_file)

    def _report(self, problem: str) -> None:
        if problem:  # It may quote what the program has written.
            secrets = self._claim.record.secrets()
            problem = hidden_in_message(f"unreadable metrics: {problem}", secrets)
        if problem != self.problem:
            self.problem = problem
            self._show(problem)

    def _show(self, text: str) -> None:
        """In the XP's row, which has it from the attempt's record, and in its log."""
        attempt = self._claim.attempt
        if attempt.cause == text:
            return
        attempt.cause = text
        attempt.unreadable = bool(self.problem)
        with contextlib.suppress(OSError):
            if not self._claim.displaced():
                attempt.write(self._folder.attempt_file(attempt.number))
            if text:
                os.write(self._claim.log, f"gridlib: {text}\n".encode(errors="replace"))


def _is_readable(path: Path) -> bool:
    return EVENTS in path.name or path.suffix.lower() in FORMATS
