"""The agenda: what is left to do of a grid's latest launch. A grid has one if anything waits."""

from __future__ import annotations

import enum
import json
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import StoreError
from ..secrets import secrets_in
from .batches import Batch, new_token
from .files import list_folder, read_file, replace_file
from .record import Record


class Choice(NamedTuple):
    """One call of `launcher.best`, or of its one candidate's `checkpoints`."""

    candidates: list[str]
    is_made: bool
    latest: float = 0
    """If it is made: when the last of the candidates' attempts had started."""
    steps: list[int] | None = None
    """For `checkpoints`: those that the explorer was told."""
    news: int = 0
    """How many have been published since."""

    @property
    def is_a_listing(self) -> bool:
        return self.steps is not None

    def run_since(self, started: Mapping[str, float]) -> list[str]:
        """The candidates that have run again since it was made, by their last attempts' starts."""
        if not self.is_made:
            return []
        return [sig for sig in self.candidates if started.get(sig, 0) > self.latest]


class LaterRow(NamedTuple):
    """An XP that has no signature until a choice is made."""

    main: str
    name: str
    note: str
    state: str


@dataclass
class Outlook:
    """What an explorer has said beyond its XPs. Only the step that runs it adds to this."""

    choices: list[Choice] = field(default_factory=list)
    rows: list[LaterRow] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    checks: list[str] = field(default_factory=list)
    """What casts doubt on its winners."""
    problems: list[str] = field(default_factory=list)
    superseded: list[str] = field(default_factory=list)
    """XPs that the grid still holds, and that the explorer no longer declares."""
    searches: list[list[str]] = field(default_factory=list)
    """For each search with trials left to propose, those that are under way. When one of them
    ends, the explorer must run again; with none, at once."""
    directions: dict[str, str] = field(default_factory=dict)
    """`min` or `max`, for the metric of each search."""
    takers: list[str] = field(default_factory=list)
    """A digest of the resources of each kind of XP that takes a checkpoint."""
    certain: int | None = None
    """How many of its XPs it had declared when it first asked for something that can be unknown."""

    @property
    def contests(self) -> list[Choice]:
        """The choices that pick a winner."""
        return [choice for choice in self.choices if not choice.is_a_listing]

    def add_row(self, main: str | None, name: str, note: str, is_blocked: bool) -> None:
        self.rows.append(LaterRow(main or "", name, note, "blocked" if is_blocked else "pending"))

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


class Origin(NamedTuple):
    """The launch that later passes go on with."""

    launch: Batch = Batch(token="", backend="", user="", uid=-1, created=0)
    """A manifest without XPs: its backend, user, host and code. With no token, there is none."""
    python: str = ""
    root: str = ""
    """The folder of its settings."""
    settings: Mapping[str, Any] = {}
    asked: Mapping[str, Any] = {}
    """Its caller's resources."""


class Scope(NamedTuple):
    """Which of the XPs that the explorer declares later may be launched."""

    patterns: Sequence[Sequence[str]] = ()
    """An XP must match all of one of these."""
    left_out: Sequence[str] = ()
    to_retry: Sequence[str] = ()
    """XPs that --retry or --clear has left, to launch if the explorer declares them again."""


class Held(NamedTuple):
    """An XP that no scheduler has."""

    asked: str
    """The digest of its resources."""
    awaited: Sequence[str]
    steps: Mapping[str, Sequence[int]] = {}
    """For those of the awaited XPs that need not complete: the checkpoints that will do."""


class Queued(NamedTuple):
    """An XP that is under way."""

    asked: str
    token: str
    """Its batch. It is empty if the XP has no live job, as one that another grid holds back."""


class Index(NamedTuple):
    """The XPs that have not ended. It only says where to look: their own records decide."""

    held: Mapping[str, Held] = {}
    queued: Mapping[str, Queued] = {}
    """In the order in which they were submitted."""
    paused: Mapping[str, str] = {}
    """XPs that have given up their job until their race is decided, and their resources' digest."""
    caps: Mapping[str, int] = {}
    """How many XPs `array_parallelism` allows at once, by digest of resources."""
    alarms: Sequence[str] = ()
    """XPs whose start calls for a pass."""
    blockers: Sequence[str] = ()
    """XPs that did not complete, and so have blocked some of the grid's."""
    defers_listings: bool = False
    """Whether new checkpoints wait for the alarms, before the explorer is told of them."""
    is_indexed: bool = False
    """If not, every XP that ends leaves a mark, and the next pass observes the whole grid."""

    def awaits(self, sig: str) -> bool:
        return sig in self.queued or sig in self.held or sig in self.paused


class Trouble(str, enum.Enum):
    """The parts of a pass that can go wrong."""

    PASS = "pass"
    EXPLORER = "explorer"
    SUBMIT = "submit"
    GUARD = "guard"
    CANCEL = "cancel"
    ON_FINISH = "on_finish"


