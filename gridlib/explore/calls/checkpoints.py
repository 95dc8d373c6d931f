"""What `xp.checkpoints()` returns in an explorer."""

from collections.abc import Iterator, Sequence
from typing import Any

from ...experiment.tags import MAIN
from ...experiment.xp import XP, Checkpoint, experiment_of
from ..declaration import Declaration
from ..undecided import LaterCheckpoints


class Checkpoints(Sequence[Checkpoint]):
    """Until their XP has ended, the last stands for those to come, like an undecided `best`.

    If it has ended without any, a stand-in that is blocked keeps the explorer going.
    """

    def __init__(self, declaration: Declaration, xp: XP) -> None:
        declaration.end_certainty()
        listing = declaration.list_steps(declaration, experiment_of(xp))
        self._published = list(map(xp.at, listing.steps or ()))
        self._xp = xp
        self._stand_in = None
        self._in_loops: list[Any] = []
        """The stand-in, unless reading its `step` in a loop would end the explorer."""
        if listing.is_made and self._published:
            return
        name = f"{experiment_of(xp).stage} {xp.sig}"
        text = f"(later checkpoints of {xp.sig})"
        why = f"{name} has ended without a checkpoint"
        if not listing.is_made:
            why = f"waits for checkpoints of {name}"
        self._stand_in = LaterCheckpoints(text, why, listing.is_made, xp.at(0))
        declaration.stand_ins.append(self._stand_in)
        if declaration.loops_read_steps:
            declaration.outlook.add_row(xp.config.get(MAIN), text, why, listing.is_made)
        else:
            self._in_loops = [self._stand_in]

    def __getitem__(self, index: Any) -> Any:
        if not self._stand_in:
            return self._published[index]
        if not isinstance(index, slice):
            return self._published[index] if 0 <= index < len(self._published) else self._stand_in
        if min(index.start or 0, index.stop or 0, index.step or 0) < 0:  # The end is not known.
            return list(self._in_loops)
        can_grow = index.stop is None or index.stop > len(self._published)
        return self._published[index] + (self._in_loops if can_grow else [])

    def __iter__(self) -> Iterator[Checkpoint]:
        return iter(self._published + self._in_loops)

    def __len__(self) -> int:
        return len(self._published + self._in_loops)

    def __repr__(self) -> str:
        return f"the whole list {self._xp!r}.checkpoints()"
