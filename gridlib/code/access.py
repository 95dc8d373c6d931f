"""Who may read a copy of a project's file: nobody who may not read the file itself."""

import os
import stat
from pathlib import Path

from ..secrets import secrets_in

MAX_SEARCHED_BYTES = 1 << 18
"""A larger file is data, and is not searched for secrets."""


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
    if is_searched and secrets_in((root / path).read_text("latin-1")):
        mode &= stat.S_IRWXU
    return mode
