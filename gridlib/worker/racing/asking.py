"""`should_stop`: a program's own look at its race."""

import contextlib
import functools
import os
from pathlib import Path
from typing import Any

from ...errors import StoreError
from ...experiment.attempt.distrib_spec import XP_VARIABLE
from ...store.layout import Store
from ...store.xp.folder import XPFolder
from .referee import Referee


def should_stop() -> bool:
    """Whether the XP's race wants it to stop, given all that it has pushed so far.

    If so, save what is needed to go on later, and return. Outside a race it is always False.
    """
    if folder := os.environ.get(XP_VARIABLE):
        with contextlib.suppress(OSError, StoreError):
            return _asker_in(folder).ask()
    return False


class _Asker:
    def __init__(self, folder: Path) -> None:
        self._files = XPFolder(folder)
        self._referee = Referee(Store(folder.parents[1]), folder.name)
        self._races: list[dict[str, Any]] = []
        self._record_stamp: object = None
        self._was_told = False
        attempt = self._files.last_attempt()
        # No race stops a run in the foreground.
        self._file = self._files.asked_file(attempt.number) if attempt and attempt.token else None
        if self._file:
            self._file.touch()

    def ask(self) -> bool:
        if (now := self._files.record_stamp()) != self._record_stamp:
            record, self._record_stamp = self._files.read_record(), now
            self._races = record.races if record and not record.redo else []
        if self._file and not self._was_told:
            verdict = self._referee.verdict(self._races)
            if verdict and not self._referee.is_through:
                self._file.write_text("stop\n")  # Or its return would count as completing.
                self._was_told = True
        return self._was_told


@functools.cache
def _asker_in(folder: str) -> _Asker:
    return _Asker(Path(folder))
