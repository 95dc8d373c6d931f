"""Which files `metrics_from` names."""

import os
import re
from collections.abc import Sequence
from pathlib import Path, PurePath

from ...errors import UsageError, import_extra
from ...store.xp.folder import XPFolder

EVENTS = "tfevents"
"""TensorBoard's files have this in their names."""


def checked_globs(globs: str | Sequence[str]) -> list[str]:
    globs = [globs] if isinstance(globs, str | os.PathLike) else globs
    texts = [os.fspath(glob).removeprefix("{folder}/") for glob in globs]
    for text in texts:
        parts = PurePath(text).parts
        if not parts or parts[0] == "/" or ".." in parts:
            raise UsageError(
                f"metrics_from: {text!r} names nothing inside the XP's folder. Have the program "
                "write to {folder}, and give the path from there, such as 'logs/metrics.csv'."
            )
        if any("**" in part and part != "**" for part in parts):
            raise UsageError(f"metrics_from: In {text!r}, ** must stand alone, as in '**/*.csv'.")
    return texts


def check_readers(globs: Sequence[str]) -> None:
    """At the launch, so that no XP has to run to find out."""
    if any(re.search(rf"{EVENTS}|events\.?(out|\*)", glob) for glob in globs):
        import_extra("tensorboard", "tensorboard")


def matching_files(folder: XPFolder, globs: Sequence[str]) -> list[Path]:
    """A folder stands for the TensorBoard files below it."""
    found = {path for glob in globs for path in folder.path.glob(glob)}
    found.update(inner for path in list(found) for inner in path.rglob(f"*{EVENTS}*"))
    files = (path for path in found if not folder.is_gridlibs(path) and path.is_file())
    return sorted(files, key=natural_order)


def natural_order(path: PurePath) -> str:
    """Writers number their files, and the tenth comes after the ninth."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), str(path))
