"""What one file adds to one attempt, and when it came."""

from collections.abc import Iterable
from dataclasses import dataclass

from ...store.xp.history import STEP
from .file import MetricFile
from .globs import natural_order
from .rows import Row, is_of_an_earlier_epoch, metrics_of

AT_ONCE_S = 0.05


@dataclass
class Span:
    """A metric's first and last row that have a step."""

    first: Row
    last: Row


class Spans:
    """The metrics of some rows, and how far each has come."""

    def __init__(self, rows: Iterable[Row] = ()) -> None:
        self.names: dict[str, None] = {}
        self.of: dict[str, Span] = {}
        self.moving: set[str] = set()
        """The metrics that have had two steps."""
        self.counts_within_epochs = False
        for row in rows:
            self.add(row)

    def add(self, row: Row) -> None:
        names = metrics_of(row)
        self.names.update(dict.fromkeys(names))
        for name in names if STEP in row else ():
            span = self.of.get(name) or self.of.setdefault(name, Span(row, row))
            if row[STEP] < span.last[STEP] and is_of_an_earlier_epoch(span.last, row):
                self.counts_within_epochs = True
            if row[STEP] != span.first[STEP]:
                self.moving.add(name)
            span.last = row


class Part:
    def __init__(self, file: MetricFile, look: int) -> None:
        self.file = file
        self.spans = Spans()
        self.looks: list[int] = []
        """For each row, the number of the look that found it. They keep that order."""
        self._rows = file.rows
        self._taken = 0
        self._outline: object = None
        self._first_look = look
        self._began, self._is_exact = file.beginning()

    def take(self, look: int) -> list[Row] | None:
        """The rows that it has gained. None if they may change what becomes of other rows."""
        if self.file.rows is not self._rows:
            self._rows = self.file.rows
            self._taken = 0
            self._outline = None
            self.spans = Spans()
            del self.looks[len(self._rows) :]
        gained = self._rows[self._taken :]
        self._taken = len(self._rows)
        self.looks += [look] * (self._taken - len(self.looks))
        for row in gained:
            self.spans.add(row)
        former = self._outline
        self._outline = self._present_outline()
        return gained if self._outline == former else None

    def began_before(self, other: "Part") -> bool:
        """This decides who keeps a name, so it must not depend on when the files were looked at."""
        gap_s = other._began - self._began
        if abs(gap_s) > AT_ONCE_S and self._is_exact and other._is_exact:
            return gap_s > 0
        is_a_tie = abs(gap_s) <= AT_ONCE_S or self._first_look == other._first_look
        return is_a_tie and natural_order(self.file.name) < natural_order(other.file.name)

    def _present_outline(self) -> object:
        """Where a start resumes is settled by each metric's first two steps."""
        spans = self.spans
        sizes = len(spans.names), len(spans.of), len(spans.moving)
        return sizes, spans.counts_within_epochs, self.file.purges_from, self.file.is_continued


def insert_in_order(part: Part, parts: list[Part]) -> None:
    place = len(parts)
    while place and part.began_before(parts[place - 1]):
        place -= 1
    parts.insert(place, part)
