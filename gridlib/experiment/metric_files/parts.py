"""What one file adds to one attempt, and when it came."""

from dataclasses import dataclass

from ...store.history import STEP
from .file import MetricFile
from .rows import Row, is_of_an_earlier_epoch, metrics_of


@dataclass
class Span:
    """A metric's first and last row that have a step."""

    first: Row
    last: Row


class Spans:
    """The metrics of some rows, and how far each has come."""

    def __init__(self) -> None:
        self.names: dict[str, None] = {}
        self.of: dict[str, Span] = {}
        self.moving: set[str] = set()
        """The metrics that have had two steps."""
        self.counts_within_epochs = False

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
    def __init__(self, file: MetricFile) -> None:
        self.file = file
        self.spans = Spans()
        self.looks: list[int] = []
        """For each row, the number of the look that found it. They keep that order."""
        self._rows = file.rows
        self._taken = 0
        self._outline: object = None

    def take(self, look: int) -> list[Row] | None:
        """The rows that it has gained. None if they may change what becomes of other rows."""
        file = self.file
        is_rewritten = file.rows is not self._rows
        if is_rewritten:
            self._rows = file.rows
            self._taken = 0
            self.spans = Spans()
        gained = file.rows[self._taken :]
        self._taken = len(file.rows)
        self.looks = self.looks[: self._taken] if is_rewritten else self.looks
        self.looks += [look] * (self._taken - len(self.looks))
        for row in gained:
            self.spans.add(row)
        former = self._outline
        spans = self.spans
        sizes = len(spans.names), len(spans.of), len(spans.moving)
        self._outline = sizes, spans.counts_within_epochs, file.purges_from, file.is_continued
        if is_rewritten or self._outline != former:
            return None
        return gained
