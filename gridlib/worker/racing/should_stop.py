"""`should_stop`: a program's own look at its race."""

import contextlib
import functools
import os
from pathlib import Path
from typing import Any

from ...errors import StoreError
from ...experiment.attempt.distrib_spec import XP_VARIABLE
from ...store.layout import Store
from ...store.xp.attempts import Attempt
from ...store.xp.folder import XPFolder
from .monitor import RaceMonitor


def should_stop() -> bool:
    """Whether the XP's race wants it to stop, given all that it has pushed so far.

    If so, save what is needed to go on later, and return. Outside a race it is always False.
    """
    with contextlib.suppress(OSError, StoreError):
        asker = _asker_in(os.environ.get(XP_VARIABLE))
        return bool(asker and asker.ask())
    return False


class _Asker:
    def __init__(self, files: XPFolder, attempt: Attempt) -> None:
        self._files = files
        self._monitor = RaceMonitor(Store(files.path.parents[1]), files.path.name, attempt)
        self._races: list[dict[str, Any]] = []
        self._record_stamp: object = None
        self._was_told = False
        self._asked_file = files.asked_file(attempt.number)
        self._asked_file.touch()

    def ask(self) -> bool:
        if self._was_told:
            return True
        stamp = self._files.record_stamp()
        if stamp != self._record_stamp:
            record = self._files.read_record()
            self._races = record.races if record and not record.redo else []
            self._record_stamp = stamp
        if self._monitor.ruling(self._races) and not self._monitor.is_through:
            self._asked_file.write_text("stop\n")  # Or its return would count as completing.
            self._was_told = True
        return self._was_told


@functools.cache
def _asker_in(folder: str | None) -> _Asker | None:
    """No race stops a run in the foreground."""
    if not folder:
        return None
    files = XPFolder(Path(folder))
    attempt = files.last_attempt()
    return _Asker(files, attempt) if attempt and attempt.token else None
