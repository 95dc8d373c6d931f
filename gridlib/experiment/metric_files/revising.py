"""Writing copied entries to a history that the program may be pushing to as well."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

from ...store.history import read_history, rewrites_of
from ...store.history_writer import HistoryWriter
from ...store.layout import XPFolder
from ..resuming import Entry


class Revision(NamedTuple):
    entries: list[Entry]
    has_steps: bool | None
    """None if the files have no say."""
    has_pushes: bool
    """Whether some entries are the program's own."""
    abandoned: int
    """How many more entries of earlier attempts it leaves out."""


def append_copied(folder: XPFolder, entries: list[Entry]) -> None:
    if entries:
        writer = HistoryWriter(folder)
        with writer.locked():
            writer.append(*entries)


def revise(folder: XPFolder, revision_of: Callable[[list[Entry]], Revision]) -> int:
    """Replace the stored history. Returns how often that has now happened."""
    writer = HistoryWriter(folder)
    with writer.locked():
        revision = revision_of(read_history(folder).entries)
        writer.set(revision.entries)
        stored = folder.read_history_state()
        state = dataclasses.replace(stored)
        state.repeated += revision.abandoned
        state.inherited = max(0, state.inherited - revision.abandoned)
        if revision.has_steps is not None:
            state.has_steps = revision.has_steps
        attempt = folder.last_attempt()
        if attempt and revision.abandoned and not state.has_steps:
            state.lost = state.lost + revision.abandoned if attempt.is_requeue else 0
        if attempt and not revision.has_pushes:  # The program's first push has nothing to replace.
            state.attempt = attempt.started
            state.written = True
            state.inherited = 0
        if state != stored:
            state.write(folder.history_state_file)
        return rewrites_of(folder)
