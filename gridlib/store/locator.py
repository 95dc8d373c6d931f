"""Remembers where a project's store is, so that commands find it without importing the project."""

import contextlib
import hashlib
import os
from pathlib import Path


def remember_store(project: Path, store: Path) -> None:
    with contextlib.suppress(OSError):  # A cache: a read-only home must not stop a launch.
        link = _link(project)
        if recall_store(project) != store:
            link.parent.mkdir(parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(os.path.relpath(store, project) if project in store.parents else store)


def recall_store(project: Path) -> Path | None:
    try:
        store = project / os.readlink(_link(project))
    except OSError:
        return None
    return store if store.is_dir() else None


def _link(project: Path) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
    return cache / "gridlib" / "stores" / hashlib.sha1(os.fsencode(project)).hexdigest()
