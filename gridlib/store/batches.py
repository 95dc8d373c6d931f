"""A batch is the XPs that go to a scheduler together. Its token is its name."""

from __future__ import annotations

import functools
import os
import re
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from .files import read_file, replace_file
from .record import Record

TOKEN_PATTERN = re.compile(r"[0-9a-f]{17}")
PICKLE_MODE = 0o600
"""A pickle holds whatever its function uses from a notebook, which may be a secret."""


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
    runs_on_import: bool = False
    """Whether the main's module may be a script that calls it. Its import then ends there."""

    USERS_FIELDS = ("command_line", "argvs", "resources", "snapshot_commands", "trackers")

    @property
    def per_job(self) -> int:
        packed = self.resources.get("per_job") or self.resources.get("parallel")
        return int(packed) if packed and self.backend != "local" else 1  # A queue has no jobs.

    def for_another_job(self) -> Batch:
        """With a token of its own, and nothing that a scheduler has said."""
        now = time.time()
        return replace(self, token=new_token(), created=now, job_id=None, held=False, refusal="")

    def job_of(self, index: int) -> int:
        """The task of the array that runs the XP at `index`."""
        return index // self.per_job

    def job_id_of(self, index: int) -> str:
        return f"{self.job_id}_{self.job_of(index)}"

    def indices_of(self, job: int) -> range:
        return range(len(self.sigs))[job * self.per_job : (job + 1) * self.per_job]


class BatchFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest_file = path / "manifest.json"
        self.main_file = path / "main.pkl"
        self._main_text_file = path / "main.txt"
        self.script_file = path / "sbatch.sh"
        self.pool_lock = path / "pool.lock"
        self.pool_log = path / "pool.log"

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


@functools.lru_cache  # The scheduler names the script in each task's row.
def token_of_script(path: str) -> str | None:
    match = re.search(r"/batches/(\w+)/sbatch\.sh$", path)
    return match[1] if match else None


def new_token() -> str:
    """A batch's name: unique across stores and hosts, and sorted by age."""
    return f"{time.time_ns() // 1000:013x}{os.urandom(2).hex()}"
