"""Where everything lies in a store."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import UsageError
from .agenda import AgendaFolder
from .batches import BatchFolder
from .files import list_folder
from .grids import GridFolder
from .record import Record
from .searches import Proposals
from .xp.folder import XPFolder


@dataclass(eq=False, repr=False)
class Aliases(Record):
    """Signatures that are not the first 8 digits of their delta's digest, by that digest."""

    sigs: dict[str, str] = field(default_factory=dict)


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.xps = root / "xps"
        self._xps_prefix = f"{self.xps}/"
        self.grids = root / "grids"
        self.batches = root / "batches"
        self.snapshots = root / "snapshots"
        self.work = root / "work"
        self.queues = root / "queues"
        self.digests = root / "digests"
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

    def names_with_leftovers(self) -> list[str]:
        """Of the grids that have races, searches or an agenda, even if they have been deleted."""
        searches = (name.removesuffix(".json") for name in list_folder(self.root / "searches"))
        return sorted({*list_folder(self.root / "races"), *searches, *self.agenda_names()})

    def races(self, grid: str) -> Path:
        """It has a folder for each of the grid's races."""
        return self.root / "races" / grid

    def proposals_file(self, grid: str) -> Path:
        return self.root / "searches" / f"{grid}.json"

    def read_proposals(self, grid: str) -> Proposals:
        return Proposals.read(self.proposals_file(grid)) or Proposals()

    def write_proposals(self, grid: str, log: Proposals) -> None:
        self.proposals_file(grid).parent.mkdir(exist_ok=True)
        log.to_write().write(self.proposals_file(grid), durable=True)

    def patch_file(self, name: str) -> Path:
        return self.root / "patches" / f"{name}.diff"

    def source_file(self, digest: str) -> Path:
        """The text of a file that some attempt has used."""
        return self.root / "sources" / os.path.basename(digest)

    def queue_lock(self, host: str, name: str) -> Path:
        """One of the locks through which a host's local queue shares out its turn and its slots."""
        return self.queues / host / f"{name}.lock"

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
