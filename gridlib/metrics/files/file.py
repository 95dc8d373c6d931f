"""What all kinds of metric files have in common."""

import abc
from pathlib import Path, PurePath

from ...store.xp.attempts import Followed
from .rows import Row, source_of, split_of


class MetricFile(abc.ABC):
    """One file, from the start of an attempt. At first it stands for the attempt before."""

    expected: str
    """What it would have to hold, for an error."""

    def __init__(self, path: Path, name: PurePath) -> None:
        self.path = path
        self.name = name
        """Its path from the XP's folder."""
        self.source = source_of(name)
        self.split = split_of(name)
        self.rows: list[Row] = []
        """The attempt's own. The list only grows, or else another takes its place."""
        self.is_continued = False
        """Whether the rows of earlier attempts still stand before those."""
        self.purges_from: float | None = None
        """The step from which it declares the rows of earlier files void."""
        self.problem = ""
        """Why it is not read to its end, with the line and the next step."""

    @property
    @abc.abstractmethod
    def has_metrics(self) -> bool:
        """Of any attempt."""

    @abc.abstractmethod
    def read(self, is_whole: bool) -> None:
        """Catch up with the file. Unless it `is_whole`, its end may be half written."""

    @abc.abstractmethod
    def beginning(self) -> tuple[float, bool]:
        """As its first rows are found: when they were written, and whether that is exact."""

    @abc.abstractmethod
    def begin_attempt(self) -> None:
        """What has been read so far belongs to earlier attempts."""

    @abc.abstractmethod
    def note_in(self, record: Followed) -> None:
        """For the next attempt: how far it was read."""
