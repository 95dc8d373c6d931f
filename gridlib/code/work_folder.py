"""An XP's own view of a snapshot, so that no two XPs share what they write by a relative path.

While an attempt runs, it has the snapshot's folders, a copy of each small file that a program might
overwrite, and a link to every other file. It lies outside the XP's folder, where a program that
looks for its checkpoints would find the project's files too.
"""

import contextlib
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from ..store.layout import Store, XPFolder
from ..store.records import SnapshotRecord
from .snapshots import copied_files, overwritten_files

MAX_COPIED_BYTES = 1 << 20
MAX_COPIES = 200


class WorkFolder:
    def __init__(self, store: Store, xp: XPFolder, snapshot: str) -> None:
        self._store = store
        self._snapshot = snapshot
        self._source = store.snapshots / snapshot
        self._path = store.work_folder(xp)
        self._record_file = xp.work_record_file
        self._shared: set[str] = set()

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
        files = copied_files(self._store, self._snapshot)
        paths = self._free([*files, *self._links_besides(files)])
        copies = self._worth_copying(paths)
        self._shared = set(filter(_may_be_written, files)).intersection(paths) - copies
        self._put(paths, copies)

    def why_spoilt(self) -> str:
        """The cause of a failure, if a program has written through a link. Otherwise empty."""
        for path in overwritten_files(self._store, self._snapshot):
            if path in self._shared:
                name = path.partition("/")[2]
                return (
                    f"a program has overwritten {name}, which all XPs of its launch share. "
                    "Save it in the XP's folder, or delete it from the project"
                )
        return ""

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
        self._put(self._free(beside), copies=set())

    def _remove_ours(self) -> set[Path]:
        """All that the program has not written. Returns the folders that it lay in."""
        if self._path.is_symlink():
            self._path.unlink()
        record = SnapshotRecord.read_if_whole(self._record_file)
        if not record:
            return set()
        for path, time in record.files.items():
            file = self._path / path
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                if file.lstat().st_mtime_ns == time or self._is_our_link(path):
                    file.unlink()
        folders = _folders_of(record.files)
        for folder in sorted(folders, reverse=True):
            shutil.rmtree(self._path / folder / "__pycache__", ignore_errors=True)
            with contextlib.suppress(OSError):  # The program has saved a file there.
                os.rmdir(self._path / folder)
        self._record_file.unlink()
        return folders

    def _is_our_link(self, path: str) -> bool:
        """In a copy of the store, its time no longer tells."""
        link = self._path / path
        return link.is_symlink() and str(link.readlink()).endswith(f"/{path}")

    def _free(self, paths: list[str]) -> list[str]:
        return [path for path in paths if not os.path.lexists(self._path / path)]

    def _links_besides(self, files: list[str]) -> list[str]:
        """Those that lead to folders, to ignored files, and to what lies beside the project."""
        links = {
            str(folder / entry.name)
            for folder in _folders_of(files)
            for entry in os.scandir(self._source / folder)
            if entry.is_symlink()
        }
        return sorted(links.difference(files))

    def _worth_copying(self, paths: list[str]) -> set[str]:
        """Those nearest to the project's root come first."""
        copies: set[str] = set()
        inside = (path for path in paths if "/" in path and _may_be_written(path))
        for path in sorted(inside, key=lambda path: path.count("/")):
            if _can_be_copied(self._source / path):
                copies.add(path)
            if len(copies) == MAX_COPIES:
                break
        return copies

    def _put(self, paths: list[str], copies: set[str]) -> None:
        """Each gets a time that is noted first, and that any write changes."""
        times = {path: os.lstat(self._source / path).st_mtime_ns for path in paths}
        SnapshotRecord(times).write(self._record_file)
        for folder in _folders_of(paths):
            (self._path / folder).mkdir(parents=True, exist_ok=True)
        for path, time in times.items():
            if path in copies:
                self._copy(path, time)
            else:
                self._link(path, time)

    def _copy(self, path: str, time: int) -> None:
        """Only the owner may read it, since an ignored file may be private."""
        source = self._source / path
        staged = self._path / ".copy"  # Half a copy must not pass for the program's own file.
        staged.touch(mode=0o600)
        shutil.copyfile(source, staged)
        staged.chmod(source.stat().st_mode & 0o700)
        os.utime(staged, ns=(time, time))
        staged.rename(self._path / path)

    def _link(self, path: str, time: int) -> None:
        source = self._source / path
        target = source.readlink() if source.is_symlink() else source
        os.symlink(target, self._path / path)
        os.utime(self._path / path, ns=(time, time), follow_symlinks=False)


def _folders_of(paths: Iterable[str]) -> set[Path]:
    """At every level, up to the top."""
    nearest = map(Path, {os.path.dirname(path) for path in paths})
    return {folder for inner in nearest for folder in (inner, *inner.parents)}


def _may_be_written(path: str) -> bool:
    return not path.endswith(".py")


def _can_be_copied(file: Path) -> bool:
    if file.is_symlink() and not file.readlink().is_absolute():
        return False  # It is the project's own link, and must lead to this XP's file.
    return os.access(file, os.R_OK) and file.is_file() and file.stat().st_size <= MAX_COPIED_BYTES
