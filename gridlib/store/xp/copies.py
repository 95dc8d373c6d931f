"""Copying a program's files, so that no write to either side can reach the other."""

import contextlib
import fcntl
import os
import shutil
import stat
import sys
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import BinaryIO

FICLONE = 0x40049409
"""Linux's request to let two files share their blocks until one of them is written."""
PIECE_BYTES = 1 << 20
WRITABLE = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


class TreeCopy:
    """A link among the copied files stays a link. Any other link to a file becomes that file."""

    def __init__(
        self, source: Path, names: Sequence[str], target: Path, is_read_only: bool = False
    ) -> None:
        """`names` are of files and folders, from `source`."""
        self.source = source.resolve()
        self.names = names
        self.target = target
        self.is_read_only = is_read_only
        self.sizes: dict[str, int] = {}
        """Of the files that it has copied."""

    def run(self, followed: Collection[str] = ()) -> None:
        """Other links to folders may lead to data sets, and are left out unless `followed`."""
        try:
            for name in map(Path, self.names):
                for parent in reversed(name.parents[:-1]):
                    self._make_folder(parent)
                self._copy(name, str(name) in followed)
        except OSError:
            for file in self.sizes:  # On a full disk, not even the failure could be recorded.
                (self.target / file).unlink(missing_ok=True)
            raise

    def _copy(self, name: Path, follows_link: bool = False) -> None:
        source = self.source / name
        target = self.target / name
        if target.is_symlink() or target.is_file():  # A copy that was killed has left it.
            target.unlink()
        if linked := self._copy_of_linked(source):
            target.symlink_to(os.path.relpath(linked, target.parent))
        elif source.is_file():
            self.sizes[str(name)] = 0
            copy_file(source, target, self.is_read_only)
            self.sizes[str(name)] = target.stat().st_size
        elif source.is_dir() and (follows_link or not source.is_symlink()):
            self._make_folder(name)
            for child in os.listdir(source):
                self._copy(name / child)
            _copy_time(source, target)

    def _make_folder(self, name: Path) -> None:
        mode = stat.S_IMODE((self.source / name).stat().st_mode)
        (self.target / name).mkdir(mode | stat.S_IRWXU, exist_ok=True)

    def _copy_of_linked(self, source: Path) -> Path | None:
        if not (source.is_symlink() and source.exists()):
            return None
        linked = source.resolve()
        if any(linked.is_relative_to(self.source / name) for name in self.names):
            return self.target / linked.relative_to(self.source)
        return None


def copy_file(source: Path, target: Path, is_read_only: bool = False) -> None:
    mode = stat.S_IMODE(source.stat().st_mode)
    if source.is_symlink():  # The folder that it leads to may be all that keeps it private.
        mode &= stat.S_IRWXU
    # A private file must not be readable for even a moment.
    created = os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode | stat.S_IWUSR)
    with open(created, "wb") as new, source.open("rb") as old:
        if not _clone(old, new):
            shutil.copyfileobj(old, new, PIECE_BYTES)
    _copy_time(source, target)
    if is_read_only:
        target.chmod(mode & ~WRITABLE)


def _clone(old: BinaryIO, new: BinaryIO) -> bool:
    """False if the file system cannot."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            fcntl.ioctl(new, FICLONE, old.fileno())
            return True
    return False


def _copy_time(source: Path, target: Path) -> None:
    """Programs often resume from their newest file."""
    times = source.stat()
    os.utime(target, ns=(times.st_atime_ns, times.st_mtime_ns))
