"""What is left to do of a grid's latest launch."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ..secrets import secrets_in
from .batches import Batch, new_token
from .files import list_folder, read_file, replace_file
from .record import Record


class Choice(NamedTuple):
    """One call of `launcher.best`."""

    candidates: list[str]
    is_made: bool
    latest: float = 0
    """If it is made: when the last of the candidates' attempts had started."""

    def run_since(self, started: Mapping[str, float]) -> list[str]:
        """The candidates that have run again since it was made, by their last attempts' starts."""
        return [s for s in self.candidates if self.is_made and started.get(s, 0) > self.latest]


@dataclass(eq=False, repr=False)
class Outlook(Record):
    """What an explorer has said beyond its XPs."""

    choices: list[Choice] = field(default_factory=list)
    rows: list[dict[str, Any]] = field(default_factory=list)
    """For the table, the XPs that have no signature until a choice is made."""
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    superseded: list[str] = field(default_factory=list)
    """XPs that the grid still holds, and that the explorer no longer declares."""
    searches: list[list[str]] = field(default_factory=list)
    """For each search with trials left to propose, those that are under way. When one of them
    ends, the explorer must run again; with none, at once."""
    directions: dict[str, str] = field(default_factory=dict)
    """`min` or `max`, for the metric of each search."""
    certain: int | None = None
    """How many of its XPs it had declared when it first asked for something that can be unknown."""

    def __post_init__(self) -> None:
        self.choices = [Choice(*choice) for choice in self.choices]

    def add_row(self, main: str | None, name: str, note: str, is_blocked: bool) -> None:
        state = "blocked" if is_blocked else "pending"
        self.rows.append({"main": main or "", "name": name, "note": note, "state": state})

    @property
    def is_decided(self) -> bool:
        return not self.searches and all(choice.is_made for choice in self.choices)

    @property
    def needs_explorer(self) -> bool:
        """Whether a later pass may have to run it. Even a choice that is made may be made again."""
        return bool(self.choices or self.directions)

    @property
    def is_whole(self) -> bool:
        """Whether the explorer has declared all that it ever will."""
        return not (self.rows or self.problems) and self.is_decided


@dataclass(eq=False, repr=False)
class Agenda(Outlook):
    """What is left to do of a grid's latest launch. Written under the store's lock.

    `held`, `queued` and `paused` are an index of the XPs' own records. A pass can build it again.
    """

    launch: dict[str, Any] = field(default_factory=dict)
    """A manifest without XPs: the launch's backend, user, host and code."""
    python: str = ""
    root: str = ""
    """The folder of the launch's settings."""
    settings: dict[str, Any] = field(default_factory=dict)
    asked: dict[str, Any] = field(default_factory=dict)
    patterns: list[list[str]] = field(default_factory=list)
    """An XP that the explorer declares later is launched if it matches all of one of these."""
    left_out: list[str] = field(default_factory=list)
    to_retry: list[str] = field(default_factory=list)
    """XPs that --retry or --clear has left, to launch if the explorer declares them again."""
    is_indexed: bool = False
    held: dict[str, list[Any]] = field(default_factory=dict)
    """XPs that no scheduler has: each one's digest of resources, and the needs that it awaits."""
    queued: dict[str, list[str]] = field(default_factory=dict)
    """XPs that are under way: each one's digest of resources, and its batch."""
    paused: dict[str, str] = field(default_factory=dict)
    """XPs that have given up their job until their race is decided, with their resources too."""
    has_pauses: bool = False
    """Whether a race of the grid's may yet pause an XP."""
    caps: dict[str, int] = field(default_factory=dict)
    """How many XPs `array_parallelism` allows at once, by digest of resources."""
    alarms: list[str] = field(default_factory=list)
    """XPs whose start calls for a pass."""
    is_full: bool = False
    """Whether the site had no room at the last try."""
    guard: str | None = None
    idle: int = 0
    """How many guards in a row have found nothing under way."""
    errors: dict[str, str] = field(default_factory=dict)
    """The last one of each part of a pass."""
    is_cancelled: bool = False
    is_finished: bool = False
    """Whether nothing was left, so that the `on_finish` command has had its one run."""

    USERS_FIELDS = ("launch", "settings", "asked", "patterns")

    def secrets(self) -> frozenset[str]:
        """The launch's own `token` is none."""
        return secrets_in(Batch._users_part(self.launch), self.settings, self.asked, self.patterns)

    def awaits(self, sig: str) -> bool:
        return sig in self.queued or sig in self.held or sig in self.paused


class AgendaFolder:
    """A grid has one only once something of it had to wait."""

    def __init__(self, path: Path, environment_file: Path) -> None:
        self.path = path
        self.name = path.name
        self.explorer_file = path / "explorer.pkl"
        self.log_file = path / "passes.log"
        self.next_lock = path / "next.lock"
        self.pass_lock = path / "pass.lock"
        self._file = path / "agenda.json"
        self._ended = path / "ended"
        self._environment_file = environment_file

    def read(self) -> Agenda | None:
        return Agenda.read(self._file)

    def read_if_whole(self) -> Agenda | None:
        """No result is in it, and the next launch writes it again."""
        return Agenda.read_if_whole(self._file)

    def write(self, agenda: Agenda) -> None:
        self._ended.mkdir(parents=True, exist_ok=True)
        agenda.write(self._file)

    def is_open(self) -> bool:
        """Whether unattended passes are to go on with it."""
        return self._environment_file.exists()

    def open(self, environment: dict[str, str]) -> None:
        """Keep the environment for those passes. Only its user can read it."""
        self._environment_file.parent.mkdir(parents=True, exist_ok=True)
        replace_file(self._environment_file, json.dumps(environment).encode(), mode=0o600)

    def close(self) -> None:
        self._environment_file.unlink(missing_ok=True)

    def environment(self) -> dict[str, str]:
        return dict(json.loads(read_file(self._environment_file)))

    def mark_ended(self, sigs: Iterable[str]) -> None:
        """Each mark is a new file, so a pass that removes those it has read cannot lose one."""
        for sig in sigs:
            (self._ended / f"{sig}.{new_token()}").touch()

    def marks(self) -> dict[Path, str]:
        return {self._ended / name: name.partition(".")[0] for name in list_folder(self._ended)}
