"""What the cluster has of a grid, for a pull."""

import contextlib
import fnmatch
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..errors import StoreError
from ..progress import tracked
from ..settings import load_settings
from ..shepherd.farm import Farm, existing_store
from ..shepherd.sheep import Sheep
from ..store.files import list_folder
from ..store.layout import XPFolder
from .boards import identity_of, status_of
from .server import Session
from .wire import Message


def serve_listing(session: Session) -> Message:
    request, settings = session.request, load_settings()
    farm = Farm(existing_store(settings), settings, session.say)
    name = request["name"]
    sheeps = list(farm.grid_sheeps(name, request["patterns"]).values())
    # States come before files, so that the files of an XP that has ended are its last.
    if warning := farm.observe_to_show(sheeps):
        session.say(warning)
    return {
        "from": str(farm.store.xps),
        "order": list(farm.store.grid(name).rows()),
        "xps": [_entry(sheep, request) for sheep in tracked(sheeps, "Listing")],
    }


def _entry(sheep: Sheep, request: Message) -> Message:
    files, record, born = sheep.xp._files, sheep._record, None
    with contextlib.suppress(StoreError):
        born = (first := files.read_attempt(1)) and first.started
    results = [files.history_file, files.dora_history_file]
    results += [files.attempts / name for name in list_folder(files.attempts)]
    return status_of(sheep) | {
        "xp": identity_of(sheep.xp),
        "interpolations": record.interpolations if record else {},
        "exports_history": bool(sheep._foreign or (record and record.exports_history)),
        "born": born,
        "results": _described(files, results),
        "had": _described(files, [files.path / p for p in request["have"].get(sheep.xp.sig, ())]),
        "more": _described(files, list(_matching(files.path, request["globs"]))),
    }


def _matching(top: Path, globs: Sequence[str]) -> Iterator[Path]:
    """A glob may fit a file's path in the folder, its name, or a folder above it."""
    for folder, _, names in os.walk(top) if globs else ():
        for path in (Path(folder, name) for name in names):
            inner = path.relative_to(top)
            words = [inner.name, str(inner), *map(str, inner.parents[:-1])]
            if any(fnmatch.filter(words, glob.rstrip("/")) for glob in globs):
                yield path


def _described(files: XPFolder, paths: Sequence[Path]) -> dict[str, tuple[int, int]]:
    described = {}
    for path in paths:
        with contextlib.suppress(OSError):
            if path.is_file():
                status = path.stat()
                described[str(path.relative_to(files.path))] = status.st_size, int(status.st_mtime)
    return described
