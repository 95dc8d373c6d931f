"""Records of the copies that are made of a project's code."""

from dataclasses import dataclass, field

from .record import Record


@dataclass(eq=False, repr=False)
class SnapshotRecord(Record):
    """The files that were put into a snapshot or a work folder, with their modification times."""

    files: dict[str, int]


@dataclass(eq=False, repr=False)
class SentRecord(Record):
    """The code that was last sent to a project folder over SSH."""

    files: dict[str, list[str]]
    """Each file's digest. While it is being replaced, both."""
    commit: str | None = None
    patch: str = ""
    """In Base64."""
    changed: list[str] = field(default_factory=list)
    pushed: bool = False
