"""The records in an XP's `attempts` folder."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ..record import Record

Usage = dict[str, float]
"""What a program has used. docs/store.md has its keys."""


@dataclass(eq=False, repr=False)
class Attempt(Record):
    """One start of an XP's program. Written by the process that claimed it."""

    number: int
    host: str
    pid: int
    started: float
    python: str
    token: str | None = None
    job_id: str | None = None
    why: str = ""
    requeues: int = 0
    commit: str | None = None
    patch: str | None = None
    snapshot: str | None = None
    ended: float | None = None
    outcome: str | None = None
    """The value of an `Outcome`. None while the program runs."""
    exit_code: int | None = None
    cause: str = ""
    error: str = ""
    """The program's whole message, of which the cause has one line."""
    limit: str | None = None
    """memory or time, if the program ran out of one."""
    rank: int = 0
    """The rank whose log explains the outcome."""
    rules: int = 1
    inputs: dict[str, float] = field(default_factory=dict)
    """For each XP that it needed, when the attempt had started whose results it used."""
    race: dict[str, Any] = field(default_factory=dict)
    """If it ran in a race: the `metric`, a full run's `steps`, how many it had `reached` at its
    end, how many the XP has `repeated` or `inherited`, and whether it `overran` a verdict."""
    code: str | None = None
    """The `version` of its Sources, once it has ended."""
    continues: int | None = None
    """The first of the earlier attempts whose results it went on from."""
    gpus: float | None = None
    """How many it had. XPs that share one each have a fraction."""
    unreadable: bool = False
    """Whether some of its program's metrics cannot be read. Its `cause` then says which."""
    is_requeue: bool = False
    """Whether it goes on from an attempt that was requeued, or whose job was started again."""
    threads: str | None = None
    """Its OMP_NUM_THREADS."""
    usage: Usage = field(default_factory=dict)
    data: dict[str, Sequence[Any]] = field(default_factory=dict)
    """Once it has ended: the `Contents` of each data file behind its results."""
    project: str = ""
    """Where the relative paths of those start."""
    foreground: dict[str, Any] = field(default_factory=dict)
    """If it has no batch: what a manifest would say of how to import and run its main."""

    @classmethod
    def of(cls, fields: dict[str, Any]) -> Attempt:
        if "is_requeue" not in fields:  # Up to gridlib 0.2, only these words recorded it.
            fields["is_requeue"] = fields.get("why", "").startswith("requeued after: ")
        return super().of(fields)


@dataclass(eq=False, repr=False)
class Heartbeat(Record):
    """When an attempt was last alive. A file's own date would not survive a copy of the store."""

    by_host: float
    """By the clock that dated the attempt's start."""
    by_file_system: float


@dataclass(eq=False, repr=False)
class Sources(Record):
    """The project's files that an attempt's program has used. Written by its first rank."""

    root: str
    files: dict[str, str] = field(default_factory=dict)
    """Each one's digest, by its path from `root`. It is empty if the content is not known."""
    packages: dict[str, str] = field(default_factory=dict)
    """The version of each installed package that it has imported."""

    @property
    def version(self) -> str | None:
        """It ends in `?` if some file's content is not known."""
        if not any(self.files.values()):
            return None
        digest = hashlib.sha1(json.dumps(sorted(self.files.items())).encode()).hexdigest()[:8]
        return digest if all(self.files.values()) else f"{digest}?"


@dataclass(eq=False, repr=False)
class DataDigests(Record):
    """The data files that an attempt's parameters name. Written by its first rank."""

    project: str
    files: dict[str, Sequence[Any]]


@dataclass(eq=False, repr=False)
class Pruned(Record):
    """What `prune` has deleted of an XP's own files. Nothing may resume from the rest."""

    files: list[str]


@dataclass(eq=False, repr=False)
class HistoryState(Record):
    """What the processes that write a history have agreed on. Written under the history's lock."""

    attempt: float = 0
    """When the attempt began that last loaded or wrote the history."""
    written: bool = False
    """Whether that attempt has written, and so has decided how to go on."""
    inherited: int = 0
    """How many entries are from before it, until its first step replaces some."""
    has_steps: bool = False
    lost: int = 0
    """How many entries were set aside because a requeue started afresh."""
    repeated: int = 0
    """How many entries later attempts have had to push again, for any reason."""

    def is_written_by(self, attempt: Attempt) -> bool:
        return self.attempt == attempt.started and self.written

    def begin(self, attempt: Attempt, inherited: int) -> None:
        self.attempt = attempt.started
        self.written = True
        self.inherited = inherited


@dataclass(eq=False, repr=False)
class Followed(Record):
    """How much of a program's own files of metrics is in its history. Written by supervisors."""

    files: dict[str, list[int]] = field(default_factory=dict)
    """Each file's size when it was last read, and how many rows it had."""
    sources: dict[str, str] = field(default_factory=dict)
    """For each metric, the file or folder that has the right to its name."""
    renamed: dict[str, str] = field(default_factory=dict)
    """For each metric whose name was taken, what its file calls it."""
    checksums: dict[str, int] = field(default_factory=dict)
    """Of what was read of each text file."""
    cuts: dict[str, dict[str, int]] = field(default_factory=dict)
    """For each text file, the lines that a kill has left unfinished: their lengths, by offset."""
    replaced: dict[str, int] = field(default_factory=dict)
    """The size of each unreadable file in whose place a retry has written another."""


@dataclass(eq=False, repr=False)
class Trainings(Record):
    """Where the trainers that a program has attached can resume. Written by its first rank."""

    saved: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By name, in their order: the `checkpoint`, its `step`, and the `offset` of its steps."""
    evaluations: list[dict[str, Any]] = field(default_factory=list)
    """The entries that were logged outside the trainings, and that a later attempt may repeat."""
    provisional: list[dict[str, Any]] = field(default_factory=list)
    """Entries that are void if the program goes on to resume one of those trainings."""


@dataclass(eq=False, repr=False)
class Beginning(Record):
    """Where a branch leaves its source. It exists once the branch has the whole copy."""

    used: float
    """When the source's last attempt had started."""
    entries: int
    """How many of its history's first entries are its source's. Its writers keep that true."""
    step: float
    """It is 0 if a completed source has pushed no steps."""
    least_step: float
    """A program that starts before this step has not resumed."""


@dataclass(eq=False, repr=False)
class SilentEnd(Record):
    """How a job ended without an outcome, kept for when the scheduler forgets. Disposable."""

    token: str
    attempt: int
    state: str
    cause: str
    limit: str | None
