"""What is kept of a history that is long or still grows. Its size does not grow with it."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

from ...explore.explorer import latest
from ...ranking.statistics import number_in
from ...store.xp.folder import XPFolder
from ...store.xp.history import HistoryTail, StoredHistory

MOST_POINTS = 1000
"""A pane of the dashboard has some hundred columns at most."""


class Summary:
    """For a row: each metric's last value, and how often it was pushed."""

    def __init__(self, folder: XPFolder, inherited: Callable[[], int]) -> None:
        """`inherited` says how many of the first entries are only to be counted."""
        self._tail = HistoryTail(folder)
        self._count_inherited = inherited
        self._restart()

    def _restart(self) -> None:
        self._inherited = self._count_inherited()
        self._latest: list[dict[str, Any]] = []
        self.length = self._entries = self._damaged_lines = 0
        self.pushes = Counter[str]()

    def read(self) -> StoredHistory:
        """Its one entry has the last values."""
        for entries, damaged_lines, _ in self._tail.read(self._restart):
            if own := entries[max(0, self._inherited - self._entries) :]:
                self._latest = [latest(self._latest + own)]
            self._entries += len(entries)
            self._damaged_lines += damaged_lines
            self.pushes.update(itertools.chain.from_iterable(entries))
        last, _, is_cut = self._tail.unfinished
        self.length = self._entries + len(last)
        entries = [latest(self._latest + last)] if last else self._latest
        return StoredHistory(entries, self._damaged_lines, is_cut)


class Sketch:
    """For the dashboard: each metric's curve. One that is full drops every second point."""

    def __init__(self) -> None:
        self._curves: dict[str, _Thinned] = defaultdict(_Thinned)

    def restart(self) -> None:
        self._curves.clear()

    def add(self, entries: list[Any], prefix: str = "") -> None:
        columns = defaultdict(list)
        for entry in entries:
            if isinstance(entry, dict):  # A hook may give anything.
                for key, value in entry.items():
                    columns[key].append(value)
        for key, values in columns.items():
            kinds = set(map(type, values))
            if dict in kinds:
                self.add(values, f"{prefix}{key}.")
            numbers = values
            if kinds != {float}:  # Most are only floats, and there may be millions.
                numbers = [number for number in map(number_in, values) if number is not None]
            if numbers:
                self._curves[f"{prefix}{key}"].add(numbers)

    def names(self) -> list[str]:
        return list(self._curves)

    def values(self, name: str) -> list[float]:
        curve = self._curves[name]
        return [*curve.kept, curve.last] if (curve.seen - 1) % curve.stride else curve.kept


class _Thinned:
    def __init__(self) -> None:
        self.kept: list[float] = []
        self.seen = 0
        self.stride = 1
        self.last = 0.0

    def add(self, numbers: list[float]) -> None:
        self.kept += numbers[-self.seen % self.stride :: self.stride]
        self.seen += len(numbers)
        self.last = numbers[-1]
        while len(self.kept) > MOST_POINTS:
            self.kept = self.kept[::2]
            self.stride *= 2
