"""An XP's own view of a snapshot, so that no two XPs share what they write by a relative path.

While an attempt runs, it has the snapshot's folders, a copy of each small file that a program might
overwrite, and a hard link to every other file. It lies outside the XP's folder, where a program
that looks for its checkpoints would find the project's files too.
"""

import contextlib
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..store.code import SnapshotRecord
from ..store.files import CHECKPOINT_SUFFIXES, Stamp, has_time, stamp
from ..store.layout import Store
from ..store.xp.folder import XPFolder
from .snapshots import copied_files, overwritten_files

MAX_COPIED_BYTES = 1 << 20
MAX_COPIES = 200

_FOR_CHECKPOINTS = re.compile(r"check_?points?|ckpts?", re.IGNORECASE)


class WorkFolder:
    def __init__(self, store: Store, xp: XPFolder, snapshot: str) -> None:
        self._store = store
        self._snapshot = snapshot
        self._source = store.snapshots / snapshot
        self._path = store.work_folder(xp)
        self._record_file = xp.work_record_file
        self._live_checkpoints: dict[str, Stamp | None] = {}
        """Those that git ignores, and that are too large to copy."""

    def like(self, folder: str | Path) -> Path:
        """The counterpart of a folder in the snapshot. Any other folder stays what it is."""
        real = Path(folder).resolve()
        source = self._source.resolve()
        if real.is_relative_to(source):
            return self._path / real.relative_to(source)
        return Path(folder)

    def lay_out(self) -> None:
        """What an earlier attempt has written stays, in the place of the snapshot's file."""
        self._remove_ours()
        files = set(copied_files(self._store, self._snapshot))
        paths = self._free(self._entries("", files))
        copies = self._worth_copying(paths)
        self._put(paths, copies, files)
        for path in set(paths) - files - copies:
            if path.endswith(CHECKPOINT_SUFFIXES):
                self._live_checkpoints[path] = stamp(self._source / path)

    def why_spoilt(self) -> str:
        """The cause of a failure, if a program has written through a link. Otherwise empty."""
        overwritten = overwritten_files(self._store, self._snapshot)
        for path, before in self._live_checkpoints.items():
            if stamp(self._source / path) != before:
                overwritten.append(path)
        if not overwritten:
            return ""
        return (
            f"{overwritten[0].partition('/')[2]} was overwritten, and all XPs of its launch share "
            "that file. Save it in the XP's folder, or delete it from the project"
        )

    def shrink(self) -> None:
        """Leave one link for each folder in which the program has written nothing.

        So an absolute path that it has saved for a later stage still leads to the project's file.
        """
        folders = self._remove_ours()
        if not self._path.exists():
            self._path.symlink_to(os.path.relpath(self._source, self._path.parent))
            return
        written_in = [folder for folder in folders if (self._path / folder).exists()]
        beside = [str(f / name) for f in written_in for name in os.listdir(self._source / f)]
        self._put(self._free(beside), copies=set(), files=set())

    def _entries(self, folder: str, files: set[str]) -> Iterator[str]:
        """What the snapshot has, less what jobs have saved there. An empty folder ends in `/`."""
        entries = list(os.scandir(self._source / folder))
        if not entries:
            yield folder
        for entry in entries:
            path = folder + entry.name
            if not entry.is_symlink():
                if entry.is_dir() and entry.name != "__pycache__":
                    yield from self._entries(f"{path}/", files)
                elif path in files:
                    yield path
            elif folder and entry.is_dir() and self._is_for_outputs(Path(entry)):
                yield from [f"{path}/{name}" for name in os.listdir(entry)] or [f"{path}/"]
            else:
                yield path

    def _is_for_outputs(self, folder: Path) -> bool:
        """Other ignored folders stay shared, since they hold data that stages may add to."""
        return bool(_FOR_CHECKPOINTS.fullmatch(folder.name)) or folder.samefile(self._store.root)

    def _free(self, paths: Iterable[str]) -> list[str]:
        return [path for path in paths if not os.path.lexists(self._path / path)]

    def _worth_copying(self, paths: list[str]) -> set[str]:
        """Those nearest to the project's root come first."""
        copies: set[str] = set()
        inside = (path for path in paths if "/" in path and not path.endswith(".py"))
        for path in sorted(inside, key=lambda path: path.count("/")):
            file = self._source / path
            if _can_be_copied(file) and not file.parent.samefile(self._store.root):
                copies.add(path)
            if len(copies) == MAX_COPIES:
                break
        return copies

    def _put(self, paths: list[str], copies: set[str], files: set[str]) -> None:
        """Each gets a time that is noted first, and that any write changes."""
        times = {path: os.lstat(self._source / path).st_mtime_ns for path in paths}
        SnapshotRecord(times).write(self._record_file)
        for folder in _folders_of(paths):
            (self._path / folder).mkdir(parents=True, exist_ok=True)
        for path, time in times.items():
            if path in copies:
                self._copy(path, time)
            elif not path.endswith("/"):
                self._link(path, time, is_hard=path in files)

    def _copy(self, path: str, time: int) -> None:
        """Only the owner may read it, since an ignored file may be private."""
        source = self._source / path
        staged = self._path / ".copy"  # Half a copy must not pass for the program's own file.
        staged.touch(mode=0o600)
        shutil.copyfile(source, staged)
        staged.chmod(source.stat().st_mode & 0o700)
        os.utime(staged, ns=(time, time))
        staged.rename(self._path / path)

    def _link(self, path: str, time: int, is_hard: bool) -> None:
        source = self._source / path
        if source.is_symlink():
            source = source.readlink()
        elif is_hard:
            with contextlib.suppress(OSError):  # AFS and older BeeGFS link only within a folder.
                os.link(source, self._path / path)
                return
        os.symlink(source, self._path / path)
        os.utime(self._path / path, ns=(time, time), follow_symlinks=False)

    def _remove_ours(self) -> set[Path]:
        """All that the program has not written. Returns the folders that it lay in."""
        if self._path.is_symlink():
            self._path.unlink()
        record = SnapshotRecord.read_if_whole(self._record_file)
        if not record:
            return set()
        files = {self._path / path: time for path, time in record.files.items() if path[-1] != "/"}
        # In a copy of the store, all times are new.
        ours = [file for file, time in files.items() if has_time(file, time)] or list(files)
        for file in {*ours, *filter(_is_a_link, files)}:
            with contextlib.suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
                file.unlink()
        folders = _folders_of(record.files)
        for folder in sorted(folders, reverse=True):
            shutil.rmtree(self._path / folder / "__pycache__", ignore_errors=True)
            with contextlib.suppress(OSError):  # The program has saved a file there.
                os.rmdir(self._path / folder)
        self._record_file.unlink()
        return folders


def _folders_of(paths: Iterable[str]) -> set[Path]:
    """At every level, up to the top."""
    nearest = map(Path, {os.path.dirname(path) for path in paths})
    return {folder for inner in nearest for folder in (inner, *inner.parents)}


def _can_be_copied(file: Path) -> bool:
    if file.is_symlink() and not file.readlink().is_absolute():
        return False  # It is the project's own link, and must lead to this XP's file.
    return os.access(file, os.R_OK) and file.is_file() and file.stat().st_size <= MAX_COPIED_BYTES


def _is_a_link(file: Path) -> bool:
    """One that leads out of the work folder, or a hard one that a program has written through."""
    if file.is_symlink():
        return file.readlink().is_absolute()
    return file.is_file() and file.stat().st_nlink > 1
