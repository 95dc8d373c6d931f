"""Where everything lies in a store."""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import json
import os
import re
import time
from collections.abc import Iterable
from pathlib import Path

from ..errors import StoreError, UsageError
from ..secrets import file_mode
from .files import AnyPath, create_file, list_folder, read_file, replace_file, stamp
from .overlap import each
from .records import (
    Agenda,
    Aliases,
    Attempt,
    Batch,
    GridRecord,
    HistoryState,
    Proposals,
    Sources,
    XPRecord,
)

RECORD, ARGV = ".xp.json", ".argv.json"
SIG_PATTERN = re.compile(r"[0-9a-f]{8,40}")
TOKEN_PATTERN = re.compile(r"[0-9a-f]{17}")
PICKLE_MODE = 0o600
"""A pickle holds whatever its function uses from a notebook, which may be a secret."""


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.xps = root / "xps"
        self._xps_prefix = f"{self.xps}/"
        self.grids = root / "grids"
        self.batches = root / "batches"
        self.snapshots = root / "snapshots"
        self.work = root / "work"
        self.open_agendas = root / "agendas" / "open"
        self._agendas = root / "agendas" / "grids"
        self.trash = root / "trash"
        self.drifted = root / "drifted"
        self.lock_file = root / ".lock"
        self.restoring_file = root / ".restoring.json"
        self._aliases_file = root / "aliases.json"

    def create(self) -> None:
        if not self.root.exists():
            self.root.mkdir(parents=True, exist_ok=True)
            (self.root / ".gitignore").write_text("*\n")
        self.xps.mkdir(exist_ok=True)

    def xp(self, sig: str) -> XPFolder:
        return XPFolder(self._xps_prefix + sig)

    def xp_path(self, sig: str) -> str:
        return self._xps_prefix + sig

    def work_folder(self, xp: XPFolder) -> Path:
        """Where a program that runs from a snapshot works, and saves by relative paths."""
        return self.work / xp.unique_name()

    def batch(self, token: str) -> BatchFolder:
        return BatchFolder(self.batches / token)

    def job_log(self, token: str, job: int) -> str:
        """What a scheduler's job printed before its attempt began."""
        return f"{self.batches}/{token}/{job}.log"

    def job_logs(self, token: str) -> dict[int, str]:
        """Those that exist, by job."""
        names = (name.removesuffix(".log") for name in list_folder(self.batches / token))
        return {job: self.job_log(token, job) for job in map(int, filter(str.isdecimal, names))}

    def grid(self, name: str) -> GridFolder:
        if not re.fullmatch(r"\w[\w .+=@,:-]*", name) or len(name.encode()) > 200:
            raise UsageError(
                f"{name!r} cannot name a grid. Use up to 200 letters, digits, spaces and _.+=@,:-"
            )
        return GridFolder(self.grids / name, self.root / "orders" / f"{name}.json")

    def agenda(self, grid: str) -> AgendaFolder:
        return AgendaFolder(self._agendas / grid, self.open_agendas / grid)

    def agenda_names(self) -> list[str]:
        return list_folder(self._agendas)

    def races(self, grid: str) -> Path:
        """It has a folder for each of the grid's races."""
        return self.root / "races" / grid

    def read_proposals(self, grid: str) -> Proposals:
        return Proposals.read(self.root / "searches" / f"{grid}.json") or Proposals()

    def write_proposals(self, grid: str, log: Proposals) -> None:
        (folder := self.root / "searches").mkdir(exist_ok=True)
        # Why a search could not go on holds only until it is next asked.
        searches = [{k: v for k, v in own.items() if k != "ending"} for own in log.searches]
        stored = Proposals(searches, log.size, other_keys=log.other_keys)
        stored.write(folder / f"{grid}.json", durable=True)

    def patch_file(self, name: str) -> Path:
        return self.root / "patches" / f"{name}.diff"

    def source_file(self, digest: str) -> Path:
        """The text of a file that some attempt has used."""
        return self.root / "sources" / os.path.basename(digest)

    def queue_lock(self, host: str, name: str) -> Path:
        """One of the locks through which a host's local queue shares out its turn and its slots."""
        return self.root / "queues" / host / f"{name}.lock"

    def sigs(self) -> list[str]:
        return sorted(list_folder(self.xps))

    def tokens(self) -> list[str]:
        return sorted(list_folder(self.batches))

    def grid_names(self) -> list[str]:
        return sorted(name for name in list_folder(self.grids) if (self.grids / name).is_dir())

    def holders(self, sigs: Iterable[str], besides: str | None = None) -> dict[str, list[str]]:
        """For each of `sigs` that some grid holds, the names of those grids."""
        wanted = set(sigs)
        holders: dict[str, list[str]] = {}
        for name in self.grid_names() if wanted else ():
            if name != besides:
                for sig in wanted.intersection(list_folder(self.grids / name)):
                    holders.setdefault(sig, []).append(name)
        return holders

    def read_aliases(self) -> dict[str, str]:
        return (Aliases.read(self._aliases_file) or Aliases()).sigs

    def add_aliases(self, aliases: dict[str, str]) -> None:
        if aliases:
            record = Aliases.read(self._aliases_file) or Aliases()
            record.sigs |= aliases
            record.write(self._aliases_file, durable=True)


