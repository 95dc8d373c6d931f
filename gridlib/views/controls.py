"""What the dashboard asks of the store and the scheduler."""

from collections.abc import Sequence
from typing import Any, Protocol

from ..tables.table import Table


class Controls(Protocol):
    """Arguments and answers are plain data, so that the store can be on another machine.

    XPs are named by signature, since a row's number moves when a pass adds XPs above it.
    """

    @property
    def table(self) -> Table: ...

    def refresh(self) -> float:
        """Bring `table` up to date. Returns the seconds until that is next due."""

    def details(self, sig: str, metric: int) -> dict[str, Any]:
        """An XP's `log` and `facts`, and the `values` of the curve of one `metric`."""

    def question(self, action: str, sigs: Sequence[str]) -> tuple[str, list[str]]:
        """What to ask before a `cancel` or `retry`, and the XPs that it would apply to."""

    def act(self, action: str, sigs: Sequence[str]) -> None:
        """`cancel` or `retry` these XPs, or `archive` the grid."""
