"""An XP together with its job and state, as users hold it."""

from pathlib import Path

from ..experiment.state import State
from ..experiment.xp import XP
from .status import Status


class Sheep:
    """An XP as it was last observed. `Shepherd.update()` observes it again.

    Attributes:
        xp: The XP.
        job_id: Its latest job, such as `1234_5`, or None.
        note: Why it failed, why it is pending, or what else there is to say of its state.
    """

    def __init__(self, status: Status) -> None:
        self.xp = XP(status.xp)
        self._status = status
        self.job_id = status.job_id
        self.note = status.note

    def state(self) -> str | None:
        """The state in capitals, such as `"COMPLETED"`, or None if it was never launched."""
        return None if self._status.state is State.NEW else self._status.state.name

    def is_done(self) -> bool:
        """Whether it has ended, well or badly."""
        return self._status.is_done

    @property
    def log(self) -> Path | None:
        """The log that tells most: the last attempt's, from the first rank that failed."""
        log = self._status.facts.log
        return Path(log) if log else None

    def __repr__(self) -> str:
        job = f" job={self.job_id}" if self.job_id else ""
        return f"Sheep({self.xp.sig} {self._status.state.value}{job} {self.xp.name!r})"


def status_of(sheep: Sheep) -> Status:
    return sheep._status


def set_status(sheep: Sheep, status: Status) -> None:
    sheep._status = status
    sheep.job_id = status.job_id
    sheep.note = status.note
