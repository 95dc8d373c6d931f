"""Fitting a table's columns to a width."""

from __future__ import annotations

import bisect
import itertools
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from ..tables.columns import PARAMETER, Column, meta_column

GAP, GROUP_GAP = "  ", " | "
_NARROWEST_NAME = 18


class Filled(NamedTuple):
    column: Column
    cells: list[str]

    @property
    def width(self) -> int:
        return max(map(len, "\n".join([self.column.title, *self.cells]).split("\n")))


def groups_of(table: Sequence[Filled]) -> list[tuple[str, list[Filled]]]:
    grouped = itertools.groupby(table, lambda filled: (filled.column.group, not filled.column.meta))
    return [(title, list(members)) for (title, _), members in grouped]


def narrow(table: Sequence[Filled], width: int) -> tuple[list[Filled], list[Filled]]:
    """Give up the job, then metrics, until names fit two lines. Returns the lost metrics too."""
    table = _with_room_for_a_metric(table, width)
    widths = {id(filled): filled.width for filled in table}
    name_width = sum(widths[id(filled)] for filled in table if filled.column.meta == "name")

    def room_for_name(columns: Sequence[Filled]) -> int:
        spans = [
            max(len(title), sum(widths[id(f)] for f in members) + len(GAP) * (len(members) - 1))
            for title, members in groups_of(columns)
        ]
        return width - sum(spans) - len(GROUP_GAP) * (len(spans) - 1) + name_width

    if room_for_name(table) < name_width:
        table = [filled for filled in table if filled.column.meta != "sid"]
    enough = min(name_width, max(_NARROWEST_NAME, min(name_width * 2 // 3, width // 3)))
    metrics = [filled for filled in table if not filled.column.meta]
    wanted = sorted(metrics, key=lambda filled: _is_least_missed(filled.column))

    def with_metrics(number: int) -> list[Filled]:
        lost = set(map(id, wanted[number:]))
        return [filled for filled in table if id(filled) not in lost]

    further = range(2, len(wanted) + 1)  # One metric always stays.
    fitting = bisect.bisect(further, False, key=lambda n: room_for_name(with_metrics(n)) < enough)
    kept = with_metrics(1 + fitting)
    room = max(8, room_for_name(kept))
    limits = (min(c.wrap or width, room if c.meta == "name" else width) for c, _ in kept)
    wrapped = list(map(_wrapped, kept, limits))
    shown = set(map(id, kept))
    return wrapped, [filled for filled in metrics if id(filled) not in shown]


def within_reach(columns: Sequence[Column], width: int) -> list[Column]:
    """Less the metrics that `narrow` is sure to give up, so that they need no formatting."""
    metrics = sorted((column for column in columns if not column.meta), key=_is_least_missed)
    lost = set(map(id, metrics[width // (1 + len(GAP)) :]))
    return [column for column in columns if id(column) not in lost]


def _is_least_missed(column: Column) -> bool:
    return column.group in ("train", "training")


def _with_room_for_a_metric(table: Sequence[Filled], width: int) -> Sequence[Filled]:
    """If the parameters' columns leave none, they become one name, which can wrap."""
    named = [filled for filled in table if filled.column.meta in (PARAMETER, "later")]
    fixed = [filled for filled in table if filled.column.meta not in (None, "sid")]
    metric = [filled for filled in table if not filled.column.meta][-1:]
    if not named or sum(filled.width + len(GAP) for filled in fixed + metric) < width:
        return table
    parts = [[f"{c.title}={x}" if c.title and x else x for x in cells] for c, cells in named]
    names = [" ".join(filter(None, row)) for row in zip(*parts, strict=True)]
    name = Filled(meta_column("name"), names)
    return [name if f is named[0] else f for f in table if f is named[0] or f not in named]


def _wrapped(filled: Filled, limit: int) -> Filled:
    cells = [
        cell if len(cell) <= limit else textwrap.fill(cell, limit, break_on_hyphens=False)
        for cell in filled.cells
    ]
    return Filled(filled.column, cells)
