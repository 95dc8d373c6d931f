"""Answering `xp.checkpoints()`."""

import contextlib
import functools
from collections.abc import Collection

from ...experiment.core import Experiment
from ...explore.declaration import Declaration
from ...store.agenda import Agenda, Choice, Index
from ...store.layout import Store
from ...store.xp.checkpoints import published_steps
from .candidates import UnderWay, awaited


class Lister:
    """Several runs of an explorer share one, so that they see the same while the XPs go on."""

    def __init__(self, store: Store, grid: str | None, unfinished: Collection[str]) -> None:
        self._store = store
        self._grid = grid
        self._unfinished = unfinished
        self._listings: dict[str, Choice] = {}

    def __call__(self, declaration: Declaration, xp: Experiment) -> Choice:
        """It is a choice like any other, by which later passes know when to run the explorer."""
        choices = declaration.outlook.choices
        if xp.sig not in self._listings:
            # The agenda spares the scheduler one query for each XP that is under way.
            unfinished = [xp.sig] if self._index.awaits(xp.sig) else self._unfinished
            with contextlib.suppress(UnderWay):
                awaited(declaration, [xp], unfinished, "")
            # The steps come second, so that those of an XP that has ended are all of them.
            self._listings[xp.sig] = choices.pop()._replace(steps=published_steps(xp.files))
        choices.append(self._listings[xp.sig])
        return self._listings[xp.sig]

    @functools.cached_property
    def _index(self) -> Index:
        folder = self._store.agenda(self._grid) if self._grid else None
        return ((folder and folder.is_open() and folder.read_if_whole()) or Agenda()).xps
