"""Who may read a copy of a project's file: nobody who may not read the file itself."""

import os
import re
import stat
from pathlib import Path

from ..secrets import secrets_in

MAX_SEARCHED_BYTES = 1 << 18
"""A larger file is data, and is not searched for secrets."""
_LONG_LITERAL = re.compile(r"""[=:] *f?["'][^\s"']{6}""")


def mode_of_copy(root: Path, path: str) -> int:
    """The file's own mode, less what its folders deny. Only its owner gets a file with a secret."""
    status = os.lstat(root / path)
    mode = stat.S_IMODE(status.st_mode)
    for folder in Path(path).parents:
        folder_mode = os.stat(root / folder).st_mode
        if not folder_mode & stat.S_IXGRP:
            mode &= ~stat.S_IRWXG
        if not folder_mode & stat.S_IXOTH:
            mode &= ~stat.S_IRWXO
    is_searched = stat.S_ISREG(status.st_mode) and status.st_size <= MAX_SEARCHED_BYTES
    if is_searched and _has_a_secret(root / path):
        mode &= stat.S_IRWXU
    return mode


def _has_a_secret(file: Path) -> bool:
    text = file.read_text("latin-1")
    if file.suffix == ".py":  # There, `token = some_long_variable` is none.
        text = "\n".join(filter(_LONG_LITERAL.search, text.splitlines()))
    return bool(secrets_in(text))
