"""A Table as text that fits a screen."""

from __future__ import annotations

import itertools
import operator
import re
import textwrap
from collections.abc import Sequence
from weakref import WeakKeyDictionary

from ..experiment.state import FAILURES, State
from ..progress import tracked
from ..tables.arrange.arrange import Arranged, arrange
from ..tables.columns import PARAMETER, Column
from ..tables.row import Row
from ..tables.table import Table, summary
from ..text import bar, count, one_line
from .fitting import GAP, GROUP_GAP, Filled, groups_of, narrow, within_reach
from .notes import notes_of

_BOLD, _DIM, _RED = "1", "2", "31"
_STATE_COLORS = {
    State.COMPLETED: "32",
    State.RUNNING: "36",
    State.PENDING: "33",
    State.WAITING: "33",
    State.PAUSED: "33",
    State.STOPPED: _DIM,
    State.CANCELLED: _DIM,
    State.BLOCKED: _RED,
    **dict.fromkeys(FAILURES, "1;31"),
}
_drawn: WeakKeyDictionary[Row, tuple[str, list[str]]] = WeakKeyDictionary()


def render(
    table: Table, width: int | None = None, height: int | None = None, color: bool = False
) -> str:
    """With a `height`, only what fits is shown. Without, nothing is left out."""
    page = _Page(table, width, height, color)
    arranged = arrange(table)
    above, below = page.fitted(one_line(table.title()), _BOLD), page.footer(arranged.problems)
    if not table.all_rows:
        return "\n".join(above)
    blocks = arranged.blocks or [("", arranged)]
    room = (height or 0) - len(above) - len(below)
    rooms = _rooms(room, [block.rows for _, block in blocks]) if height else [None] * len(blocks)
    for (heading, block), room_of_block in zip(blocks, rooms, strict=True):
        if room_of_block == 0:
            above += page.fitted(
                f"{one_line(heading).partition(',')[0]}: {summary(block.rows)}", _DIM
            )
            continue
        above += ["", *page.fitted(one_line(heading), _BOLD)] if heading else []
        above += page.body(block, room_of_block)
    return ("\n\n" if arranged.blocks else "\n").join(["\n".join(above), "\n".join(below)])


