"""What `xp.checkpoints()` returns in an explorer."""

from collections.abc import Iterator, Sequence
from typing import Any

from ...experiment.tags import MAIN
from ...experiment.xp import XP, Checkpoint, experiment_of
from ..declaration import Declaration
from ..undecided import LaterCheckpoints


class Checkpoints(Sequence[Checkpoint]):
    """Until their XP has ended, the last stands for those to come, like an undecided `best`."""

    def __init__(self, declaration: Declaration, xp: XP) -> None:
        declaration.end_certainty()
        listing = declaration.list_steps(declaration, experiment_of(xp))
        self._declaration = declaration
        self._published = list(map(xp.at, listing.steps or ()))
        self._later = None
        if not listing.is_made:
            why = f"waits for checkpoints of {experiment_of(xp).stage} {xp.sig}"
            self._later = LaterCheckpoints(f"(later checkpoints of {xp.sig})", why, False, xp.at(0))
        self._all: list[Any] = [*self._published, self._later] if self._later else self._published
        self._main = xp.config.get(MAIN)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return self._to_loop_over(self._all[index])
        if self._later and not 0 <= index < len(self._published):
            return self._later
        return self._published[index]

    def __iter__(self) -> Iterator[Checkpoint]:
        return iter(self._to_loop_over(self._all))

    def __reversed__(self) -> Iterator[Checkpoint]:
        return reversed(self._to_loop_over(self._all))

    def __len__(self) -> int:
        return len(self._all)

    def _to_loop_over(self, checkpoints: list[Checkpoint]) -> list[Checkpoint]:
        """A loop that reads each `step` would end the explorer at the stand-in."""
        declaration = self._declaration
        if not (self._later and declaration.loops_read_steps):
            return checkpoints
        if self._later.text not in (row.name for row in declaration.outlook.rows):
            declaration.outlook.add_row(self._main, self._later.text, self._later.why, False)
        declaration.unseen_checkpoints = self._later
        return [checkpoint for checkpoint in checkpoints if isinstance(checkpoint, Checkpoint)]
