"""Fitting a table's columns to a width."""

import itertools
import textwrap
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..tables.columns import PARAMETER, Column, meta_column
from ..tables.row import Row

GAP = "  "
GROUP_GAP = " | "
_NARROWEST_NAME = 18


class Filled(NamedTuple):
    column: Column
    cells: list[str]
    width: int


def _filled(column: Column, cells: list[str]) -> Filled:
    return Filled(column, cells, max(map(len, "\n".join([column.title, *cells]).split("\n"))))


def filled_from(rows: Sequence[Row], column: Column) -> Filled:
    if column.best:
        return _filled(column, [column.cell(r) + ("*" if column.is_best(r) else " ") for r in rows])
    return _filled(column, list(map(column.cell, rows)))


def groups_of(parts: Sequence[Filled]) -> list[tuple[str, list[Filled], int]]:
    """Each one's title, its columns, and their width."""
    groups = []
    grouped = itertools.groupby(parts, lambda part: (part.column.group, not part.column.meta))
    for (title, _), group in grouped:
        members = list(group)
        groups.append((title, members, sum(p.width + len(GAP) for p in members) - len(GAP)))
    return groups


def _width_of(parts: Sequence[Filled]) -> int:
    spans = [max(len(title), span) for title, _, span in groups_of(parts)]
    return sum(spans) + len(GROUP_GAP) * (len(spans) - 1)


def narrowed(
    columns: Sequence[Column], fill: Callable[[Column], Filled], width: int
) -> tuple[list[Filled], list[Column]]:
    """Give up the job, then metrics, until names fit two lines. Returns the lost metrics too."""
    metrics = [column for column in columns if not column.meta]
    wanted = sorted(metrics, key=lambda column: column.group in ("train", "training"))
    wanted = wanted[: 1 + width // (1 + len(GAP))]  # No more can fit, so none need be formatted.
    kept = set(wanted)
    parts = [fill(column) for column in columns if column.meta or column in kept]
    parts = _with_room_for_a_metric(parts, width)
    if _width_of(parts) > width:
        parts = [part for part in parts if part.column.meta != "sid"]
    name_width = sum(part.width for part in parts if part.column.meta == "name")
    enough = min(name_width, max(_NARROWEST_NAME, min(name_width * 2 // 3, width // 3)))
    while wanted[1:] and _width_of(parts) - name_width + enough > width:
        kept.remove(wanted.pop())
        parts = [part for part in parts if part.column.meta or part.column in kept]
    room = max(8, width - _width_of(parts) + name_width)
    wrapped = [_wrapped(part, room if part.column.meta == "name" else width) for part in parts]
    return wrapped, [column for column in metrics if column not in kept]


def _with_room_for_a_metric(parts: list[Filled], width: int) -> list[Filled]:
    """If the parameters' columns leave none, they become one name, which can wrap."""
    named = [part for part in parts if part.column.meta in (PARAMETER, "later")]
    fixed = [part for part in parts if part.column.meta not in (None, "sid")]
    metric = [part for part in parts if not part.column.meta][-1:]
    if not named or sum(part.width + len(GAP) for part in fixed + metric) < width:
        return parts
    words = [[f"{c.title}={x}" if c.title and x else x for x in cells] for c, cells, _ in named]
    names = [" ".join(filter(None, row)) for row in zip(*words, strict=True)]
    first = parts.index(named[0])
    return [*parts[:first], _filled(meta_column("name"), names), *parts[first + len(named) :]]


def _wrapped(part: Filled, room: int) -> Filled:
    limit = min(part.column.wrap or room, room)
    wrapper = textwrap.TextWrapper(limit, break_on_hyphens=False)
    return _filled(part.column, [c if len(c) <= limit else wrapper.fill(c) for c in part.cells])
