"""The entries that a history should have from the files, worked out from all their rows."""

import heapq
import itertools
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from ...experiment.attempt.resuming import Entry
from ...experiment.values import flatten, nest
from ...store.xp.history import STEP, step_of
from .restarts import abandoned_by, repeated_opening
from .rows import FileRow, joined_by_step, metrics_of
from .tracks import Track


class Replay(NamedTuple):
    entries: list[Entry]
    claimed: list[Entry]
    """The entries of earlier attempts that came from the files."""
    abandoned: list[int]
    """The positions of those that are left out."""


@dataclass(eq=False)
class _Placed:
    """A row under its names in the history."""

    row: FileRow
    look: int = 0
    """The look that found it, or 0 if it is of an earlier attempt."""

    def take_out(self, names: Collection[str]) -> None:
        left = {name: value for name, value in self.row.items() if name not in names}
        self.row = left if metrics_of(left) else {}


def replayed(tracks: list[Track], inherited: list[Entry]) -> Replay:
    earlier = [_Placed(as_row(entry)) for entry in inherited]
    batches: dict[int, list[list[FileRow]]] = defaultdict(list)
    for track in tracks:
        added = _replay_track(track, earlier)
        for look, group in itertools.groupby(added, key=lambda placed: placed.look):
            batches[look].append([placed.row for placed in group])
    names = {name for track in tracks for name in track.names.values()}
    replay = Replay([], [], [])
    for position, entry in enumerate(inherited):
        if not names.isdisjoint(flatten(entry)):
            replay.claimed.append(entry)
            if earlier[position].row:
                replay.entries.append(nest(earlier[position].row))
            else:
                replay.abandoned.append(position)
    for look in sorted(batches):
        replay.entries.extend(entries_of(batches[look]))
    return replay


def entries_of(batches: list[list[FileRow]]) -> list[Entry]:
    """For the rows that one look has found. Each batch is a file's."""
    rows = heapq.merge(*batches, key=lambda row: row.get(STEP, 0))
    return [nest(row) for row in joined_by_step(filter(None, rows))]


def as_row(entry: Entry) -> FileRow:
    row = flatten(entry)
    if step_of(row) is None:
        row.pop(STEP, None)
    return row


def _replay_track(track: Track, inherited: list[_Placed]) -> list[_Placed]:
    """The rows of a track's files, each of which may abandon some of those before it."""
    names = set(track.names.values())
    earlier = [placed for placed in inherited if not names.isdisjoint(placed.row)]
    added: list[_Placed] = []
    restarts = track.restarts()
    for number, file in enumerate(track.files):
        rows = list(map(track.named, file.rows))
        if file.purges_from is not None:
            is_beside = number > 0 and file.writes_beside(track.files[number - 1])
            for placed in earlier if is_beside else earlier + added:
                if STEP in placed.row and placed.row[STEP] >= file.purges_from:
                    placed.take_out(names)
        repeated = 0
        if file in restarts:
            repeated = _restart(track, rows, earlier + added, file.is_continued)
        added += map(_Placed, rows[repeated:], file.looks[repeated:])
    return added


def _restart(track: Track, rows: list[FileRow], earlier: list[_Placed], is_continued: bool) -> int:
    """Returns how many of the first `rows` are left out, since the history has them."""
    names = set(track.names.values())
    foreign = {name for placed in earlier for name in metrics_of(placed.row)} - names
    old = [{k: v for k, v in placed.row.items() if k not in foreign} for placed in earlier]
    repeated = repeated_opening(rows, old)
    may_be_fresh = not (track.broke_off and is_continued)
    abandoned = abandoned_by(rows[repeated:], old, may_be_fresh, is_continued)
    for placed in earlier[abandoned.cut :]:
        placed.take_out(names)
    for position, name in abandoned.values:
        earlier[position].take_out({name})
    return repeated_opening(rows[:repeated], [placed.row for placed in earlier])