class _Inside:
    """An attribute of an XPFolder: the path of a file in it, as text."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, folder: XPFolder, _: object) -> str:
        return f"{folder._text}/{self._name}"


class XPFolder:
    """What is done for every XP of a grid works on text, which is faster than on a Path."""

    history_file = _Inside("history.jsonl")
    dora_history_file = _Inside("history.json")
    silent_end_file = _Inside("attempts/verdict.json")
    halt_file = _Inside("attempts/halt.json")
    tracker_file = _Inside("attempts/tracker.url")
    tracker_step_file = _Inside("attempts/tracker.step")
    trainings_file = _Inside("attempts/trainings.json")
    followed_file = _Inside("attempts/followed.json")
    unreadable_file = _Inside("attempts/unreadable.txt")
    history_lock = _Inside("attempts/.history.lock")
    history_state_file = _Inside("attempts/history.state.json")

    def __init__(self, path: AnyPath) -> None:
        self._text = str(path)

    @property
    def path(self) -> Path:
        return Path(self._text)

    def exists(self) -> bool:
        return os.path.exists(self._text)

    def record_stamp(self) -> object:
        """Changes whenever the record does. None if there is none."""
        return stamp(f"{self._text}/{RECORD}")

    def dora_job_file(self) -> Path | None:
        """There is one if Dora has launched the XP."""
        names = (f"{self._text}/job.json", f"{self._text}/job.pkl")
        return next(map(Path, filter(os.path.exists, names)), None)

    @property
    def attempts(self) -> Path:
        return self.path / "attempts"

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
        return f"{self._text}/attempts/{number}{f'.rank{rank}' if rank else ''}.log"

    def config_file(self, number: int) -> Path:
        """The config, for a command that reads it from a file."""
        return self.attempts / f"{number}.config.json"

    def sources_file(self, number: int) -> str:
        return f"{self._text}/attempts/{number}.code.json"

    def read_sources(self, number: int) -> Sources | None:
        return Sources.read_if_whole(self.sources_file(number))

    def metrics_file(self, number: int, rank: int) -> Path:
        """Where a command appends its metrics, while it runs."""
        return self.attempts / f"{number}.rank{rank}.metrics.jsonl"

    def wandb_notes_file(self, number: int, rank: int) -> Path:
        """Where the W&B runs of a command tell of themselves, while it runs."""
        return self.attempts / f"{number}.rank{rank}.wandb.jsonl"

    def is_gridlibs(self, path: Path) -> bool:
        names = (self.history_file, f"{self._text}/{RECORD}", f"{self._text}/{ARGV}")
        return str(path) in names or path.is_relative_to(self.attempts)

    def stop_file(self, number: int) -> Path:
        """Cancels an attempt whose record cannot take the mark. It is empty, for a full disk."""
        return self.attempts / f"{number}.stop"

    def asked_file(self, number: int) -> Path:
        """It exists once the program has called `should_stop`, and is empty until that says so."""
        return self.attempts / f"{number}.asked"

    def read_history_state(self) -> HistoryState:
        """Damage must not stop a push, and the next one writes it again."""
        return HistoryState.read_if_whole(self.history_state_file) or HistoryState()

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
        return XPRecord.read(f"{self._text}/{RECORD}")

    def record_if_readable(self) -> XPRecord | None:
        """Observing the XP reports the damage."""
        return XPRecord.read_if_whole(f"{self._text}/{RECORD}")

    def read_argv(self) -> list[str] | None:
        try:
            argv = json.loads(read_file(f"{self._text}/{ARGV}"))
        except (FileNotFoundError, NotADirectoryError):
            return None
        except PermissionError:
            raise StoreError(
                f"Only its owner may read {self._text}/{ARGV}, as when it has a secret."
            ) from None
        except (OSError, ValueError):
            argv = None
        if not isinstance(argv, list):
            raise StoreError(f"{self._text}/{ARGV} is not a JSON list of arguments. Repair it.")
        return [str(word) for word in argv]

    def write_argv(self, argv: list[str]) -> None:
        replace_file(f"{self._text}/{ARGV}", json.dumps(argv).encode(), mode=file_mode(argv))

    def write_record(self, record: XPRecord, previous: XPRecord | None) -> None:
        if previous is None:
            with contextlib.suppress(FileExistsError):
                os.mkdir(self._text)
        else:
            record.other_keys = previous.other_keys
        if previous is None or previous.argv != record.argv:
            self.write_argv(record.argv)
        record.write(f"{self._text}/{RECORD}")

    def last_attempt_number(self) -> int:
        names = [name.removesuffix(".json") for name in list_folder(f"{self._text}/attempts")]
        return max(map(int, filter(str.isdecimal, names)), default=0)

    def has_attempt(self, number: int) -> bool:
        return os.access(f"{self._text}/attempts/{number}.json", os.F_OK)

    def read_attempt(self, number: int) -> Attempt | None:
        return Attempt.read(f"{self._text}/attempts/{number}.json")

    def last_attempt(self) -> Attempt | None:
        number = self.last_attempt_number()
        return self.read_attempt(number) if number else None


class BatchFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest_file = path / "manifest.json"
        self.main_file = path / "main.pkl"
        self._main_text_file = path / "main.txt"
        self.script_file = path / "sbatch.sh"
        self.pool_lock = path / "pool.lock"
        self.pool_log = path / "pool.log"

    @property
    def log_pattern(self) -> str:
        """`Store.job_log` as sbatch spells it."""
        return str(self.path).replace("%", "%%") + "/%a.log"

    def main_text(self) -> str:
        """The source of the pickled main, if it is known."""
        return self._main_text_file.read_text("utf-8") if self._main_text_file.exists() else ""

    def write_main(self, pickled: bytes, text: str) -> None:
        replace_file(self.main_file, pickled, mode=PICKLE_MODE)
        replace_file(self._main_text_file, text.encode(), mode=PICKLE_MODE)

    def share_main(self, other: BatchFolder) -> None:
        """Take the other's pickled main, which may be large, without a copy where that works."""
        try:
            os.link(other.main_file, self.main_file)
        except OSError:  # AFS and older BeeGFS link only within a folder.
            replace_file(self.main_file, read_file(other.main_file), mode=PICKLE_MODE)
        replace_file(self._main_text_file, other.main_text().encode(), mode=PICKLE_MODE)

    def read(self) -> Batch | None:
        return Batch.read(self.manifest_file)

    def write(self, batch: Batch) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        batch.write(self.manifest_file, durable=True)


