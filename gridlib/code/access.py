"""Who may read a copy of a project's file: nobody who may not read the file itself."""

import contextlib
import mmap
import os
import re
import stat
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from ..secrets import secrets_in, spellings

MAX_SEARCHED_BYTES = 1 << 18
"""A larger file is data, unless it is a notebook. It is searched only for known secrets."""
_LONG_LITERAL = re.compile(r"""[=:(] *f?["'][^\s"']{6}""")


@dataclass(frozen=True)
class Access:
    destination: Path
    """Where the copies go."""
    secrets: Collection[str] = ()
    """Those of the XPs that are to run."""

    def mode_of_copy(self, file: Path) -> int:
        """The file's own mode, less what its folders deny. A secret is for its owner alone."""
        mode = 0o777
        for folder in file.parents:
            if self.destination.is_relative_to(folder):  # It guards the copy too.
                break
            with contextlib.suppress(FileNotFoundError):
                mode &= _let_through(os.stat(folder).st_mode)
        if not os.path.lexists(file):  # A patch has the text of a file that was deleted.
            return mode
        status = os.lstat(file)
        if stat.S_ISREG(status.st_mode) and self._has_a_secret(file, status.st_size):
            mode &= stat.S_IRWXU
        return mode & status.st_mode

    def _has_a_secret(self, file: Path, size: int) -> bool:
        if size and self.secrets and _has_any(file, spellings(self.secrets)):
            return True
        if size > MAX_SEARCHED_BYTES and file.suffix != ".ipynb":
            return False
        text = file.read_text("utf-8", "replace")
        if file.suffix == ".py":  # There, `token = some_long_variable` is none.
            text = "\n".join(filter(_LONG_LITERAL.search, text.splitlines()))
        return bool(secrets_in(text))


def _has_any(file: Path, texts: Collection[str]) -> bool:
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return any(data.find(os.fsencode(text)) >= 0 for text in texts)


def _let_through(folder_mode: int) -> int:
    mode = stat.S_IRWXU
    if folder_mode & stat.S_IXGRP:
        mode |= stat.S_IRWXG
    if folder_mode & stat.S_IXOTH:
        mode |= stat.S_IRWXO
    return mode
