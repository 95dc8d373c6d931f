"""Where everything lies in an XP's folder."""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import json
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ...errors import StoreError
from ...secrets import file_mode
from ..files import AnyPath, create_file, list_folder, read_file, replace_file, stamp
from .attempts import Attempt, Beginning, HistoryState, Pruned, Sources
from .record import XPRecord

RECORD = ".xp.json"
ARGV = ".argv.json"
PUBLISHED = ".published"
_ATTEMPTS = "attempts"
_HISTORY = "history.jsonl"
_DORA_HISTORY = "history.json"
_ANNOTATIONS = ".annotations"
BEHIND_A_STATE = (RECORD, _ATTEMPTS)
"""An XP that has ended keeps its state until the stamp of one of these changes."""
BEHIND_A_ROW = (*BEHIND_A_STATE, _HISTORY, _DORA_HISTORY, _ANNOTATIONS)
SIG_PATTERN = re.compile(r"[0-9a-f]{8,40}")
_GRIDLIBS = re.compile(
    r"history\.jsonl|attempts"
    r"|\.(xp\.json|argv\.json|annotations|published|(secret|ignored)-\w+|\w+\.tmp)"
)
_OF_ONE_RUN = ("job.json", "job.pkl", "submitit", ".hydra", "wandb")
"""What Dora, Hydra and W&B keep in an XP's folder. A copy would pass for that other run."""