class GridFolder:
    def __init__(self, path: Path, order_file: Path) -> None:
        self.path = path
        self.name = path.name
        self._order_file = order_file

    def links(self) -> set[str]:
        """A copy of the store that has followed the links has folders in their place."""
        return set(filter(SIG_PATTERN.fullmatch, list_folder(self.path)))

    def holds(self, sig: str) -> bool:
        return os.path.lexists(f"{self.path}/{sig}")

    def link(self, sigs: Iterable[str]) -> None:
        def link_one(sig: str) -> None:
            with contextlib.suppress(FileExistsError):
                os.symlink(f"../../xps/{sig}", f"{self.path}/{sig}")

        self.path.mkdir(parents=True, exist_ok=True)
        each(link_one, list(sigs), "Linking")

    def unlink(self, sigs: Iterable[str]) -> None:
        for sig in sigs:
            link = self.path / sig
            if link.is_dir() and not link.is_symlink():
                link.rename(self.path / f".{sig}-{new_token()}")
            link.unlink(missing_ok=True)

    def order_stamp(self) -> object:
        return stamp(self._order_file)

    def read(self) -> GridRecord:
        """Damage loses only the order, and the next launch writes it again."""
        return GridRecord.read_if_whole(self._order_file) or GridRecord([])

    def write(self, order: GridRecord) -> None:
        self._order_file.parent.mkdir(exist_ok=True)
        order.write(self._order_file)

    def rows(self) -> dict[str, int]:
        """The XPs that the grid holds, each with its row in the full table."""
        links, order = self.links(), self.read().sigs
        order += sorted(links.difference(order))
        return {sig: row for row, sig in enumerate(order) if sig in links}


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


def token_of_script(path: str) -> str | None:
    match = re.search(r"/batches/(\w+)/sbatch\.sh$", path)
    return match[1] if match else None


def new_token() -> str:
    """A batch's name: unique across stores and hosts, and sorted by age."""
    return f"{time.time_ns() // 1000:013x}{os.urandom(2).hex()}"