def _rooms(room: int, blocks: list[list[Row]]) -> Sequence[int | None]:
    """How many rows each block may show. If not all fit, quiet blocks get 0, and one line."""
    frame, shown = 6 if blocks[1:] else 4, list(range(len(blocks)))
    for i in sorted(shown, key=lambda i: min(map(_urgency, blocks[i]), default=()))[:0:-1]:
        is_quiet = not any(row.state in (State.RUNNING, *FAILURES) for row in blocks[i])
        wanted = sum(frame + len(blocks[j]) for j in shown)
        if (is_quiet and wanted > room) or (frame + 1) * len(shown) > room:
            shown.remove(i)
            room -= 1
    rooms, room = [0] * len(blocks), room - frame * len(shown)
    # Equal shares, and what a short block leaves goes to the longer ones.
    for done, i in enumerate(sorted(shown, key=lambda i: len(blocks[i]))):
        rooms[i] = max(1, room // (len(shown) - done))
        room -= min(rooms[i], len(blocks[i]))
    return rooms


def render_window(table: Table, arranged: Arranged, width: int) -> list[str]:
    """The header, then exactly one line a row."""
    rows = arranged.rows
    filled, _ = narrow(_filled(within_reach(arranged.columns, width), rows), width)
    cut = [
        Filled(c, [re.sub(r".\n.*", "…", cell, flags=re.S) for cell in cells])
        for c, cells in filled
    ]
    return _Page(table, width, None, True).block(cut, rows, list(range(len(rows))))


def _filled(columns: Sequence[Column], rows: Sequence[Row]) -> list[Filled]:
    parts = list(map(Filled, columns, _cells(columns, rows)))
    for column, cells in parts:
        if column.best:
            cells[:] = map(operator.add, cells, ("*" if column.is_best(r) else " " for r in rows))
    return parts


def _cells(columns: Sequence[Column], rows: Sequence[Row]) -> list[list[str]]:
    """By column. They are remembered while their row lives, so a refresh formats little."""
    layout, texts = repr([vars(c) | {"best": bool(c.best)} for c in columns]), []
    for row in tracked(rows, "Drawing"):
        if (known := _drawn.get(row)) is None or known[0] != layout:
            known = _drawn[row] = layout, [column.cell(row) for column in columns]
        texts.append(known[1])
    return list(map(list, zip(*texts, strict=True))) or [[] for _ in columns]


class _Page:
    def __init__(self, table: Table, width: int | None, height: int | None, color: bool) -> None:
        self._table = table
        self._width = width
        self._height = height
        self._color = color

    def paint(self, text: str, code: str | None) -> str:
        return f"\x1b[{code}m{text}\x1b[0m" if self._color and code not in (None, "0") else text

    def fitted(self, text: str, code: str | None = None) -> list[str]:
        if self._width is None:
            return [self.paint(text, code)]
        most = 2 if self._height else None
        lines = textwrap.wrap(text, self._width, subsequent_indent="  ", max_lines=most)
        return [self.paint(line, code) for line in lines]

    def footer(self, problems: Sequence[str]) -> list[str]:
        table, notes, lines = self._table, notes_of(self._table, problems), []
        most = max(1, self._height // 8) if self._height else len(notes)
        for note in notes[:most]:
            lines += self.fitted(note.text, _RED if note.grave else _DIM)
            if note.log and not self._height:
                lines.append(self.paint(f"  log: {one_line(note.log)}", _DIM))
        if notes[most:]:
            lines += self.fitted(f"… and {count(len(notes) - most, 'more note')}", _DIM)
        cost = table.cost()
        lines += self.fitted(cost, _DIM) if cost else []
        ended = bar(sum(row.is_done for row in table.all_rows), len(table.all_rows))
        return lines + self.fitted(
            f"{ended} {table.standing()}" if self._color else table.standing()
        )

    def body(self, arranged: Arranged, room: int | None) -> list[str]:
        rows = arranged.rows
        if room and not self._table.options.sort:
            rows = sorted(rows, key=_urgency)
        columns = arranged.columns
        columns = within_reach(columns, self._width) if room and self._width else columns
        rows = rows[:room]
        parts = _filled(columns, rows)
        parts, hidden = narrow(parts, self._width) if self._width else (parts, [])
        shown = list(range(len(rows)))
        if room:
            fitting = sum(lines <= room for lines in itertools.accumulate(_heights(parts)))
            order = {id(row): position for position, row in enumerate(arranged.rows)}
            shown = sorted(shown[: max(1, fitting)], key=lambda position: order[id(rows[position])])
        lines = self.block(parts, rows, shown)
        # What the width has no room for follows in further blocks, unless the height has none.
        is_named = self._table.options.over or self._table.options.pivot
        kinds = ("name", PARAMETER) if is_named else ("index", "sig")
        keys = [part for part in parts if part.column.meta in kinds]
        while hidden and self._width and not room:
            near, far = hidden[: self._width], hidden[self._width :]
            parts, hidden = narrow(keys + near, self._width)
            hidden += far
            lines += ["", *self.block(parts, rows, shown)]
        unseen = len(hidden) + len(arranged.columns) - len(columns)
        left_out = [(len(arranged.rows) - len(shown), "more row"), (unseen, "more column")]
        if missing := [count(number, noun) for number, noun in left_out if number]:
            lines += self.fitted(f"… {' and '.join(missing)}", _DIM)
        return lines

    def block(self, whole: Sequence[Filled], rows: Sequence[Row], shown: list[int]) -> list[str]:
        parts = [Filled(column, [cells[i] for i in shown]) for column, cells in whole]
        header, *body = _draw(parts)
        lines = [self.paint(line, _BOLD) for line in header]
        if not self._color:
            return [*lines, *itertools.chain.from_iterable(body)]
        colors, offset = self._table.colors or ["0"], _state_offset(parts)
        for code, position, (first, *rest) in zip(itertools.cycle(colors), shown, body):
            state, text = rows[position].state, rows[position].state_text
            if offset is None:
                lines.append(self.paint(first, code))
            else:
                before, after = first[:offset], first[offset + len(text) :]
                word = self.paint(text, "33" if rows[position].stale else _STATE_COLORS.get(state))
                lines.append(self.paint(before, code) + word + self.paint(after, code))
            lines += [self.paint(line, code) for line in rest]
        return lines


def _urgency(row: Row) -> tuple[bool, bool, int]:
    """Running XPs, then those with results. The notes tell of failures."""
    state = row.state
    return state is not State.RUNNING, state is not State.COMPLETED, row.index


def _heights(parts: Sequence[Filled]) -> list[int]:
    rows = zip(*(part.cells for part in parts), strict=True)
    return [1 + max(cell.count("\n") for cell in row) for row in rows]


def _draw(parts: Sequence[Filled]) -> list[list[str]]:
    """The lines of the header, then those of each row. treetable's own drawing is far slower."""
    titles, formats = [], []
    for title, members in groups_of(parts):
        widths = [part.width for part in members]
        span = sum(widths) + len(GAP) * (len(widths) - 1)
        aligns = [part.column.align.replace("=", "^") for part in members]
        fields = GAP.join(f"{{:{a}{width}}}" for a, width in zip(aligns, widths, strict=True))
        titles.append(title.center(span))
        formats.append(fields + " " * (len(title) - span))
    line = GROUP_GAP.join(formats).format
    header = [GROUP_GAP.join(titles).rstrip(), line(*(c.title for c, _ in parts)).rstrip()]
    lines = [[text for text in header if text.strip(GROUP_GAP)]]
    for cells in zip(*(part.cells for part in parts), strict=True):
        if "\n" in (whole := line(*cells)):
            wrapped = itertools.zip_longest(*(cell.split("\n") for cell in cells), fillvalue="")
            lines.append([line(*texts).rstrip() for texts in wrapped])
        else:
            lines.append([whole.rstrip()])
    return lines


def _state_offset(parts: Sequence[Filled]) -> int | None:
    offset = 0
    for part in parts:
        if part.column.meta == "state":
            whole = not any("\n" in cell for cell in part.cells)
            return offset if part.column.align == "<" and whole else None
        offset += part.width + len(GAP)
    return None
