"""The store's versioned JSON records. Each file has one writer and is replaced atomically."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, TypeVar

from ..errors import StoreError
from ..secrets import secrets_in
from .files import AnyPath, create_file, parsed, read_file, replace_file
from .vault import locked_away, revealed

FORMAT_VERSION = 1
RULES = 2
"""The present rules by which arguments become a config. gridlib 0.1 had rules 1."""

R = TypeVar("R", bound="Record")


@dataclass(eq=False, repr=False)
class Record:  # noqa: PLW1641
    """Its `__eq__` and `__repr__` serve all records. Making each its own would slow every start."""

    other_keys: dict[str, Any] = field(default_factory=dict, kw_only=True)
    """What a later gridlib has added. It is written back as it was."""
    USERS_FIELDS: ClassVar[tuple[str, ...]] = ()
    """Those that have the user's own values, and so may have a secret."""

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and vars(self) == vars(other)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({vars(self)})"

    @classmethod
    def read(cls: type[R], path: AnyPath) -> R | None:
        """The record at `path`, or None if there is none. Raises StoreError if it is unreadable."""
        try:
            data = read_file(path)
            fields = parsed(data)
            if cls.USERS_FIELDS and b"(hidden " in data:
                fields |= revealed(cls._users_part(fields), path)
            if fields.pop("version") > FORMAT_VERSION:
                raise StoreError(f"{path} was written by a newer gridlib. Upgrade to read it.")
            return cls.of(fields)
        except FileNotFoundError:
            return None
        except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
            raise StoreError(f"{path} is unreadable ({error}).") from None

    @classmethod
    def read_if_whole(cls: type[R], path: AnyPath) -> R | None:
        """For a caller that can go on without the record. None if it is unreadable, too."""
        try:
            return cls.read(path)
        except StoreError:
            return None

    @classmethod
    def of(cls: type[R], fields: dict[str, Any]) -> R:
        if tuple(fields) == cls.__match_args__:  # As usual. Keywords take three times as long.
            return cls(*fields.values())
        known = cls.__dataclass_fields__.keys()
        others = {key: fields.pop(key) for key in fields.keys() - known}
        return cls(**fields, other_keys=others)

    def write(self, path: AnyPath, *, durable: bool = False, mode: int = 0o666) -> None:
        replace_file(path, self._encoded(path), durable=durable, mode=mode)

    def create(self, path: AnyPath) -> bool:
        return create_file(path, self._encoded(path))

    def as_dict(self) -> dict[str, Any]:
        fields = dict(vars(self))
        return {**fields.pop("other_keys"), **fields}

    def secrets(self) -> frozenset[str]:
        return secrets_in(self._users_part(vars(self)))

    @classmethod
    def _users_part(cls, fields: dict[str, Any]) -> dict[str, Any]:
        return {name: fields[name] for name in cls.USERS_FIELDS if name in fields}

    def _encoded(self, path: AnyPath) -> bytes:
        fields = self.as_dict()
        if self.USERS_FIELDS and (secrets := self.secrets()):
            fields |= locked_away(self._users_part(fields), secrets, path)
        return json.dumps({"version": FORMAT_VERSION, **fields}).encode() + b"\n"


