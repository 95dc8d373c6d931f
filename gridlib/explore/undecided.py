"""What stands for an XP that depends on a `best` whose candidates have not all ended."""

from __future__ import annotations

import os
from typing import Any, NoReturn

from ..experiment.xp import XP
from ..mains.program import Program


class NotYetKnown(BaseException):
    """Ends the explorer for this pass. It is no Exception, so that the explorer cannot catch it."""


class Undecided(XP):
    """It can be passed on. Reading anything from it raises NotYetKnown."""

    def __init__(self, text: str, why: str, is_blocked: bool, program: Program | None) -> None:
        """`text` names it in a row, and `why` is that row's note."""
        self.text, self.why, self.is_blocked, self.program = text, why, is_blocked, program

    def __truediv__(self, path: str | os.PathLike[str]) -> Any:
        return Undecided(f"{self.text}/{os.fspath(path)}", self.why, self.is_blocked, self.program)

    def __repr__(self) -> str:
        return self.text

    def _read(self, *_: object) -> NoReturn:
        raise NotYetKnown(self)

    __getattr__ = __str__ = __fspath__ = __eq__ = __hash__ = _read
