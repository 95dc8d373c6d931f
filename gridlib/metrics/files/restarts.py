"""Which of its earlier rows a program abandons when it starts again.

Metrics may count in different units, as steps for the training and epochs for the validation. So
a step is compared only with those of the same metric. The order of the rows tells the rest.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from ...store.xp.history import STEP
from .rows import LABELS, FileRow, is_as_far, metrics_of

MOST_OPENING_ROWS = 100


class Abandoned(NamedTuple):
    """Among earlier rows, by their positions."""

    cut: int
    """The rows from here on go altogether."""
    values: list[tuple[int, str]]
    """Single values before the cut, which the new start has again."""


def abandoned_by(
    new: list[FileRow], old: list[FileRow], may_be_fresh: bool, is_continued: bool
) -> Abandoned:
    """`may_be_fresh` is whether there is a sign, besides its steps, that it did not resume.

    A program may log at an old step as it starts: its size, or its checkpoint's score. So a
    metric's first row only replaces its own double. The place where the program resumes is the
    latest of those first rows', until some metric has had two steps.
    """
    places: dict[str, list[int]] = {}
    for position, name, _ in _stepped_values(old):
        places.setdefault(name, []).append(position)
    if not places or not any(STEP in row for row in new):
        # Its steps may be yet to come, unless it now writes the same metrics without them.
        names = {name for row in new for name in metrics_of(row)}
        old_names = places.keys() or {name for row in old for name in row}
        return Abandoned(len(old) if is_continued or names.isdisjoint(old_names) else 0, [])
    first_steps: dict[str, float] = {}
    moved_on_at: dict[str, int] = {}
    cuts = []
    values = []
    for number, name, row in _stepped_values(new):
        if name in moved_on_at:
            continue
        positions = places.get(name, [])
        if name not in first_steps:
            first_steps[name] = row[STEP]
            later = _from_place(row, old, positions, may_be_fresh)
            values += [(position, name) for position in later if is_as_far(row, old[position])]
            if positions and number <= min(moved_on_at.values(), default=number):
                cuts.append(min(later, default=len(old)))
        elif row[STEP] != first_steps[name]:
            moved_on_at[name] = number
            values += [(at, name) for at in _from_place(row, old, positions, may_be_fresh)]
    return Abandoned(max(cuts, default=len(old)), values)


def repeated_opening(new: list[FileRow], old: list[FileRow]) -> int:
    """How many rows it repeats before its first step. They cut nothing, since it may yet die."""
    if not any(STEP in row for row in old):
        return 0
    openings = [row for row in old if not row.get(STEP)][:MOST_OPENING_ROWS]
    for count, row in enumerate(new):
        if row.get(STEP) or not any(row.items() <= other.items() for other in openings):
            return count
    return len(new)


def _stepped_values(rows: list[FileRow]) -> Iterator[tuple[int, str, FileRow]]:
    """Each metric of each row that has a step, after the row's position."""
    for position, row in enumerate(rows):
        if STEP in row:
            yield from ((position, name, row) for name in metrics_of(row))


def _from_place(
    row: FileRow, old: list[FileRow], positions: list[int], may_be_fresh: bool
) -> list[int]:
    """Those of a metric's earlier `positions` that are at the place of `row`, or past it."""
    positions = [n for n in positions if _is_of_one_phase(old[n], row, may_be_fresh)]
    if not positions or (may_be_fresh and is_as_far(old[positions[0]], row)):
        return positions
    last_rise = _last_rise(old, positions)
    if last_rise != positions and is_as_far(old[last_rise[0]], row):
        return []  # Its steps begin again for each fold or phase, and this is the next one.
    return list(itertools.dropwhile(lambda n: not is_as_far(old[n], row), last_rise))


def _is_of_one_phase(old: FileRow, new: FileRow, may_be_fresh: bool) -> bool:
    """Each fold or phase counts its own steps. It has a label, or else metrics of its own."""
    if any(old[label] != new[label] for label in LABELS if label in old and label in new):
        return False
    return may_be_fresh or old.keys() <= new.keys() or new.keys() <= old.keys()


def _last_rise(old: list[FileRow], positions: list[int]) -> list[int]:
    """The positions since the steps last went back."""
    for n in reversed(range(1, len(positions))):
        before = old[positions[n - 1]]
        after = old[positions[n]]
        if is_as_far(before, after) and before[STEP] != after[STEP]:
            return positions[n:]
    return positions
