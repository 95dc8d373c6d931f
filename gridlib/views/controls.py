"""What the dashboard asks of the store and the scheduler."""

from collections.abc import Sequence
from typing import Any, Protocol

from ..results.table import Table


class Controls(Protocol):
    """Arguments and answers are plain data, so that the store can be on another machine."""

    @property
    def table(self) -> Table: ...

    def refresh(self) -> float:
        """Bring `table` up to date. Returns the seconds until that is next due."""

    def details(self, row: int, metric: int) -> dict[str, Any]:
        """An XP's `log` and `facts`, and the `values` of the curve of one `metric`."""

    def question(self, action: str, rows: Sequence[int]) -> tuple[str, list[int]]:
        """What to ask before a `cancel` or `retry`, and the rows that it would apply to."""

    def act(self, action: str, rows: Sequence[int]) -> None:
        """`cancel` or `retry` these rows, or `archive` the grid."""
