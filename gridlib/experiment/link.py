"""The way from a running program to its history."""

import json
import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ..errors import UsageError
from ..store.history import HistoryWriter, export_history, read_history
from ..store.layout import XPFolder
from .ranks import get_distrib_spec
from .values import plain

EXPORT_EVERY_S = 30


class Link:
    """An XP's metrics.

    `history` starts empty. Call `load()` when resuming, to go on from the stored history;
    otherwise the first write replaces it. In a job of several processes only rank 0 writes.
    """

    def __init__(self, folder: XPFolder, exports: bool = False) -> None:
        self.history: list[dict[str, Any]] = []
        self._folder = folder
        self._listeners: Sequence[Callable[[tuple[int, dict[str, Any]]], None]] = ()
        self._told = 0
        self._export_at = 0 if exports else math.inf
        self._writer = HistoryWriter(folder) if get_distrib_spec().rank == 0 else None

    def load(self) -> list[dict[str, Any]]:
        """Read the stored history into `history`, and return it."""
        self.history[:] = read_history(self._folder).entries
        return self.history

    def push_metrics(self, metrics: Mapping[str, Any]) -> None:
        """Append one entry, in constant time. NumPy and torch values become plain numbers."""
        entry = _entry(metrics)
        self.history.append(entry)
        if self._writer and self._writer.started:
            self._writer.append(_line(entry))
            self._after_writing()
        elif self._writer:
            self._told = min(self._told, len(self.history) - 1)
            self.update_history(self.history)

    def update_history(self, history: Iterable[Mapping[str, Any]]) -> None:
        """Make `history` the XP's whole history."""
        self.history[:] = [_entry(metrics) for metrics in history]
        if self._writer:
            self._writer.set(b"".join(map(_line, self.history)))
            self._after_writing()

    def _listen(self, listeners: Sequence[Callable[[tuple[int, dict[str, Any]]], None]]) -> None:
        """They get each new entry with its number, and not those that an attempt resumes from."""
        self._listeners, self._told = listeners, len(read_history(self._folder).entries)

    def _after_writing(self) -> None:
        for listener in self._listeners:
            for number in range(self._told, len(self.history)):
                listener((number + 1, self.history[number]))
        self._told = len(self.history)
        if time.monotonic() >= self._export_at:
            export_history(self._folder)
            self._export_at = time.monotonic() + EXPORT_EVERY_S


def _entry(metrics: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(metrics, Mapping):
        raise UsageError(f"Metrics must be a dict, such as {{'loss': 0.3}}, not {metrics!r}.")
    entry = {}
    for key, value in metrics.items():
        try:
            entry[str(key)] = plain(value)
        except TypeError as error:
            raise UsageError(f"Metric {key!r}: {error}. Push numbers, text or dicts.") from None
    return entry


def _line(entry: dict[str, Any]) -> bytes:
    return json.dumps(entry).encode() + b"\n"
