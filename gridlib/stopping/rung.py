"""All the scores at one rung, as bytes in which one rank is found without parsing the rest."""

import bisect
import math
import struct
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

_HEAD = struct.Struct("<4sII")
"""The format's mark, the field, and how many entries are sorted. Later ones follow as they came."""
_MARK = b"rng1"
_ENTRY = struct.Struct("<d8sII")
MOST_UNSORTED = 64


class Entry(NamedTuple):
    score: float
    team: bytes
    rank: int
    """Among those that had reached the rung when it did. Equal scores share the better rank."""
    among: int


class Rung:
    def __init__(self, data: bytes = b"", field: int = 0) -> None:
        """`field` is how many will reach it, in a race that pauses."""
        is_readable = len(data) >= _HEAD.size and data.startswith(_MARK)
        self._data = data if is_readable else _HEAD.pack(_MARK, field, 0)
        _, self.field, in_order = _HEAD.unpack_from(self._data)
        whole, cut = divmod(len(self._data) - _HEAD.size, _ENTRY.size)
        self._sorted = min(in_order, whole)
        self._late = list(map(self._at, range(self._sorted, whole)))
        self.added: bytes | None = b"" if is_readable and not cut else None
        """What to append to the data that it was read from. None if that must be replaced."""

    def __len__(self) -> int:
        return self._sorted + len(self._late)

    def __bytes__(self) -> bytes:
        return self._data[: _offset(self._sorted)] + _packed(self._late)

    def find(self, teams: Collection[bytes]) -> dict[bytes, Entry]:
        places: Iterable[int] = range(self._sorted)
        if len(teams) == 1:
            found = self._data.find(next(iter(teams)), _HEAD.size, _offset(self._sorted))
            places = [(found - _HEAD.size) // _ENTRY.size] if found >= 0 else []
        return {own.team: own for own in (*map(self._at, places), *self._late) if own.team in teams}

    def ahead_of(self, score: float, team: bytes = b"") -> int:
        """How many have a better score. With `team`, its bytes break ties."""
        return self._place((score, team)) + sum(entry < (score, team) for entry in self._late)

    def enter(
        self, scores: Mapping[bytes, float], ranked_by: Mapping[bytes, float] = {}
    ) -> dict[bytes, Entry]:
        """Those that enter together are ranked among each other too.

        A team in `ranked_by` gets the rank of that number, and others still meet its score.
        """
        new, among, entries = sorted(scores.values()), len(self) + len(scores), {}
        for team, score in scores.items():
            number = ranked_by.get(team, score)
            ahead = self.ahead_of(number) + bisect.bisect_left(new, number)
            entries[team] = Entry(score, team, ahead + 1 if score < math.inf else among, among)
        self.extend(entries.values())
        return entries

    def extend(self, entries: Collection[Entry]) -> None:
        self._late += entries
        if len(self._late) > MOST_UNSORTED:
            self._sort()
        elif self.added is not None:
            self.added += _packed(entries)

    def _sort(self) -> None:
        """The sorted entries are copied as they are, with the later ones put in between."""
        parts, start = [_HEAD.pack(_MARK, self.field, len(self))], _HEAD.size
        for entry in sorted(self._late):
            end = _offset(self._place(entry[:2]))
            parts += self._data[start:end], _ENTRY.pack(*entry)
            start = end
        self._data = b"".join([*parts, self._data[start : _offset(self._sorted)]])
        self._sorted, self._late, self.added = len(self), [], None

    def _place(self, key: tuple[float, bytes]) -> int:
        return bisect.bisect_left(range(self._sorted), key, key=lambda place: self._at(place)[:2])

    def _at(self, place: int) -> Entry:
        return Entry._make(_ENTRY.unpack_from(self._data, _offset(place)))


def _offset(place: int) -> int:
    return _HEAD.size + place * _ENTRY.size


def _packed(entries: Iterable[Entry]) -> bytes:
    return b"".join(_ENTRY.pack(*entry) for entry in entries)
