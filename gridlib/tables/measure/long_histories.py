"""What is kept of a history that is long or still grows. Its size does not grow with it."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from ...explore.explorer import latest
from ...ranking.statistics import number_in
from ...status.status import Status
from ...store.xp.folder import XPFolder
from ...store.xp.history import HistoryTail, has_steps
from .histories import ShownHistory, flaws_of, unreadable

MOST_POINTS = 1000
"""A pane of the dashboard has some hundred columns at most."""

Entry = dict[str, Any]


class Summary:
    """For a row: each metric's last value, and how often it was pushed."""

    def __init__(self, folder: XPFolder) -> None:
        self._tail = HistoryTail(folder)
        self._restart()

    def _restart(self) -> None:
        self._latest: list[Entry] = []
        self._entries = self._damaged_lines = 0
        self.pushes = Counter[str]()

    def read(self, status: Status) -> tuple[ShownHistory, int]:
        """A history whose one entry has the last values, and how many entries it stands for."""
        try:
            for entries, damaged_lines, _ in self._tail.read(self._restart):
                self._latest = [latest(self._latest + entries)] if entries else self._latest
                self._entries += len(entries)
                self._damaged_lines += damaged_lines
                self.pushes.update(itertools.chain.from_iterable(entries))
        except OSError as error:
            return unreadable(error), 0
        last, _, is_cut = self._tail.unfinished
        entries = [latest([*self._latest, *last])] if last else self._latest
        flaw = "; ".join(flaws_of(status, self._damaged_lines, is_cut))
        length = self._entries + len(last)
        return ShownHistory(entries, has_steps(status.xp.files, entries), flaw), length


class Sketch:
    """For the dashboard: each metric's curve. One that is full drops every second point."""

    def __init__(self) -> None:
        self.restart()

    def restart(self) -> None:
        self._curves: dict[str, _Thinned] = defaultdict(_Thinned)

    def add(self, entries: list[Entry]) -> None:
        for name, numbers in _columns(entries):
            self._curves[name].add(numbers)

    def names(self) -> list[str]:
        return list(self._curves)

    def values(self, name: str) -> list[float]:
        return self._curves[name].values()


class _Thinned:
    def __init__(self) -> None:
        self._kept: list[float] = []
        self._seen, self._stride, self._last = 0, 1, 0.0

    def add(self, numbers: list[float]) -> None:
        self._kept += numbers[-self._seen % self._stride :: self._stride]
        self._seen, self._last = self._seen + len(numbers), numbers[-1]
        while len(self._kept) > MOST_POINTS:
            self._kept, self._stride = self._kept[::2], 2 * self._stride

    def values(self) -> list[float]:
        return [*self._kept, self._last] if (self._seen - 1) % self._stride else self._kept


def _columns(entries: list[Entry], prefix: str = "") -> Iterator[tuple[str, list[float]]]:
    columns = defaultdict(list)
    for entry in entries:
        if not isinstance(entry, dict):  # A hook may give anything.
            continue
        for key, value in entry.items():
            columns[key].append(value)
    for key, values in columns.items():
        kinds = set(map(type, values))
        if dict in kinds:
            yield from _columns(
                [value for value in values if type(value) is dict], f"{prefix}{key}."
            )
        numbers = values if kinds == {float} else [] if kinds == {dict} else map(number_in, values)
        if found := [number for number in numbers if number is not None]:
            yield f"{prefix}{key}", found
