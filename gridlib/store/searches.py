"""What a grid's searches have proposed."""

from dataclasses import dataclass, field
from typing import Any

from ..secrets import secrets_in
from .record import Record


@dataclass(eq=False, repr=False)
class Proposals(Record):
    """Written under the store's lock, before the XPs."""

    searches: list[dict[str, Any]] = field(default_factory=list)
    """Each has its `seed`, its `key` and its `trials`. See docs/store.md."""
    written: int = 0
    """How many trials it had when it was last written."""

    USERS_FIELDS = ("searches",)

    def secrets(self) -> frozenset[str]:
        """A search's own `key` is none."""
        return secrets_in([trial["params"] for log in self.searches for trial in log["trials"]])

    @property
    def size(self) -> int:
        return sum(len(search["trials"]) for search in self.searches)
