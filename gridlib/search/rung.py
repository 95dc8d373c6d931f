"""All the scores at one rung, as bytes in which one rank is found without parsing the rest."""

import bisect
import math
import struct
from collections.abc import Collection, Mapping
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
        if len(data) < _HEAD.size or not data.startswith(_MARK):
            data = _HEAD.pack(_MARK, field, 0)
        self.data = data[: len(data) - (len(data) - _HEAD.size) % _ENTRY.size]  # A cut entry goes.
        _, self.field, self._sorted = _HEAD.unpack_from(data)
        self._sorted = min(self._sorted, len(self))

    def __len__(self) -> int:
        return (len(self.data) - _HEAD.size) // _ENTRY.size

    def find(self, teams: Collection[bytes]) -> dict[bytes, Entry]:
        if len(teams) != 1:
            return {entry.team: entry for entry in self._from(0) if entry.team in teams}
        (team,) = teams
        position = (self.data.rfind(team) - _HEAD.size) // _ENTRY.size
        return {team: self._at(position)} if position >= 0 else {}

    def ahead_of(self, score: float, team: bytes = b"") -> int:
        """How many have a better score. With `team`, its bytes break ties."""
        key = score, team
        return self._place(key) + sum(entry[:2] < key for entry in self._from(self._sorted))

    def enter(self, scores: Mapping[bytes, float]) -> dict[bytes, Entry]:
        """Those that enter together are ranked among each other too."""
        new, among, entries = sorted(scores.values()), len(self) + len(scores), {}
        for team, score in scores.items():
            ahead = self.ahead_of(score) + bisect.bisect_left(new, score)
            entries[team] = Entry(score, team, ahead + 1 if score < math.inf else among, among)
        self.extend(entries.values())
        return entries

    def extend(self, entries: Collection[Entry]) -> None:
        self.data += b"".join(_ENTRY.pack(*entry) for entry in entries)
        if len(self) - self._sorted > MOST_UNSORTED:
            self._sort()

    def _sort(self) -> None:
        """The sorted entries are copied as they are, with the later ones put in between."""
        parts, start = [_HEAD.pack(_MARK, self.field, len(self))], _HEAD.size
        for entry in sorted(self._from(self._sorted)):
            end = _HEAD.size + self._place(entry[:2]) * _ENTRY.size
            parts += self.data[start:end], _ENTRY.pack(*entry)
            start = end
        parts.append(self.data[start : _HEAD.size + self._sorted * _ENTRY.size])
        self.data, self._sorted = b"".join(parts), len(self)

    def _place(self, key: tuple[float, bytes]) -> int:
        return bisect.bisect_left(range(self._sorted), key, key=lambda i: self._at(i)[:2])

    def _at(self, position: int) -> Entry:
        return Entry(*_ENTRY.unpack_from(self.data, _HEAD.size + position * _ENTRY.size))

    def _from(self, position: int) -> list[Entry]:
        rest = self.data[_HEAD.size + position * _ENTRY.size :]
        return list(map(Entry._make, _ENTRY.iter_unpack(rest)))
