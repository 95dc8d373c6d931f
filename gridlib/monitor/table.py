"""A board as text that fits a screen."""

from __future__ import annotations

import itertools
import textwrap
from collections.abc import Sequence

import treetable

from ..experiment.state import FAILURES, State
from ..shepherd.wording import count
from .columns import Column, columns_of
from .notes import notes_of
from .rows import Board, Row
from .text import one_line

_GAP, _GROUP_GAP = "  ", " | "
_NARROWEST_NAME = 18
_BAR = 20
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
    """With a `height`, the rows that need attention most are the ones that are shown."""

    def paint(text: str, code: str | None) -> str:
        return f"\x1b[{code}m{text}\x1b[0m" if color and code not in (None, "0") else text

    def fitted(text: str, code: str | None = None) -> list[str]:
        if width is None:
            return [paint(text, code)]
        lines = textwrap.wrap(text, width, subsequent_indent="  ", max_lines=2 if height else None)
        return [paint(line, code) for line in lines]

    above = fitted(one_line(board.title()), _BOLD)
    below: list[str] = []
    notes = notes_of(board)
    for note in notes[: height and max(1, height // 8)]:
        below += fitted(note.text, _RED if note.grave else _DIM)
        below += [paint(f"  log: {one_line(note.log)}", _DIM)] if note.log and not height else []
    if height and (unshown := notes[max(1, height // 8) :]):
        below += fitted(f"… and {count(len(unshown), 'more note')}", _DIM)
    ended = sum(row.sheep.is_done() for row in board.rows) * _BAR // max(1, len(board.rows))
    below += fitted(f"{'━' * ended}{'·' * (_BAR - ended)} " * color + board.summary())
    if not board.rows:
        return "\n".join(above)
    room = height and max(1, height - len(above) - len(below) - 5)
    rows = sorted(board.rows, key=_urgency)[:room]
    columns, hidden = columns_of(board), []
    cells = [[column.cell(row) for row in rows] for column in columns]
    if width:
        hidden = _narrow(columns, cells, width)
    heights = [1 + max(cell.count("\n") for cell in row) for row in zip(*cells, strict=True)]
    fitting = sum(used <= room for used in itertools.accumulate(heights)) if room else len(rows)
    shown = sorted(range(max(1, fitting)), key=lambda position: rows[position].index)
    header, *body = _draw(columns, [[column[i] for i in shown] for column in cells])
    lines = [paint(line, _BOLD) for line in header]
    colors = board.explorer.get_colors() or ["0"]
    offset = _state_offset(columns, [[column[i] for i in shown] for column in cells])
    for turn, (position, (first, *rest)) in enumerate(zip(shown, body, strict=True)):
        code, state = colors[turn % len(colors)], rows[position].sheep._state
        if offset is None:
            lines.append(paint(first, code))
        else:
            before, after = first[:offset], first[offset + len(state.value) :]
            lines.append(paint(before, code) + paint(state.value, _STATE_COLORS.get(state)))
            lines[-1] += paint(after, code)
        lines += [paint(line, code) for line in rest]
    left_out = [count(len(board.rows) - len(shown), "more row")] * (len(shown) < len(board.rows))
    left_out += [f"{count(len(hidden), 'more column')} ({', '.join(hidden)})"] * bool(hidden)
    if left_out:
        lines += fitted(f"… {' and '.join(left_out)}", _DIM)
    return "\n".join([*above, *lines, *below])


def _urgency(row: Row) -> tuple[int, int]:
    state = row.sheep._state
    return 0 if state is State.RUNNING else 1 if state in FAILURES else 2, row.index


def _width(column: Column, cells: Sequence[str]) -> int:
    return max(len(line) for text in (column.title, *cells) for line in text.split("\n"))


def _groups(columns: Sequence[Column]) -> list[tuple[str, list[int]]]:
    grouped = itertools.groupby(
        range(len(columns)), lambda i: (columns[i].group, not columns[i].meta)
    )
    return [(title, list(members)) for (title, _), members in grouped]


def _narrow(columns: list[Column], cells: list[list[str]], width: int) -> list[str]:
    """Wrap names, then give up the job, then metrics from the right. Returns the lost metrics."""
    widths = [_width(column, own) for column, own in zip(columns, cells, strict=True)]
    metas = [column.meta for column in columns]
    name_width = widths[metas.index("name")] if "name" in metas else 0
    hidden: list[str] = []

    def room_for_name() -> int:
        spans = [
            max(len(title), sum(widths[i] for i in members) + len(_GAP) * (len(members) - 1))
            for title, members in _groups(columns)
        ]
        return width - sum(spans) - len(_GROUP_GAP) * (len(spans) - 1) + name_width

    def remove(position: int) -> Column:
        del widths[position], cells[position]
        return columns.pop(position)

    if room_for_name() < min(name_width, 2 * _NARROWEST_NAME) and "sid" in metas:
        remove(metas.index("sid"))
    while room_for_name() < min(name_width, _NARROWEST_NAME) and not columns[-1].meta:
        lost = remove(-1)
        hidden.insert(0, f"{lost.group} {lost.title}".strip())
    for column, own in zip(columns, cells, strict=True):
        limit = min(
            column.wrap or width, max(8, room_for_name()) if column.meta == "name" else width
        )
        own[:] = [cell if len(cell) <= limit else textwrap.fill(cell, limit) for cell in own]
    return hidden


def _draw(columns: Sequence[Column], cells: Sequence[Sequence[str]]) -> list[list[str]]:
    """The lines of the header, then those of each row."""
    groups = _groups(columns)
    schema = [
        treetable.group(
            number,
            [treetable.leaf(i, display=columns[i].title, align=columns[i].align) for i in members],
            display=title,
        )
        for number, (title, members) in enumerate(groups)
    ]
    rows = list(zip(*cells, strict=True))
    data = [{n: {i: row[i] for i in own} for n, (_, own) in enumerate(groups)} for row in rows]
    text = treetable.treetable(data, treetable.table(schema), separators=[_GAP, _GROUP_GAP])
    lines = (line.rstrip() for line in text.split("\n"))
    header = [line for line in itertools.islice(lines, 2) if line.strip(_GROUP_GAP)]
    heights = (1 + max(cell.count("\n") for cell in row) for row in rows)
    return [header, *(list(itertools.islice(lines, height)) for height in heights)]


def _state_offset(columns: Sequence[Column], cells: Sequence[Sequence[str]]) -> int | None:
    offset = 0
    for column, own in zip(columns, cells, strict=True):
        if column.meta == "state":
            return offset if column.align == "<" and not any("\n" in c for c in own) else None
        offset += _width(column, own) + len(_GAP)
    return None
