"""How far the metrics of some rows have come."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ...store.xp.history import STEP
from .rows import FileRow, is_as_far, is_of_an_earlier_epoch, metrics_of


@dataclass
class Span:
    """A metric's first and last row that have a step."""

    first: FileRow
    last: FileRow


class Spans:
    def __init__(self, rows: Iterable[FileRow] = ()) -> None:
        self.names: dict[str, None] = {}
        self.of: dict[str, Span] = {}
        self.moving: set[str] = set()
        """The metrics that have had two steps."""
        self.counts_within_epochs = False
        for row in rows:
            self.add(row)

    def add(self, row: FileRow) -> None:
        names = metrics_of(row)
        self.names.update(dict.fromkeys(names))
        for name in names if STEP in row else ():
            span = self.of.get(name) or self.of.setdefault(name, Span(row, row))
            if row[STEP] < span.last[STEP] and is_of_an_earlier_epoch(span.last, row):
                self.counts_within_epochs = True
            if row[STEP] != span.first[STEP]:
                self.moving.add(name)
            span.last = row

    def start_after(self, earlier: "Spans") -> bool:
        return any(not is_as_far(old.first, new.first) for old, new in self._shared(earlier))

    def end_after(self, earlier: "Spans") -> bool:
        return any(not is_as_far(old.last, new.last) for old, new in self._shared(earlier))

    def overlap(self, earlier: "Spans") -> bool:
        return any(is_as_far(old.last, new.first) for old, new in self._shared(earlier))

    def _shared(self, earlier: "Spans") -> Iterator[tuple[Span, Span]]:
        return ((earlier.of[name], self.of[name]) for name in self.of if name in earlier.of)
