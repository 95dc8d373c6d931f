"""A board as text that fits a screen."""

from __future__ import annotations

import itertools
import re
import textwrap
from collections.abc import Sequence

from ..experiment.state import FAILURES, State
from ..experiment.text import bar, one_line
from ..shepherd.wording import count
from .arranging import Arranged, arrange
from .columns import Column, cells_of
from .fitting import GAP, GROUP_GAP, Filled, groups_of, narrow
from .notes import notes_of
from .rows import Board, Row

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
    table = list(map(Filled, columns, cells_of(columns, rows)))
    for column, cells in table:
        if best := column.best:
            cells[:] = [c + " *"[row.index in best] for c, row in zip(cells, rows, strict=True)]
    return table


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
        rows = arranged.rows
        if room and not self._board.options.sort:
            rows = sorted(rows, key=_urgency)
        table = _filled(arranged.columns, rows := rows[:room])
        table, hidden = narrow(table, self._width) if self._width else (table, [])
        shown = list(range(len(rows)))
        if room:
            fitting = sum(lines <= room for lines in itertools.accumulate(_heights(table)))
            order = {id(row): position for position, row in enumerate(arranged.rows)}
            shown = sorted(shown[: max(1, fitting)], key=lambda position: order[id(rows[position])])
        lines = self.block(table, rows, shown)
        # What the width has no room for follows in further blocks, unless the height has none.
        kinds = ("name",) if self._board.options.over else ("index", "sig")
        keys = [filled for filled in table if filled.column.meta in kinds]
        while hidden and self._width and not room:
            table, hidden = narrow(keys + hidden, self._width)
            lines += ["", *self.block(table, rows, shown)]
        left_out = [(len(arranged.rows) - len(shown), "more row"), (len(hidden), "more column")]
        if parts := [count(number, noun) for number, noun in left_out if number]:
            lines += self.fitted(f"… {' and '.join(parts)}", _DIM)
        return lines

    def block(self, whole: Sequence[Filled], rows: Sequence[Row], shown: list[int]) -> list[str]:
        table = [Filled(column, [cells[i] for i in shown]) for column, cells in whole]
        header, *body = _draw(table)
        lines = [self.paint(line, _BOLD) for line in header]
        if not self._color:
            return [*lines, *itertools.chain.from_iterable(body)]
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
    """The lines of the header, then those of each row. treetable's own drawing is far slower."""
    titles, parts = [], []
    for title, members in groups_of(table):
        widths = [filled.width for filled in members]
        span = sum(widths) + len(GAP) * (len(widths) - 1)
        aligns = [filled.column.align.replace("=", "^") for filled in members]
        fields = GAP.join(f"{{:{a}{width}}}" for a, width in zip(aligns, widths, strict=True))
        titles.append(title.center(span))
        parts.append(fields + " " * (len(title) - span))
    line = GROUP_GAP.join(parts).format
    header = [GROUP_GAP.join(titles).rstrip(), line(*(c.title for c, _ in table)).rstrip()]
    lines = [[text for text in header if text.strip(GROUP_GAP)]]
    for cells in zip(*(filled.cells for filled in table), strict=True):
        if "\n" in (whole := line(*cells)):
            wrapped = itertools.zip_longest(*(cell.split("\n") for cell in cells), fillvalue="")
            lines.append([line(*texts).rstrip() for texts in wrapped])
        else:
            lines.append([whole.rstrip()])
    return lines


def _state_offset(table: Sequence[Filled]) -> int | None:
    offset = 0
    for filled in table:
        if filled.column.meta == "state":
            whole = not any("\n" in cell for cell in filled.cells)
            return offset if filled.column.align == "<" and whole else None
        offset += filled.width + len(GAP)
    return None
