"""The checkpoints that an XP has published. Each appears by one rename, and never changes."""

import os
import re
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..files import list_folder, stamp
from ..record import Record
from .copies import TreeCopy, copy_file
from .folder import PUBLISHED, XPFolder
from .history import read_history, step_of

IN_A_CHECKPOINT = re.compile(rf"/{re.escape(PUBLISHED)}/(0|[1-9][0-9]*)(?![\w.*?{{$%[-])")
"""What follows an XP's folder in a path that leads into a checkpoint. Its group is the step."""
PROGRESS = ".gridlib"


@dataclass(eq=False, repr=False)
class CheckpointRecord(Record):
    names: list[str]
    """The files and folders that were published."""
    sizes: dict[str, int]
    """Of each file among and below those."""
    attempt: float
    """When the attempt began that has published it."""


class CheckpointFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.progress = XPFolder(path / PROGRESS)
        """It has the history that led to the checkpoint, laid out as in the XP's own folder."""
        self.record_file = path / PROGRESS / "checkpoint.json"

    def read(self) -> CheckpointRecord | None:
        return CheckpointRecord.read_if_whole(self.record_file)

    def lost_files(self) -> Iterator[str]:
        """Those that have been deleted or cut since it was published."""
        record = self.read()
        if not record:
            yield str(self.record_file.relative_to(self.path))
            return
        for name, size in record.sizes.items():
            file = self.path / name
            if not file.is_file() or file.stat().st_size != size:
                yield name

    def lost_file(self) -> str | None:
        return next(self.lost_files(), None)

    def is_outdated_by(self, folder: XPFolder) -> bool:
        """Whether the attempt that has published it has since trained on, and saved its files."""
        record = self.read()
        if not record or record.attempt != folder.last_start():
            return False
        pairs = [(stamp(self.path / name), stamp(folder.path / name)) for name in record.sizes]
        is_saved_again = any(old and new and old[2] != new[2] for old, new in pairs)
        return is_saved_again and _last_step(folder) > _last_step(self.progress)


def _last_step(folder: XPFolder) -> float:
    return max(filter(None, map(step_of, read_history(folder).entries)), default=0)


def checkpoint_of(folder: XPFolder, step: int) -> CheckpointFolder:
    return CheckpointFolder(folder.published / str(step))


def published_steps(folder: XPFolder) -> list[int]:
    return _steps_in(folder.published)


def steps_ever_published(folder: XPFolder) -> list[int]:
    """Deleting a checkpoint must not take back what has been made of it."""
    return sorted({*published_steps(folder), *_steps_in(folder.ever_published)})


def _steps_in(folder: Path) -> list[int]:
    return sorted(map(int, filter(str.isdecimal, list_folder(folder))))


def add_checkpoint(
    folder: XPFolder,
    step: int,
    names: Sequence[str],
    named: Collection[str],
    aliases: Mapping[str, str],
) -> None:
    """The first of a step stands, while it is whole. `aliases` are second names for some files.

    A link to another folder is followed only if the user has `named` it.
    """
    checkpoint = checkpoint_of(folder, step)
    final = checkpoint.path
    if final.exists() and not checkpoint.lost_file():
        return
    shutil.rmtree(final, ignore_errors=True)
    staged = CheckpointFolder(folder.publishing / os.urandom(6).hex())
    try:
        staged.path.mkdir(parents=True)
        files = TreeCopy(folder.path, names, staged.path, is_read_only=True)
        files.run(followed=named)
        for alias, name in aliases.items():
            (staged.path / alias).symlink_to(name)
        _copy_progress(folder, staged.progress)
        record = CheckpointRecord(list(names), files.sizes, folder.last_start())
        record.write(staged.record_file)
        staged.path.rename(final)
        folder.ever_published.mkdir(exist_ok=True)
        (folder.ever_published / str(step)).touch()
    except OSError:
        if not final.exists():  # Or it is there, if perhaps by another thread.
            raise
    finally:
        shutil.rmtree(staged.path, ignore_errors=True)


def _copy_progress(source: XPFolder, target: XPFolder) -> None:
    """The history comes last, so that it has all that the other files say it has."""
    target.attempts.mkdir(parents=True)
    kept = source.followed_file, source.trainings_file, source.history_state_file
    for file in map(Path, (*kept, source.history_file)):
        if file.exists():
            copy_file(file, target.path / file.relative_to(source.path))
