"""What the cluster has of a grid, for a pull."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ...progress import tracked
from ...secrets import hidden
from ...settings import load_settings
from ...shepherd.lookup import existing_store, stored_grid
from ...status.data import changed_files
from ...status.outlook import outlook_of
from ...status.refresh import refresh_to_show
from ...status.status import Status
from ...status.workspace import Workspace
from ...store.files import list_folder
from ...store.xp.attempts import Attempt
from ...store.xp.folder import XPFolder
from ...store.xp.saved_files import fits
from ...views.stored_grids import stored_info
from ..wire import Message
from .server import Session


def serve_listing(session: Session) -> Message:
    request = session.request
    settings = load_settings()
    store = existing_store(settings)
    name = request["name"]
    chosen = stored_grid(store, name, request["patterns"])
    # States come before files, so that the files of an XP that has ended are its last.
    statuses, warning = refresh_to_show(Workspace(store, settings), chosen)
    if warning:
        session.say(warning)
    info = stored_info(store, name, statuses, outlook_of(store, name))
    return {
        "from": str(store.xps),
        "order": list(store.grid(name).rows()),
        "objectives": [objective.as_stored() for objective in info.objectives],
        "superseded": info.outlook.superseded,
        "overrun": sorted(info.overrun),
        "choices": [choice.candidates for choice in info.outlook.contests],
        "checks": info.outlook.checks,
        "xps": [_entry(status, request) for status in tracked(statuses, "Listing")],
    }


def _entry(status: Status, request: Message) -> Message:
    xp = status.xp
    files = xp.files
    record = status.facts.record or xp.new_record(ran_in_dora=False)
    first = Attempt.read_if_whole(files.attempt_file(1))
    results = [Path(files.history_file), Path(files.dora_history_file)]
    results += [files.attempts / name for name in list_folder(files.attempts)]
    results += [Path(files.annotations, name) for name in list_folder(files.annotations)]
    return {
        "xp": hidden(record.as_dict(), record.secrets()) | {"sig": xp.sig},
        "state": status.state.value,
        "note": status.note,
        "changed": changed_files(status),
        "job_id": status.job_id,
        "exports_history": bool(status.facts.dora or record.exports_history),
        "born": first and first.started,
        "results": _described(files, results),
        "had": _described(files, [files.path / p for p in request["have"].get(xp.sig, ())]),
        "more": _described(files, _matching(files.path, request["globs"])),
    }


def _matching(top: Path, globs: Sequence[str]) -> Iterator[Path]:
    for folder, _, names in os.walk(top) if globs else ():
        for path in (Path(folder, name) for name in names):
            if fits(path.relative_to(top), globs):
                yield path


def _described(files: XPFolder, paths: Iterable[Path]) -> dict[str, tuple[int, int]]:
    described = {}
    for path in paths:
        with contextlib.suppress(OSError):
            if path.is_file():
                stat = path.stat()
                described[str(path.relative_to(files.path))] = stat.st_size, int(stat.st_mtime)
    return described
