"""Which of its earlier rows a program abandons when it starts again.

Metrics may count in different units, as steps for the training and epochs for the validation. So
a step is compared only with those of the same metric. The order of the rows tells the rest.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ...store.xp.history import STEP
from .rows import LABELS, Row, is_as_far, metrics_of

MOST_OPENING_ROWS = 100


@dataclass
class Abandoned:
    """Among earlier rows, by their positions."""

    cut: int
    """The rows from here on go altogether."""
    values: set[tuple[int, str]] = field(default_factory=set)
    """Single values before the cut, which the new start has again."""


def abandoned_by(
    new: list[Row], old: list[Row], may_be_fresh: bool, is_continued: bool
) -> Abandoned:
    """`may_be_fresh` is whether there is a sign, besides its steps, that it did not resume."""
    places = _places(old)
    if not places or not any(STEP in row for row in new):
        # Its steps may be yet to come, unless it now writes the same metrics without them.
        names = {name for row in new for name in metrics_of(row)}
        old_names = places.keys() or {name for row in old for name in row}
        return Abandoned(len(old) if is_continued or names.isdisjoint(old_names) else 0)
    finder = _Finder(old, places, may_be_fresh)
    abandoned = Abandoned(_cut(new, old, finder))
    first_rows: dict[str, Row] = {}
    has_moved_on: set[str] = set()
    for row in filter(lambda row: STEP in row, new):
        for name in set(metrics_of(row)) - has_moved_on:
            if first_rows.setdefault(name, row) is row:
                doubles = [i for i in finder.from_place(name, row) if is_as_far(row, old[i])]
            elif first_rows[name][STEP] != row[STEP]:
                has_moved_on.add(name)
                doubles = finder.from_place(name, row)
            else:
                continue
            abandoned.values.update((position, name) for position in doubles)
    return abandoned


def repeated_opening(new: list[Row], old: list[Row]) -> int:
    """How many rows it repeats before its first step. They cut nothing, since it may yet die."""
    if not any(STEP in row for row in old):
        return 0
    openings = [row for row in old if not row.get(STEP)][:MOST_OPENING_ROWS]
    for count, row in enumerate(new):
        if row.get(STEP) or not any(row.items() <= other.items() for other in openings):
            return count
    return len(new)


def _cut(new: list[Row], old: list[Row], finder: "_Finder") -> int:
    """A program may log at an old step as it starts: its size, or its checkpoint's score.

    So the place where it resumes is the latest of its rows', until some metric has had two steps.
    """
    cuts = []
    for name, row in _opening_values(new):
        if finder.knows(name):
            cuts.append(min(finder.from_place(name, row), default=len(old)))
    return max(cuts, default=len(old))


def _opening_values(new: Iterable[Row]) -> Iterator[tuple[str, Row]]:
    first_steps: dict[str, float] = {}
    for row in filter(lambda row: STEP in row, new):
        names = metrics_of(row)
        for name in names:
            if name not in first_steps:
                first_steps[name] = row[STEP]
                yield name, row
        if any(first_steps[name] != row[STEP] for name in names):
            return


def _places(old: list[Row]) -> dict[str, list[int]]:
    """For each metric, the rows that have it and a step."""
    places = defaultdict(list)
    for position, row in enumerate(old):
        for name in metrics_of(row) if STEP in row else ():
            places[name].append(position)
    return places


class _Finder:
    def __init__(self, old: list[Row], places: dict[str, list[int]], may_be_fresh: bool) -> None:
        self._old = old
        self._places = places
        self._may_be_fresh = may_be_fresh

    def knows(self, name: str) -> bool:
        return name in self._places

    def from_place(self, name: str, row: Row) -> list[int]:
        """The earlier values of a metric that are at the place of `row`, or past it."""
        old = self._old
        positions = [n for n in self._places.get(name, []) if self._is_of_one_phase(old[n], row)]
        if not positions or (self._may_be_fresh and is_as_far(old[positions[0]], row)):
            return positions
        start = self._start_of_last_rise(positions)
        if start and is_as_far(old[positions[start]], row):
            return []  # Its steps begin again for each fold or phase, and this is the next one.
        later = (n for n in range(start, len(positions)) if is_as_far(old[positions[n]], row))
        return positions[next(later, len(positions)) :]

    def _is_of_one_phase(self, old: Row, new: Row) -> bool:
        """Each fold or phase counts its own steps. It has a label, or else metrics of its own."""
        if any(old[label] != new[label] for label in LABELS if label in old and label in new):
            return False
        return self._may_be_fresh or old.keys() <= new.keys() or new.keys() <= old.keys()

    def _start_of_last_rise(self, positions: list[int]) -> int:
        for n in reversed(range(1, len(positions))):
            before, after = self._old[positions[n - 1]], self._old[positions[n]]
            if is_as_far(before, after) and before[STEP] != after[STEP]:
                return n
        return 0
