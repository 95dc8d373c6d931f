"""What Dora has left in a store. It is read in place, and never unpickled."""

import contextlib
import functools
import itertools
import json
import os
import pickletools
from dataclasses import dataclass
from pathlib import Path

from ..errors import StoreError
from .batches import Batch
from .files import list_folder
from .layout import Store
from .xp.folder import XPFolder


@dataclass
class DoraJob:
    """The job that Dora last submitted for an XP."""

    ids: list[str]
    """The job, then those that were to follow it if it failed."""
    batch: Batch
    """It stands in for a manifest: the token is how the job's name ends."""
    log: Path | None = None
    succeeded: bool = False
    error: str = ""

    @property
    def task(self) -> int | None:
        index = self.ids[0].partition("_")[2]
        return int(index) if index else None


class DoraJobs:
    def __init__(self, store: Store) -> None:
        self._store = store

    def read(self, folder: XPFolder) -> DoraJob | None:
        marker = folder.dora_job_file()
        if not marker:
            return None
        try:
            ids = self._ids(marker)
            status = marker.stat()
            array = self._array_folder(folder, ids[0])
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise StoreError(f"{marker} is unreadable ({error}).") from None
        batch = Batch(
            token=array.name.rpartition("_")[2] if array else folder.path.name,
            backend="slurm",
            uid=status.st_uid,
            user=f"user {status.st_uid}",
            created=status.st_mtime,
            job_id=ids[0].partition("_")[0],
        )
        job = DoraJob(ids, batch)
        outputs = array or folder.path / "submitit"
        for job_id in ids:
            log = outputs / f"{job_id}_0_log.out"
            if log.exists():
                job.log = log
            files = (outputs / f"{job_id}_{rank}_result.pkl" for rank in itertools.count())
            if results := [_result(file) for file in itertools.takewhile(Path.exists, files)]:
                job.succeeded = not any(results)
                job.error = next(filter(None, results), "")
        return job

    def sig_of(self, job_id: str) -> str | None:
        link = self._store.root / "by_id" / job_id
        return Path(os.readlink(link)).name if link.is_symlink() else None

    def _ids(self, marker: Path) -> list[str]:
        if marker.suffix == ".json":
            record = json.loads(marker.read_bytes())
            ids = [str(id) for id in (record["job_id"], *record.get("dependent_job_ids", []))]
        elif marker.parent.name in self._latest_ids:
            ids = [self._latest_ids[marker.parent.name]]
        else:
            raise ValueError("by_id has no link to this XP")
        if not all(job_id.replace("_", "", 1).isdecimal() for job_id in ids):
            raise ValueError("it has no job id")
        return ids

    @functools.cached_property
    def _latest_ids(self) -> dict[str | None, str]:
        """For versions of Dora that wrote no job.json."""
        names = list_folder(self._store.root / "by_id")
        ids = [name for name in names if name.replace("_", "").isdecimal()]
        return {self.sig_of(id): id for id in sorted(ids, key=lambda id: int(id.partition("_")[0]))}

    def _array_folder(self, folder: XPFolder, job_id: str) -> Path | None:
        if "_" not in job_id:
            return None
        # Dora's links are absolute, and the store may have moved, so only their names count.
        links = sorted(e.path for e in os.scandir(folder.path) if e.is_symlink())
        names = [Path(os.readlink(link)).name for link in links]
        arrays = [self._store.root / "arrays" / name for name in names if "array" in name]
        own = (array for array in arrays if (array / f"{job_id}_submitted.pkl").exists())
        return next(itertools.chain(own, arrays), None)


def _result(file: Path) -> str:
    """The last line of a rank's error, or nothing if it succeeded."""
    with contextlib.suppress(OSError, ValueError, StopIteration), file.open("rb") as stream:
        texts = (value for _, value, _ in pickletools.genops(stream) if isinstance(value, str))
        return "" if next(texts) == "success" else next(texts).strip().rpartition("\n")[2]
    return f"{file} is unreadable"
