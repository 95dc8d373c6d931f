"""What stands for an XP that depends on a `best` whose candidates have not all ended."""

import os
from typing import Any, NoReturn

from ..experiment.attempt.publishing import checked_step
from ..experiment.inputs import with_inputs
from ..experiment.tags import MAIN
from ..experiment.xp import XP, XPFile, experiment_of
from ..mains.delivery import Argument
from ..secrets import hidden_in_message, secrets_in
from ..store.xp.checkpoints import IN_A_CHECKPOINT


class NotYetKnown(BaseException):
    """Ends the explorer for this pass. It is no Exception, so that the explorer cannot catch it."""


class Undecided(XP):
    """It can be passed on. Reading anything from it raises NotYetKnown."""

    def __init__(self, text: str, why: str, is_blocked: bool, example: XP | XPFile) -> None:
        """`text` names it in a row, and `why` is that row's note.

        `example` is what it could turn out to be, so that a mistake shows at the launch.
        """
        self.text = text
        self.why = why
        self.is_blocked = is_blocked
        self.example = example

    @property
    def main_name(self) -> str | None:
        return example_in(self).config.get(MAIN)

    def __truediv__(self, path: str | os.PathLike[str]) -> Any:
        text = f"{self.text}/{os.fspath(path)}"
        return type(self)(text, self.why, self.is_blocked, self.example / path)

    def at(self, step: int) -> Any:
        text = f"{self.text}@{checked_step(step)}"
        return Undecided(text, self.why, self.is_blocked, example_in(self).at(step))

    def __repr__(self) -> str:
        return self.text

    def __reduce__(self) -> Any:
        """An explorer that keeps it in a variable of its notebook is pickled with it."""
        return type(self), (self.text, self.why, self.is_blocked, self.example)

    def _read(self, *_: object) -> NoReturn:
        raise NotYetKnown(self)

    __getattr__ = __str__ = __fspath__ = __eq__ = __hash__ = _read


class LaterTrials(Undecided):
    """It stands for all that a search has yet to propose, so no `best` is chosen without it."""


class LaterCheckpoints(Undecided):
    """It stands for all that an XP has yet to publish."""


def example_in(xp: XP | XPFile) -> XP:
    """The XP itself, or one that it could turn out to be."""
    example = xp.example if isinstance(xp, Undecided) else xp
    return example.xp if isinstance(example, XPFile) else example


def in_a_row(argument: Argument) -> str:
    """As the name of an XP without a signature shows it."""
    if isinstance(argument, str):
        return hidden_in_message(argument)
    key = argument[0]
    value = with_inputs(argument[1], _named)
    return hidden_in_message(f"{key}={value}", secrets_in({key: value}))


def _named(value: XP | XPFile) -> str:
    if isinstance(value, Undecided):
        return value.text
    file = value / "" if isinstance(value, XP) else value
    path = str((experiment_of(file.xp).stage or file.xp.sig) / file.relative)
    return IN_A_CHECKPOINT.sub(r"@\1", path)
