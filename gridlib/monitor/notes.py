"""What there is to say below a table. XPs with the same thing to say share a line."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..experiment.state import FAILURES, State
from ..experiment.text import one_line, without_escapes
from .rows import Board, Row


class Note(NamedTuple):
    grave: bool
    text: str
    log: Path | None = None


def notes_of(board: Board, problems: Sequence[str]) -> list[Note]:
    """The grave ones first."""
    groups: dict[tuple[bool, str], list[Row]] = defaultdict(list)
    for row in board.rows:
        sheep = row.sheep
        if sheep._state is State.PENDING and sheep._report and sheep._report.never_starts:
            groups[
                True, f"will never start: {sheep.note}. Mend its resources, then --update."
            ].append(row)
        elif sheep.note or sheep._state in (*FAILURES, State.WAITING):
            groups[_worded(sheep._state, sheep.note)].append(row)
        for remark in row.remarks:
            groups[False, remark].append(row)
    notes = [Note(True, one_line(text)) for text in (board.warning, *problems) if text]
    for (grave, text), rows in groups.items():
        log = rows[0].sheep.log if grave else None
        notes.append(Note(grave, f"{_row_numbers(rows)} {one_line(text)}", log))
    return sorted(notes, key=lambda note: not note.grave)


@functools.lru_cache
def _worded(state: State, note: str) -> tuple[bool, str]:
    usual = "no scheduler has it yet; launching submits it" if state is State.WAITING else ""
    return state in FAILURES, f"{state.value}: {without_escapes(note) or usual or 'no cause given'}"


def _row_numbers(rows: list[Row], most: int = 6) -> str:
    runs: list[list[int]] = []
    for row in rows:
        if runs and runs[-1][1] == row.index - 1:
            runs[-1][1] = row.index
        else:
            runs.append([row.index, row.index])
    spans = [str(first) if first == last else f"{first}-{last}" for first, last in runs[:most]]
    return "#" + ",".join(spans) + (f",… ({len(rows):,} XPs)" if runs[most:] else "")
