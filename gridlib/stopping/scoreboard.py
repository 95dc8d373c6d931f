"""All the scores at one rung, as bytes in which one rank is found without parsing the rest."""

import bisect
import functools
import math
import struct
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from .rule import Verdict
from .scorecard import Mark

_HEAD = struct.Struct("<4sII")
"""The format's name, the entrants, and how many placings are sorted. Later ones follow unsorted."""
_FORMAT = b"rng1"
_PLACING = struct.Struct("<d8sII")
_VERDICTS = (Verdict.WAIT, Verdict.GO_ON, Verdict.STOP)
"""A placing's last byte is its verdict's place in this."""
MOST_UNSORTED = 64


class Placing(NamedTuple):
    score: float
    team: bytes
    rank: int
    """Among those that were there when it was judged. It is 0 if it was not compared."""
    among: int
    verdict: Verdict = Verdict.WAIT

    def __bytes__(self) -> bytes:
        rest = self.among | _VERDICTS.index(self.verdict) << 24
        return _PLACING.pack(self.score, self.team, self.rank, rest)


class Scoreboard:
    def __init__(self, data: bytes = b"") -> None:
        if len(data) < _HEAD.size or not data.startswith(_FORMAT):
            data = _HEAD.pack(_FORMAT, 0, 0)
        whole = (len(data) - _HEAD.size) // _PLACING.size  # A crash may have cut the last one.
        self._data: bytes | bytearray = data
        """Only its head and its sorted placings count. It is copied as seldom as can be."""
        _, self.entrants, in_order = _HEAD.unpack_from(data)
        self._sorted: int = min(in_order, whole)
        self._late = list(map(self._at, range(self._sorted, whole)))

    @classmethod
    def of(cls, placings: Collection[Placing], entrants: int) -> "Scoreboard":
        head = _HEAD.pack(_FORMAT, entrants, len(placings))
        return cls(head + b"".join(map(bytes, sorted(placings))))

    def __len__(self) -> int:
        return self._sorted + len(self._late)

    def __bytes__(self) -> bytes:
        if not (self or self.entrants):
            return b""
        return b"".join([memoryview(self._data)[: _offset(self._sorted)], *map(bytes, self._late)])

    def added_to(self, before: bytes) -> bytes | None:
        """What to append to the data that it was read from. None if that must be replaced."""
        late = b"".join(map(bytes, self._late))
        late_before = before[_offset(self._sorted) :]
        if self._data is before and late.startswith(late_before):
            return late[len(late_before) :]
        return None

    def placings(self) -> list[Placing]:
        return [*map(self._at, range(self._sorted)), *self._late]

    def find(self, teams: Collection[bytes]) -> dict[bytes, Placing]:
        places: Iterable[int] = range(self._sorted)
        if len(teams) == 1:
            found = self._data.find(next(iter(teams)), _HEAD.size, _offset(self._sorted))
            places = [(found - _HEAD.size) // _PLACING.size] if found >= 0 else []
        placings = [*map(self._at, places), *self._late]
        return {placing.team: placing for placing in placings if placing.team in teams}

    def ahead_of(self, score: float, team: bytes = b"") -> int:
        """How many have a better score. With `team`, its bytes break ties."""
        return self._place(score, team) + sum(late < (score, team) for late in self._late)

    def count_stopped(self) -> int:
        codes = self._data[_offset(1) - 1 : _offset(self._sorted) : _PLACING.size]
        late = [placing.verdict for placing in self._late]
        return codes.count(_VERDICTS.index(Verdict.STOP)) + late.count(Verdict.STOP)

    def enter(self, marks: Mapping[bytes, Mark]) -> dict[bytes, Placing]:
        """Those that enter together are ranked among each other too. Equals share a rank."""
        bars = sorted(mark.bar for mark in marks.values())
        among = len(self) + len(marks)
        placings = {}
        for team, mark in marks.items():
            rank = among
            if mark.score < math.inf:
                rank = 1 + self.ahead_of(mark.score) + bisect.bisect_left(bars, mark.score)
            if mark.is_known:
                placings[team] = Placing(mark.bar, team, rank, among)
            else:
                placings[team] = Placing(mark.bar, team, 0, among, Verdict.GO_ON)
        self._late += placings.values()
        if len(self._late) > MOST_UNSORTED:
            self._sort()
        return placings

    def update(self, placing: Placing) -> None:
        """Its score must be the same as before."""
        late_teams = [late.team for late in self._late]
        if placing.team in late_teams:
            self._late[late_teams.index(placing.team)] = placing
            return
        if not isinstance(self._data, bytearray):
            self._data = bytearray(self._data)
        place = self._place(placing.score, placing.team)
        self._data[_offset(place) : _offset(place + 1)] = bytes(placing)

    def _sort(self) -> None:
        """The sorted placings are copied as they are, with the later ones put in between."""
        data = bytearray(_HEAD.pack(_FORMAT, self.entrants, len(self)))
        start = _HEAD.size
        for placing in sorted(self._late):
            end = _offset(self._place(placing.score, placing.team))
            data += self._data[start:end] + bytes(placing)
            start = end
        self._data = data + self._data[start : _offset(self._sorted)]
        self._sorted = len(self)
        self._late = []

    def _place(self, score: float, team: bytes) -> int:
        def key(place: int) -> tuple[Any, ...]:
            return _PLACING.unpack_from(self._data, _offset(place))[:2]

        return bisect.bisect_left(range(self._sorted), (score, team), key=key)

    def _at(self, place: int) -> Placing:
        score, team, rank, rest = _PLACING.unpack_from(self._data, _offset(place))
        return Placing(score, team, rank, rest & 0xFFFFFF, _VERDICTS[(rest >> 24) % 3])


class FirstScores(Sequence[float]):
    """Those of the first `count` to reach a rung, the best first. Few rules need to parse them."""

    def __init__(self, board: Scoreboard, count: int) -> None:
        self._board = board
        self._count = count

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        return self._scores[index]

    @functools.cached_property
    def _scores(self) -> list[float]:
        by_arrival = sorted(self._board.placings(), key=lambda placing: placing.among)
        return sorted(placing.score for placing in by_arrival[: self._count])


def merged(before: bytes, ours: bytes, theirs: bytes, teams: Collection[bytes]) -> bytes:
    """A pass's version of a board, with what the jobs of `teams` have written since it read."""
    if theirs == before:
        return ours
    old = Scoreboard(before).find(teams)
    board = Scoreboard(ours)
    placings = board.find(teams)
    for team, placing in Scoreboard(theirs).find(teams).items():
        # It may have lost to a score that no longer counts. If so, it enters again.
        is_doubtful = placing.verdict is Verdict.STOP and ours != before
        if placings.get(team) == old.get(team) and not is_doubtful:
            placings[team] = placing
    return bytes(Scoreboard.of(placings.values(), board.entrants))


def _offset(place: int) -> int:
    return _HEAD.size + place * _PLACING.size
