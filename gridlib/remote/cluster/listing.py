"""What the cluster has of a grid, for a pull."""

import contextlib
import fnmatch
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...errors import StoreError
from ...progress import tracked
from ...secrets import hidden
from ...settings import load_settings
from ...shepherd.lookup import existing_store, stored_grid
from ...status.outlook import outlook_of
from ...status.refresh import refresh_to_show
from ...status.status import Status
from ...status.workspace import Workspace
from ...store.files import list_folder
from ...store.xp.folder import XPFolder
from ...views.stored_grids import stored_info
from ..wire import Message
from .server import Session


def serve_listing(session: Session) -> Message:
    request, settings = session.request, load_settings()
    store, name = existing_store(settings), request["name"]
    # States come before files, so that the files of an XP that has ended are its last.
    statuses, warning = refresh_to_show(
        Workspace(store, settings), stored_grid(store, name, request["patterns"])
    )
    if warning:
        session.say(warning)
    info = stored_info(store, name, statuses, outlook_of(store, name))
    return {
        "from": str(store.xps),
        "order": list(store.grid(name).rows()),
        "objectives": [objective.as_stored() for objective in info.objectives],
        "xps": [_entry(status, request) for status in tracked(statuses, "Listing")],
    }


def _entry(status: Status, request: Message) -> Message:
    xp, files, born = status.xp, status.xp.files, None
    record = status.facts.record or xp.new_record(ran_in_dora=False)
    with contextlib.suppress(StoreError):
        born = (first := files.read_attempt(1)) and first.started
    results = [Path(files.history_file), Path(files.dora_history_file)]
    results += [files.attempts / name for name in list_folder(files.attempts)]
    return {
        "xp": hidden(record.as_dict(), record.secrets()) | {"sig": xp.sig},
        "state": status.state.value,
        "note": status.note,
        "job_id": status.job_id,
        "exports_history": bool(status.facts.dora or record.exports_history),
        "born": born,
        "results": _described(files, results),
        "had": _described(files, [files.path / p for p in request["have"].get(xp.sig, ())]),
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
                stat = path.stat()
                described[str(path.relative_to(files.path))] = stat.st_size, int(stat.st_mtime)
    return described
