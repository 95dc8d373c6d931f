"""What the Shepherd needs of a place where jobs run."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from ..errors import SchedulerError
from ..experiment.resources import SlurmConfig
from ..experiment.state import State
from ..store.records import Batch


class QueueFull(SchedulerError):
    """The site takes no more jobs for now. Nothing was accepted."""


class TryAgain(SchedulerError):
    """A passing fault. The scheduler has since said that nothing was accepted."""


class Ticket(NamedTuple):
    batch: Batch
    position: int | None
    arrays: frozenset[str] = frozenset()
    """The only job ids that count, where the batch's token alone is not unique."""


class Report(NamedTuple):
    """What a scheduler says of a job. Only the job's own record can tell of success."""

    state: State
    job_ids: Sequence[str]
    """The job that this is about, then any other that is alive for the same XP."""
    note: str = ""
    limit: str | None = None
    ended: float | None = None
    never_starts: bool = False

    @property
    def alive(self) -> bool:
        return self.state in (State.PENDING, State.RUNNING)


class Backend(Protocol):
    name: str

    def is_configured(self) -> bool:
        """Whether it exists here at all. Raises if it does, and does not answer."""

    def max_batch_size(self) -> int: ...

    def preview(self, batch: Batch, slurm: SlurmConfig) -> tuple[list[str], str]:
        """Notes for the user, and the script if there is one. Refuses what cannot be submitted."""

    def submit(self, batch: Batch, slurm: SlurmConfig, after: Batch | None) -> None:
        """Hand over a batch whose manifest is stored, and store its job id.

        `after` is the batch before it, when an array had to be split.
        """

    def poll(self, tickets: Sequence[Ticket]) -> list[Report | None]:
        """A report for each ticket, or None if its job is unknown. One query for them all."""

    def explain(self, tickets: Sequence[Ticket]) -> list[Report | None]:
        """How jobs that `poll` no longer knows ended, where that can be found out."""

    def cancel(self, jobs: Sequence[tuple[Batch, str]]) -> None:
        """Stop jobs that `poll` has just reported alive, and whose XPs are marked as cancelled."""