class _Inside:
    """An attribute of an XPFolder: the path of a file in it, as text."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, folder: XPFolder, _: object) -> str:
        return f"{folder._text}/{self._name}"


class XPFolder:
    """What is done for every XP of a grid works on text, which is faster than on a Path."""

    _record_file = _Inside(RECORD)
    _argv_file = _Inside(ARGV)
    annotations = _Inside(_ANNOTATIONS)
    history_file = _Inside(_HISTORY)
    dora_history_file = _Inside(_DORA_HISTORY)
    silent_end_file = _Inside("attempts/verdict.json")
    halt_file = _Inside("attempts/halt.json")
    tracker_file = _Inside("attempts/tracker.url")
    tracker_step_file = _Inside("attempts/tracker.step")
    trainings_file = _Inside("attempts/trainings.json")
    followed_file = _Inside("attempts/followed.json")
    unreadable_file = _Inside("attempts/unreadable.txt")
    history_lock = _Inside("attempts/.history.lock")
    history_state_file = _Inside("attempts/history.state.json")
    beginning_file = _Inside("attempts/branch.json")
    pruned_file = _Inside("attempts/pruned.json")
    ignored_file = _Inside("attempts/ignored.txt")

    def __init__(self, path: AnyPath) -> None:
        self._text = str(path)

    @property
    def path(self) -> Path:
        return Path(self._text)

    def exists(self) -> bool:
        return os.path.exists(self._text)

    def record_stamp(self) -> object:
        """Changes whenever the record does. None if there is none."""
        return stamp(self._record_file)

    def dora_job_file(self) -> Path | None:
        """There is one if Dora has launched the XP."""
        names = (f"{self._text}/job.json", f"{self._text}/job.pkl")
        return next(map(Path, filter(os.path.exists, names)), None)

    @property
    def attempts(self) -> Path:
        return self.path / _ATTEMPTS

    @property
    def published(self) -> Path:
        return self.path / PUBLISHED

    @property
    def publishing(self) -> Path:
        """For what is not a checkpoint yet. It is removed after each attempt."""
        return self.published / ".staged"

    @property
    def ever_published(self) -> Path:
        """It has an empty file for each step, which stays if that checkpoint is deleted."""
        return self.attempts / "published"

    def read_beginning(self) -> Beginning | None:
        return Beginning.read(self.beginning_file)

    def inherited_entries(self) -> int:
        """How many of its history's first entries a branch has from its source."""
        beginning = Beginning.read_if_whole(self.beginning_file)
        return beginning.entries if beginning else 0

    def has_copied_its_source(self) -> bool:
        """A copy that the program has ignored may be overwritten, and so does not count."""
        is_spoilt = any(map(os.path.exists, (self.ignored_file, self.pruned_file)))
        return not is_spoilt and os.path.exists(self.beginning_file)

    def pruned_files(self) -> list[str]:
        """What `prune` has deleted of its program's files since it last started afresh."""
        try:
            return (Pruned.read(self.pruned_file) or Pruned([])).files
        except StoreError:  # Nothing tells which they were.
            return ["files"]

    def unique_name(self) -> str:
        """The same across requeues and retries, and another after a clear."""
        first = self.read_attempt(1)
        birth = hashlib.sha1(repr(first and first.started).encode()).hexdigest()[:6]
        return f"{self.path.name}-{birth}"

    @property
    def work_record_file(self) -> Path:
        return self.attempts / "work.json"

    def attempt_file(self, number: int) -> Path:
        return self.attempts / f"{number}.json"

    def heartbeat_file(self, number: int) -> Path:
        return self.attempts / f"{number}.heartbeat.json"

    def log_file(self, number: int, rank: int = 0) -> Path:
        return Path(self.log_name(number, rank))

    def log_name(self, number: int, rank: int = 0) -> str:
        name = f"{number}.rank{rank}" if rank else number
        return f"{self._text}/attempts/{name}.log"

    def ranks_of(self, number: int) -> int:
        return 1 + len(list(self.attempts.glob(f"{number}.rank*.log")))

    def config_file(self, number: int) -> Path:
        """The config, for a command that reads it from a file."""
        return self.attempts / f"{number}.config.json"

    def sources_file(self, number: int) -> str:
        return f"{self._text}/attempts/{number}.code.json"

    def read_sources(self, number: int) -> Sources | None:
        return Sources.read_if_whole(self.sources_file(number))

    def data_file(self, number: int) -> str:
        return f"{self._text}/attempts/{number}.data.json"

    def metrics_file(self, number: int, rank: int) -> Path:
        """Where a command appends its metrics, while it runs."""
        return self.attempts / f"{number}.rank{rank}.metrics.jsonl"

    def wandb_notes_file(self, number: int, rank: int) -> Path:
        """Where the W&B runs of a command tell of themselves, while it runs."""
        return self.attempts / f"{number}.rank{rank}.wandb.jsonl"

    def is_gridlibs(self, path: Path) -> bool:
        """For a path below the folder."""
        return any(map(_GRIDLIBS.fullmatch, path.relative_to(self.path).parts[:1]))

    def programs_files(self) -> list[str]:
        """The names of what the program has saved."""
        names = [name for name in os.listdir(self._text) if not _GRIDLIBS.fullmatch(name)]
        record = self.record_if_readable()
        if self.dora_job_file() or (record and record.exports_history):
            names = [name for name in names if name != "history.json"]
        return sorted(name for name in names if name not in _OF_ONE_RUN)

    def files_set_aside(self) -> list[Path]:
        return sorted(self.path.glob(".ignored-*"))

    def set_programs_files_aside(self, *more: Path) -> None:
        """`more` must have its work folder."""
        place = self.path / f".ignored-{self.last_attempt_number()}"
        for path in (*(self.path / name for name in self.programs_files()), *more):
            if os.path.lexists(path):
                place.mkdir(exist_ok=True)
                path.rename(place / path.name)
        self.work_record_file.unlink(missing_ok=True)

    def stop_file(self, number: int) -> Path:
        """Cancels an attempt whose record cannot take the mark. It is empty, for a full disk."""
        return self.attempts / f"{number}.stop"

    def asked_file(self, number: int) -> Path:
        """It exists once the program has called `should_stop`, and is empty until that says so."""
        return self.attempts / f"{number}.asked"

    def read_history_state(self) -> HistoryState:
        """Damage must not stop a push, and the next one writes it again."""
        return HistoryState.read_if_whole(self.history_state_file) or HistoryState()

    @contextlib.contextmanager
    def changing_history_state(self) -> Iterator[HistoryState]:
        """What is changed in it is stored, for the attempt's other processes to see."""
        stored = self.read_history_state()
        state = replace(stored)
        yield state
        if state != stored:
            state.write(self.history_state_file)

    def set_history_aside(self, path: str) -> None:
        """Keep a history that is about to be replaced."""
        self.attempts.mkdir(exist_ok=True)
        stem = f"history.before-{self.last_attempt_number()}"
        taken = len([name for name in list_folder(self.attempts) if name.startswith(f"{stem}.")])
        for number in itertools.count(taken + 1):
            name = f"{stem}.{number}" if number > 1 else stem
            if create_file(self.attempts / f"{name}{Path(path).suffix}", read_file(path)):
                break

    def histories_set_aside(self) -> list[Path]:
        """The oldest first."""
        names = [name for name in list_folder(self.attempts) if name.startswith("history.before-")]
        names.sort(key=lambda name: [int(number) for number in re.findall("[0-9]+", name)])
        return [self.attempts / name for name in names]

    def read_record(self) -> XPRecord | None:
        return XPRecord.read(self._record_file)

    def record_if_readable(self) -> XPRecord | None:
        """Observing the XP reports the damage."""
        return XPRecord.read_if_whole(self._record_file)

    def read_argv(self) -> list[str] | None:
        try:
            argv = json.loads(read_file(self._argv_file))
        except (FileNotFoundError, NotADirectoryError):
            return None
        except PermissionError:
            raise StoreError(
                f"Only its owner may read {self._argv_file}, as when it has a secret."
            ) from None
        except (OSError, ValueError):
            argv = None
        if not isinstance(argv, list):
            raise StoreError(f"{self._argv_file} is not a JSON list of arguments. Repair it.")
        return [str(word) for word in argv]

    def argv_if_readable(self) -> list[str] | None:
        with contextlib.suppress(StoreError):
            return self.read_argv()
        return None

    def write_argv(self, argv: list[str]) -> None:
        replace_file(self._argv_file, json.dumps(argv).encode(), mode=file_mode(argv))

    def write_record(self, record: XPRecord, previous: XPRecord | None) -> None:
        if previous is None:
            with contextlib.suppress(FileExistsError):
                os.mkdir(self._text)
        else:
            record.other_keys = previous.other_keys
        if previous is None or previous.argv != record.argv:
            self.write_argv(record.argv)
        record.write(self._record_file)

    def last_attempt_number(self) -> int:
        names = [name.removesuffix(".json") for name in list_folder(f"{self._text}/attempts")]
        return max(map(int, filter(str.isdecimal, names)), default=0)

    def has_attempt(self, number: int) -> bool:
        return os.access(f"{self._text}/attempts/{number}.json", os.F_OK)

    def read_attempt(self, number: int) -> Attempt | None:
        return Attempt.read(f"{self._text}/attempts/{number}.json")

    def forget_attempt(self, number: int) -> None:
        """The next one gets its number."""
        for file in (self.sources_file(number), self.data_file(number), self.attempt_file(number)):
            Path(file).unlink(missing_ok=True)

    def last_attempt(self) -> Attempt | None:
        number = self.last_attempt_number()
        return self.read_attempt(number) if number else None

    def last_start(self) -> float:
        attempt = self.last_attempt()
        return attempt.started if attempt else 0
