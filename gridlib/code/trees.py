"""Where a project's code comes from: a git repository, or a tree that another machine has sent."""

import base64
import functools
import hashlib
import os
import shutil
import stat
from collections.abc import Collection
from pathlib import Path
from typing import Any

from ..settings import INBOX
from ..store.code import SentRecord
from ..store.layout import Store
from .git import Repository


class Inbox:
    """gridlib's own files in a project folder that it reaches over SSH."""

    def __init__(self, root: Path) -> None:
        self.path = root / INBOX
        self.record_file = self.path / "sent.json"
        self.lock_file = self.path / "lock"
        self.incoming = self.path / "incoming"
        self.clone = self.path / "clone"

    def create(self) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        (self.path / ".gitignore").write_text("*\n")


class SentTree(Repository):
    """Answers as the sender's repository did."""

    def __init__(self, root: Path, store: Store, record: SentRecord) -> None:
        super().__init__(root, store)
        self._record = record
        self.tracked = sorted(record.files)
        self.commit = record.commit
        self.untracked = self.empty_folders = []

    @functools.cached_property
    def edited(self) -> list[str]:
        files = self._record.files
        return [path for path in files if [content_digest(self.root / path)] != files[path]]

    def changed(self) -> list[str]:
        return self._record.changed + self.edited

    def is_pushed(self) -> bool:
        return self._record.pushed

    def provenance(self, secrets: Collection[str] = ()) -> dict[str, Any]:
        return {} if self.edited else super().provenance(secrets)

    def patch(self) -> bytes:
        return base64.b64decode(self._record.patch)


def find_repository(start: Path, store: Store) -> Repository | None:
    for folder in (start, *start.parents):
        in_git = (folder / ".git").exists()
        if record := SentRecord.read(Inbox(folder).record_file):
            tree = SentTree(folder, store, record)
            if not (in_git and tree.edited):  # Else someone works in this clone.
                return tree
        if in_git:
            return Repository(folder, store) if shutil.which("git") else None
    return None


def provenance(start: Path, store: Store, secrets: Collection[str]) -> dict[str, Any]:
    """The commit and the patch of the code at `start`, if git knows it."""
    repository = find_repository(start, store)
    return repository.provenance(secrets) if repository else {}


def content_digest(path: Path) -> str | None:
    """A letter for the kind of file, then git's name for its content. None if it is no file."""
    try:
        mode = path.lstat().st_mode
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_ISLNK(mode):
        kind = "l"
        content = os.fsencode(os.readlink(path))
    elif stat.S_ISREG(mode):
        kind = "x" if mode & stat.S_IXUSR else "f"
        content = path.read_bytes()
    else:
        return None
    return kind + hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()
