"""A board as text that fits a screen."""

from __future__ import annotations

import itertools
import re
import textwrap
from collections.abc import Sequence

import treetable

from ..experiment.state import FAILURES, State
from ..shepherd.wording import count
from .arranging import Arranged, arrange
from .columns import Column
from .fitting import GAP, GROUP_GAP, Filled, groups_of, narrow
from .notes import notes_of
from .rows import Board, Row
from .text import bar, one_line

_BOLD, _DIM, _RED = "1", "2", "31"
_STATE_COLORS = {
    State.COMPLETED: "32",
    State.RUNNING: "36",
    State.PENDING: "33",
    State.WAITING: "33",
    State.CANCELLED: _DIM,
    **dict.fromkeys(FAILURES, "1;31"),
}


def render(
    board: Board, width: int | None = None, height: int | None = None, color: bool = False
) -> str:
    """With a `height`, only what fits is shown. Without, nothing is left out."""
    page = _Page(board, width, height, color)
    table = arrange(board)
    above, below = page.fitted(one_line(board.title()), _BOLD), page.footer(table.problems)
    if not board.rows:
        return "\n".join(above)
    room = height and max(1, height - len(above) - len(below) - 4)
    return "\n".join([*above, *page.body(table, room), *below])


def render_window(board: Board, table: Arranged, width: int) -> list[str]:
    """The header, then exactly one line a row."""
    filled, _ = narrow(_filled(table.columns, table.rows), width)
    cut = [
        Filled(c, [re.sub(r".\n.*", "…", cell, flags=re.S) for cell in cells])
        for c, cells in filled
    ]
    return _Page(board, width, None, True).block(cut, table.rows, list(range(len(table.rows))))


def _filled(columns: Sequence[Column], rows: Sequence[Row]) -> list[Filled]:
    def marked(column: Column, row: Row) -> str:
        return column.cell(row) + (
            "" if column.best is None else "*" if column.is_best(row) else " "
        )

    return [Filled(column, [marked(column, row) for row in rows]) for column in columns]


class _Page:
    def __init__(self, board: Board, width: int | None, height: int | None, color: bool) -> None:
        self._board = board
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
        board, notes, lines = self._board, notes_of(self._board, problems), []
        most = max(1, self._height // 8) if self._height else len(notes)
        for note in notes[:most]:
            lines += self.fitted(note.text, _RED if note.grave else _DIM)
            if note.log and not self._height:
                lines.append(self.paint(f"  log: {one_line(note.log)}", _DIM))
        if notes[most:]:
            lines += self.fitted(f"… and {count(len(notes) - most, 'more note')}", _DIM)
        ended = bar(sum(row.sheep.is_done() for row in board.rows), len(board.rows))
        return lines + self.fitted(f"{ended} " * self._color + board.summary())

    def body(self, arranged: Arranged, room: int | None) -> list[str]:
        order = {id(row): position for position, row in enumerate(arranged.rows)}
        rows = (arranged.rows if self._board.options.sort else sorted(arranged.rows, key=_urgency))[
            :room
        ]
        table = _filled(arranged.columns, rows)
        table, hidden = narrow(table, self._width) if self._width else (table, [])
        used = itertools.accumulate(_heights(table))
        fitting = max(1, sum(lines <= room for lines in used)) if room else len(rows)
        shown = sorted(range(fitting), key=lambda position: order[id(rows[position])])
        lines = self.block(table, rows, shown)
        # What the width has no room for follows in further blocks, unless the height has none.
        kinds = ("name",) if self._board.options.over else ("index", "sig")
        keys = [filled for filled in table if filled.column.meta in kinds]
        while hidden and self._width and not room:
            table, hidden = narrow(keys + hidden, self._width)
            lines += ["", *self.block(table, rows, shown)]
        left_out = [(len(arranged.rows) - fitting, "more row"), (len(hidden), "more column")]
        if parts := [count(number, noun) for number, noun in left_out if number]:
            lines += self.fitted(f"… {' and '.join(parts)}", _DIM)
        return lines

    def block(self, whole: Sequence[Filled], rows: Sequence[Row], shown: list[int]) -> list[str]:
        table = [Filled(column, [cells[i] for i in shown]) for column, cells in whole]
        header, *body = _draw(table)
        lines = [self.paint(line, _BOLD) for line in header]
        colors, offset = self._board.explorer.get_colors() or ["0"], _state_offset(table)
        for code, position, (first, *rest) in zip(itertools.cycle(colors), shown, body):
            state = rows[position].sheep._state
            if offset is None:
                lines.append(self.paint(first, code))
            else:
                before, after = first[:offset], first[offset + len(state.value) :]
                word = self.paint(state.value, _STATE_COLORS.get(state))
                lines.append(self.paint(before, code) + word + self.paint(after, code))
            lines += [self.paint(line, code) for line in rest]
        return lines


def _urgency(row: Row) -> tuple[bool, bool, int]:
    """Running XPs, then those with results. The notes tell of failures."""
    state = row.sheep._state
    return state is not State.RUNNING, state is not State.COMPLETED, row.index


def _heights(table: Sequence[Filled]) -> list[int]:
    rows = zip(*(filled.cells for filled in table), strict=True)
    return [1 + max(cell.count("\n") for cell in row) for row in rows]


def _draw(table: Sequence[Filled]) -> list[list[str]]:
    """The lines of the header, then those of each row."""
    groups, heights = list(enumerate(groups_of(table))), _heights(table)
    schema = [
        treetable.group(
            number,
            [treetable.leaf(i, display=c.title, align=c.align) for i, (c, _) in enumerate(members)],
            display=title,
        )
        for number, (title, members) in groups
    ]
    data = [
        {n: {i: cells[row] for i, (_, cells) in enumerate(members)} for n, (_, members) in groups}
        for row in range(len(heights))
    ]
    text = treetable.treetable(data, treetable.table(schema), separators=[GAP, GROUP_GAP])
    lines = (line.rstrip() for line in text.split("\n"))
    header = [line for line in itertools.islice(lines, 2) if line.strip(GROUP_GAP)]
    return [header, *(list(itertools.islice(lines, height)) for height in heights)]


def _state_offset(table: Sequence[Filled]) -> int | None:
    offset = 0
    for filled in table:
        if filled.column.meta == "state":
            whole = not any("\n" in cell for cell in filled.cells)
            return offset if filled.column.align == "<" and whole else None
        offset += filled.width + len(GAP)
    return None
