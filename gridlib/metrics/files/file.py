"""What a file of metrics adds to one attempt, whatever its format."""

import math
import re
from collections.abc import Iterable
from pathlib import Path, PurePath

from ...store.files import Stamp
from ...store.xp.attempts import Followed
from .globs import EVENTS, natural_order
from .rows import FileRow, Spans, metrics_of, renamed

AT_ONCE_S = 0.05
_SPLITS = "train|training|val|valid|validation|dev|eval|test"
_NAMED_FOR_A_SPLIT = re.compile(rf"(?:.*[_-])?({_SPLITS})")
_TELLS_ITS_SPLIT = re.compile(rf"({_SPLITS})[/_.]")


class MetricFile:
    """Until `begin_attempt`, it stands for the attempt before."""

    expected: str
    """What it would have to hold, for an error."""

    def __init__(self, path: Path, name: PurePath, record: Followed) -> None:
        self.path = path
        self.name = name
        """Its path from the XP's folder."""
        self.source = name.parent if EVENTS in name.name else name.with_suffix("")
        """What its metrics are known by."""
        self.stamp: Stamp | None = None
        """When it was last read."""
        self.rows: list[FileRow] = []
        self.spans = Spans()
        self.looks: list[int] = []
        """For each row, the number of the look that found it. The history keeps that order."""
        self.has_metrics = False
        """Of any attempt."""
        self.line_count = 0
        self.is_continued = False
        """Whether the rows of earlier attempts still stand before its `rows`."""
        self.purges_from: float | None = None
        """The step from which it declares the rows of earlier files void."""
        self.problem = ""
        """Why it is not read to its end, with the line and the next step."""
        self._record = record
        """It notes there how far it was read, for the next attempt."""
        self._split = _NAMED_FOR_A_SPLIT.fullmatch(self.source.name)
        self._split = self._split or _NAMED_FOR_A_SPLIT.fullmatch(name.parent.name)
        self._names: dict[str, str] = {}
        """A metric keeps the name that its first row gave it."""
        self._rewrites = 0
        self._began = math.inf
        self._began_exactly = False
        self._open_until = -math.inf
        """When its writer was last at work, if the file tells."""

    def read(self, is_whole: bool) -> None:
        """Catch up with the file. Unless it `is_whole`, its end may be half written."""
        raise NotImplementedError

    def begin_attempt(self) -> None:
        """What has been read so far belongs to earlier attempts."""
        self._set_rows([])
        self.looks = []
        self.purges_from = None

    def take_new_rows(self, look: int) -> list[FileRow]:
        del self.looks[len(self.rows) :]
        new = self.rows[len(self.looks) :]
        self.looks += [look] * len(new)
        return new

    def outline(self) -> object:
        """While it stays the same, new rows change nothing about earlier ones.

        That is because each metric's first two steps settle where a start resumes.
        """
        spans = self.spans
        sizes = len(spans.names), len(spans.first), len(spans.moving), spans.counts_within_epochs
        return self._rewrites, sizes, self.purges_from, self.is_continued

    def began_before(self, other: "MetricFile") -> bool:
        """This decides who keeps a name, so it must not depend on when the files were looked at."""
        gap_s = other._began - self._began
        if abs(gap_s) > AT_ONCE_S and self._began_exactly and other._began_exactly:
            return gap_s > 0
        is_a_tie = abs(gap_s) <= AT_ONCE_S or self.looks[:1] == other.looks[:1]
        return is_a_tie and natural_order(self.name) < natural_order(other.name)

    def writes_beside(self, earlier: "MetricFile") -> bool:
        """Whether it is known to have begun while the other was still being written."""
        return self._began < earlier._open_until

    def _with_split(self, row: FileRow, columns: Iterable[str]) -> FileRow:
        """`loss` is `train.loss` in `train.csv` or `train/log.csv`."""
        if not self._split:
            return row
        prefix = "" if any(map(_TELLS_ITS_SPLIT.match, columns)) else f"{self._split[1]}."
        for name in metrics_of(row):
            self._names.setdefault(name, prefix + name)
        return renamed(row, self._names)

    def _add_rows(self, rows: list[FileRow]) -> None:
        self.rows += rows
        self.has_metrics |= bool(rows)
        self.spans.add(rows)

    def _set_rows(self, rows: list[FileRow]) -> None:
        if rows[: len(self.rows)] != self.rows:
            self._rewrites += 1
            self.rows = []
            self.spans = Spans()
        self._add_rows(rows[len(self.rows) :])