@dataclass(eq=False, repr=False)
class XPRecord(Record):
    """What an XP is, and which job may run it. Written by launchers, under the store's lock."""

    sig: str
    main: str
    argv: list[str]
    delta: list[list[Any]]
    config: dict[str, Any]
    interpolations: dict[str, Any] = field(default_factory=dict)
    """The values of `config` that are computed from others, as they are written."""
    exports_history: bool = False
    """Whether each attempt also leaves the history in Dora's format."""
    dora_job: str | None = None
    """The last job of Dora's, once gridlib has launched the XP in its place."""
    kept: dict[str, Any] = field(default_factory=dict)
    """Values that the XP ran with, where the user kept it through a changed default."""
    began_with: dict[str, Any] = field(default_factory=dict)
    """The same, once the XP has been launched again with the new default."""
    token: str | None = None
    """The one batch that may run the XP. A job of any other batch leaves it alone."""
    index: int = 0
    after: int = 0
    """How many attempts had started when the batch was made."""
    redo: bool = False
    """Whether the batch is to run the XP although one of those attempts completed."""
    asked: str = ""
    """A digest of the resources that the grid declared. Empty until the XP is first launched."""
    grown: dict[str, Any] = field(default_factory=dict)
    why: str = ""
    cancelled: float | None = None
    dropped: bool = False
    """Whether it was gridlib that cancelled it, so that declaring it is enough to run it again."""
    pulled: dict[str, Any] | None = None
    """For a copy of a cluster's XP, how it stood there. See docs/store.md."""
    rules: int = 1
    needs: list[str] = field(default_factory=list)
    """The XPs that must have completed before it starts."""
    races: list[dict[str, Any]] = field(default_factory=list)
    """For each race that it is in, an `Entrant`."""
    input_paths: list[str] = field(default_factory=list)
    """What it is given of its needs' folders, as in `97d170e1/model.pt`."""
    digests: dict[str, str] = field(default_factory=dict)
    """Of what reaches its program beside its config. See `Experiment.digests`."""
    notebook: dict[str, str] = field(default_factory=dict)
    """If no module has its main: where that is from, and a digest of its `code`."""

    USERS_FIELDS = ("argv", "delta", "config", "interpolations", "kept", "began_with")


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
    limit: str | None = None
    """memory or time, if the program ran out of one."""
    rank: int = 0
    """The rank whose log explains the outcome."""
    rules: int = 1
    inputs: dict[str, float] = field(default_factory=dict)
    """For each XP that it needed, when the attempt had started whose results it used."""
    race: dict[str, Any] = field(default_factory=dict)
    """If it ran in a race: the `metric`, a full run's `steps`, how many it had `reached` at its
    end, how many the XP has `repeated`, and whether it `overran` a verdict."""
    code: str | None = None
    """The `version` of its Sources, once it has ended."""
    continues: int | None = None
    """The first of the earlier attempts whose results it went on from."""
    gpus: float | None = None
    """How many it had. XPs that share one each have a fraction."""
    unreadable: bool = False
    """Whether some of its program's metrics cannot be read. Its `cause` then says which."""

    @property
    def is_requeue(self) -> bool:
        return self.why.startswith("requeued")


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

    @property
    def version(self) -> str | None:
        """It ends in `?` if some file's content is not known."""
        if not any(digests := self.files.values()):
            return None
        whole = hashlib.sha1(json.dumps(sorted(self.files.items())).encode()).hexdigest()
        return whole[:8] + "?" * (not all(digests))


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
class Halt(Record):
    """A race's word that an attempt may not go on. It outlives a supervisor that is killed."""

    attempt: int
    state: str
    step: float
    note: str


class Entrant(NamedTuple):
    """An XP's place in a race: all that its supervisor needs, whatever the race's size."""

    grid: str
    race: str
    rule: dict[str, Any]
    team: list[str]
    is_spared: bool
    """Whether the grid also declares it outside its races."""


@dataclass(eq=False, repr=False)
class RaceRecord(Record):
    """Who competes in a race. Written under the store's lock, and read only by passes."""

    rule: dict[str, Any]
    teams: list[list[str]]
    to_come: int = 0
    """How many more a search will propose."""


@dataclass(eq=False, repr=False)
class Proposals(Record):
    """What a grid's searches have proposed. Written under the store's lock, before the XPs."""

    searches: list[dict[str, Any]] = field(default_factory=list)
    """Each has its `seed`, its `key` and its `trials`. See docs/store.md."""
    written: int = 0
    """How many trials it had when it was last written."""

    USERS_FIELDS = ("searches",)

    def secrets(self) -> frozenset[str]:
        """A search's own `key` is none."""
        return secrets_in([trial["params"] for log in self.searches for trial in log["trials"]])

    @property
    def size(self) -> int:
        return sum(len(search["trials"]) for search in self.searches)


@dataclass(eq=False, repr=False)
class SilentEnd(Record):
    """How a job ended without an outcome, kept for when the scheduler forgets. Disposable."""

    token: str
    attempt: int
    state: str
    cause: str
    limit: str | None


