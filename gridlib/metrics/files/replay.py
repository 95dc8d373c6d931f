"""Which rows stand, once each new start of a program has abandoned some of those before it.

Metrics may count in different units, as steps for the training and epochs for the validation. So
a step is compared only with those of the same metric. The order of the rows tells the rest.
An abandoned row is emptied, so that all rows keep their positions.
"""

import itertools
from collections.abc import Iterable, Iterator

from ...store.xp.history import STEP
from .rows import LABELS, FileRow, is_as_far, metrics_of, only
from .tracks import Track

MOST_OPENING_ROWS = 100


def replay(track: Track, inherited: list[FileRow]) -> list[FileRow]:
    """What is left of each row of its files. What they abandon is taken out of `inherited` too."""
    names = set(track.names.values())
    shared = [row for row in inherited if not names.isdisjoint(row)]
    rows = [only(row, names) for row in shared]
    restarts = track.restarts()
    for number, file in enumerate(track.files):
        new = list(map(track.named, file.rows))
        if file.purges_from is not None:
            is_beside = number > 0 and file.writes_beside(track.files[number - 1])
            for row in rows[: len(shared)] if is_beside else rows:
                if STEP in row and row[STEP] >= file.purges_from:
                    row.clear()
        if file in restarts:
            opening = _repeated_opening(new, rows)
            may_be_fresh = not (track.broke_off and file.is_continued)
            _abandon(rows, new[len(opening) :], may_be_fresh, file.is_continued)
            for row in _repeated_opening(opening, rows):  # The history still has these.
                row.clear()
        rows += new
    for row, left in zip(shared, rows, strict=False):
        _take_out(row, names - left.keys())
    return rows[len(shared) :]


def _take_out(row: FileRow, names: Iterable[str]) -> None:
    for name in names:
        row.pop(name, None)
    if not metrics_of(row):
        row.clear()


def _repeated_opening(new: list[FileRow], old: list[FileRow]) -> list[FileRow]:
    """The rows that it repeats before its first step. They cut nothing, since it may yet die."""

    def is_repeated(row: FileRow) -> bool:
        return not row.get(STEP) and any(row.items() <= other.items() for other in openings)

    if not any(STEP in row for row in old):
        return []
    openings = [row for row in old if not row.get(STEP)][:MOST_OPENING_ROWS]
    return list(itertools.takewhile(is_repeated, new))


def _abandon(
    old: list[FileRow], new: list[FileRow], may_be_fresh: bool, is_continued: bool
) -> None:
    """`may_be_fresh` is whether there is a sign, besides its steps, that it did not resume.

    A program may log at an old step as it starts: its size, or its checkpoint's score. So a
    metric's first row only replaces its own double. The place where the program resumes is the
    latest of those first rows', until some metric has had two steps.
    """
    places: dict[str, list[int]] = {}
    for position, name, _ in _stepped_values(old):
        places.setdefault(name, []).append(position)
    cuts = []
    if not is_continued and not (places and any(STEP in row for row in new)):
        # Its steps may be yet to come, unless it now writes the same metrics without them.
        old_names = set(places) or set().union(*old)
        if any(old_names.intersection(metrics_of(row)) for row in new):
            cuts.append(0)
    first_steps: dict[str, float] = {}
    moved_on_at: dict[str, int] = {}
    doubles = []
    for number, name, row in _stepped_values(new):
        if name in moved_on_at:
            continue
        positions = places.get(name, [])
        if name not in first_steps:
            first_steps[name] = row[STEP]
            later = _from_place(row, old, positions, may_be_fresh)
            doubles += [(at, name) for at in later if is_as_far(row, old[at])]
            if positions and number <= min(moved_on_at.values(), default=number):
                cuts.append(min(later, default=len(old)))
        elif row[STEP] != first_steps[name]:
            moved_on_at[name] = number
            doubles += [(at, name) for at in _from_place(row, old, positions, may_be_fresh)]
    for row in old[max(cuts, default=len(old)) :]:
        row.clear()
    for position, name in doubles:
        _take_out(old[position], [name])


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
    went_back_at = 0
    for before, after in itertools.pairwise(positions):
        if is_as_far(old[before], old[after]) and old[before][STEP] != old[after][STEP]:
            went_back_at = after
    if went_back_at and is_as_far(old[went_back_at], row):
        return []  # Its steps begin again for each fold or phase, and this is the next one.
    last_rise = [n for n in positions if n >= went_back_at]
    return list(itertools.dropwhile(lambda n: not is_as_far(old[n], row), last_rise))


def _is_of_one_phase(old: FileRow, new: FileRow, may_be_fresh: bool) -> bool:
    """Each fold or phase counts its own steps. It has a label, or else metrics of its own."""
    if any(old[label] != new[label] for label in LABELS if label in old and label in new):
        return False
    return may_be_fresh or old.keys() <= new.keys() or new.keys() <= old.keys()