class GuardTrial(str, enum.Enum):
    """Jobs with GPUs leave the explorer to the guard only after a guard has run it once.

    Some sites never start a job without GPUs, and some projects cannot be imported there.
    """

    NEEDLESS = "needless"
    DUE = "due"
    CALLED = "called"
    PASSED = "passed"


class Agenda(NamedTuple):
    outlook: Outlook = Outlook()
    origin: Origin = Origin()
    scope: Scope = Scope()
    xps: Index = Index()
    has_pauses: bool = False
    """Whether a race of the grid's may yet let a halted XP go on."""
    is_full: bool = False
    """Whether the site had no room at the last try."""
    guard: str | None = None
    is_guard_aimed: bool = True
    guard_trial: str = GuardTrial.NEEDLESS
    called_at: float = 0
    """Since when the explorer has been left to the guard."""
    idle: int = 0
    """How many guards in a row have found nothing under way."""
    errors: Mapping[str, str] = {}
    """The last one of each `Trouble`."""
    is_cancelled: bool = False
    is_finished: bool = False
    """Whether nothing was left, so that the `on_finish` command has had its one run."""
    other_keys: Mapping[str, Any] = {}
    """What a later gridlib has added."""

    def with_error(self, trouble: Trouble, error: str) -> Agenda:
        """An empty error takes back the last one."""
        errors = {**self.errors, trouble.value: error}
        return self._replace(errors={part: text for part, text in errors.items() if text})

    def awaits_checkpoints(self, sig: str) -> bool:
        is_listed = any(c.is_a_listing and sig in c.candidates for c in self.outlook.choices)
        return is_listed or any(sig in held.steps for held in self.xps.held.values())

    def is_blocked_by(self, sigs: Set[str]) -> bool:
        """Whether some of its XPs, or rows that have no signature yet, wait for these in vain."""
        choices = self.outlook.choices if self.outlook.rows else []
        candidates = (sig for choice in choices for sig in choice.candidates)
        return not (sigs.isdisjoint(self.xps.blockers) and sigs.isdisjoint(candidates))

    def unindexed(self) -> Agenda:
        return self._replace(xps=self.xps._replace(is_indexed=False))


@dataclass(eq=False, repr=False)
class _AgendaFile(Record):
    """It has the fields of all of an Agenda's parts, side by side. These may have a secret."""

    launch: dict[str, Any]
    settings: dict[str, Any]
    asked: dict[str, Any]
    patterns: list[list[str]]

    USERS_FIELDS = ("launch", "settings", "asked", "patterns")

    def secrets(self) -> frozenset[str]:
        """The launch's own `token` is none."""
        return secrets_in(Batch._users_part(self.launch), self.settings, self.asked, self.patterns)


def _flat(agenda: Agenda) -> dict[str, Any]:
    fields = agenda._asdict()
    fields |= fields.pop("other_keys")
    fields |= vars(fields.pop("outlook"))
    for part in ("origin", "scope", "xps"):
        fields |= fields.pop(part)._asdict()
    fields["launch"] = agenda.origin.launch.as_dict()
    fields["rows"] = [row._asdict() for row in agenda.outlook.rows]
    return fields


def _nested(fields: dict[str, Any]) -> Agenda:
    def take(names: Iterable[str]) -> dict[str, Any]:
        return {name: fields.pop(name) for name in names if name in fields}

    fields["launch"] = Batch.of(fields["launch"]) if fields["launch"] else Origin().launch
    fields["choices"] = [Choice(*choice) for choice in fields["choices"]]
    fields["rows"] = [LaterRow(**row) for row in fields["rows"]]
    fields["held"] = {sig: Held(*entry) for sig, entry in fields["held"].items()}
    fields["queued"] = {sig: Queued(*entry) for sig, entry in fields["queued"].items()}
    return Agenda(
        Outlook(**take(vars(Outlook()))),
        Origin(**take(Origin._fields)),
        Scope(**take(Scope._fields)),
        Index(**take(Index._fields)),
        **take(Agenda._fields),
        other_keys=fields,
    )


class AgendaFolder:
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
        file = _AgendaFile.read(self._file)
        try:
            return _nested(file.as_dict()) if file else None
        except (TypeError, KeyError, AttributeError) as error:
            raise StoreError(f"{self._file} is unreadable ({error}).") from None

    def read_if_whole(self) -> Agenda | None:
        """No result is in it, and the next launch writes it again."""
        try:
            return self.read()
        except StoreError:
            return None

    def write(self, agenda: Agenda) -> None:
        """Under the store's lock."""
        self._ended.mkdir(parents=True, exist_ok=True)
        _AgendaFile.of(_flat(agenda)).write(self._file)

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