@dataclass(eq=False, repr=False)
class Batch(Record):
    """A batch's manifest: all that its jobs need. Written before the scheduler hears of it."""

    token: str
    backend: str
    user: str
    uid: int
    created: float
    host: str = ""
    command_line: list[str] = field(default_factory=list)
    grid: str = ""
    sweep_files: list[str] = field(default_factory=list)
    sigs: list[str] = field(default_factory=list)
    argvs: list[list[str]] = field(default_factory=list)
    resources: dict[str, Any] = field(default_factory=dict)
    main: str | None = None
    """`module:name`, or None for a main that is pickled beside the manifest."""
    preloads: list[str] = field(default_factory=list)
    cwd: str = ""
    sys_path: list[str] = field(default_factory=list)
    repository: str | None = None
    commit: str | None = None
    patch: str | None = None
    snapshot: str | None = None
    snapshot_commands: list[str] = field(default_factory=list)
    policy: str | None = None
    """The `code` policy of its launch, which a retry from the store obeys too."""
    grids_may_change: bool = False
    trackers: dict[str, Any] = field(default_factory=dict)
    metrics_from: list[str] = field(default_factory=list)
    workers: int | None = None
    job_id: str | None = None
    """None until the scheduler is known to have accepted the batch."""
    cluster: str | None = None
    """The cluster that Slurm's commands must be sent to, if not the default one."""
    site: str | None = None
    """The name of the cluster that it was launched from."""
    refusal: str = ""
    held: bool = False
    """Whether its XPs wait for what they need, or for room at the site. A later pass goes on."""
    has_work_folders: bool = False
    """Whether each XP works in a folder of its own, and not in the snapshot itself."""

    USERS_FIELDS = ("command_line", "argvs", "resources", "snapshot_commands", "trackers")

    @property
    def per_job(self) -> int:
        packed = self.resources.get("per_job") or self.resources.get("parallel")
        return int(packed) if packed and self.backend == "slurm" else 1

    def job_of(self, index: int) -> int:
        """The task of the array that runs the XP at `index`."""
        return index // self.per_job

    def job_id_of(self, index: int) -> str:
        return f"{self.job_id}_{self.job_of(index)}"

    def indices_of(self, job: int) -> range:
        return range(len(self.sigs))[job * self.per_job : (job + 1) * self.per_job]


@dataclass(eq=False, repr=False)
class GridRecord(Record):
    """A grid's XPs in the order of its table. The links say which of them it holds."""

    sigs: list[str]
    archived: bool = False
    has_hook: bool = False
    """Whether its explorer makes the rows' metrics, so that the store alone may give others."""
    added_by: dict[str, list[str]] = field(default_factory=dict)
    """The XPs that each user has brought into the grid, by `name:uid`."""

    def users_by_sig(self) -> dict[str, str]:
        return {sig: user for user, sigs in self.added_by.items() for sig in sigs}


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


@dataclass(eq=False, repr=False)
class SnapshotRecord(Record):
    """The files that were put into a snapshot or a work folder, with their modification times."""

    files: dict[str, int]


@dataclass(eq=False, repr=False)
class SentRecord(Record):
    """The code that was last sent to a project folder over SSH."""

    files: dict[str, list[str]]
    """Each file's digest. While it is being replaced, both."""
    commit: str | None = None
    patch: str = ""
    """In Base64."""
    changed: list[str] = field(default_factory=list)
    pushed: bool = False


@dataclass(eq=False, repr=False)
class Restoring(Record):
    """A restore that has begun. It is removed at the end, so that an interrupted one can go on."""

    names: list[str]
    """What the user asked for."""
    folders: list[list[str]]
    """The stamp and the signature of each folder that this stood for."""
    stamp: str
    """Where the folders go that are in the way."""


@dataclass(eq=False, repr=False)
class Aliases(Record):
    """Signatures that are not the first 8 digits of their delta's digest, by that digest."""

    sigs: dict[str, str] = field(default_factory=dict)
