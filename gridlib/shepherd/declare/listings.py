"""Answering `xp.checkpoints()`."""

import functools
from collections.abc import Collection

from ...experiment.core import Experiment
from ...experiment.state import State
from ...explore.declaration import Declaration
from ...status.refresh import refresh_to_show
from ...status.status import Status
from ...status.workspace import Workspace
from ...store.agenda import Agenda, Choice, Index
from ...store.xp.checkpoints import steps_ever_published


class Lister:
    """Several runs of an explorer share one, so that they see the same while the XPs go on."""

    def __init__(self, workspace: Workspace, grid: str | None, unfinished: Collection[str]) -> None:
        self._workspace = workspace
        self._grid = grid
        self._unfinished = unfinished
        self._seen: dict[str, tuple[Status, list[int]]] = {}

    def __call__(self, declaration: Declaration, xp: Experiment) -> Choice:
        """It is a choice like any other, by which later passes know when to run the explorer."""
        if xp.sig not in self._seen:
            # The steps come second, so that those of an XP that has ended are all of them.
            self._seen[xp.sig] = self._observed(xp), steps_ever_published(xp.files)
        status, steps = self._seen[xp.sig]
        if status.state is State.COMPLETED and not steps:
            problem = f"XP {xp.sig} has no checkpoints. Its program must call xp.publish."
            declaration.outlook.problems.append(problem)
        listing = Choice([xp.sig], status.is_done, status.started if status.is_done else 0, steps)
        declaration.outlook.choices.append(listing)
        return listing

    def _observed(self, xp: Experiment) -> Status:
        """The agenda spares the scheduler one query for each XP that is under way."""
        if xp.sig in self._unfinished or self._index.awaits(xp.sig):
            return Status(xp)
        (status,), _ = refresh_to_show(self._workspace, [Status(xp)])
        return status

    @functools.cached_property
    def _index(self) -> Index:
        folder = self._workspace.store.agenda(self._grid) if self._grid else None
        agenda = folder.read_if_whole() if folder and folder.is_open() else None
        return (agenda or Agenda()).xps
