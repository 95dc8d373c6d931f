"""What there is to say below a table. XPs with the same thing to say share a line."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ..experiment.state import FAILURES, HALTED, State
from ..experiment.text import one_line, without_escapes
from ..results.row import Row
from ..results.table import Table


class Note(NamedTuple):
    grave: bool
    text: str
    log: str | None = None


def notes_of(table: Table, problems: Sequence[str]) -> list[Note]:
    """The grave ones first."""
    groups: dict[tuple[bool, str], list[Row]] = defaultdict(list)
    for row in table.all_rows:
        if row.never_starts:
            cure = "Mend its resources, then --update."
            groups[True, f"will never start: {row.note}. {cure}"].append(row)
        elif row.note or row.state in (*FAILURES, State.WAITING):
            groups[_worded(row.state, row.note)].append(row)
        for remark in row.remarks:
            groups[False, remark].append(row)
    notes = [
        Note(True, one_line(text)) for text in (table.warning, *table.faults, *problems) if text
    ]
    notes += [Note(False, one_line(text)) for text in table.notes]
    for (grave, text), rows in groups.items():
        log = rows[0].log if grave else None
        notes.append(Note(grave, f"{_row_numbers(rows)} {one_line(text)}", log))
    return sorted(notes, key=lambda note: not note.grave)


@functools.lru_cache
def _worded(state: State, note: str) -> tuple[bool, str]:
    usual = "no scheduler has it yet; launching submits it" if state is State.WAITING else ""
    note = note.partition(", ranked")[0] if state in HALTED else note  # A line for each rung.
    is_grave = state in FAILURES or state is State.BLOCKED
    return is_grave, f"{state.value}: {without_escapes(note) or usual or 'no cause given'}"


def _row_numbers(rows: list[Row], most: int = 6) -> str:
    runs: list[list[int]] = []
    for row in rows:
        if runs and runs[-1][1] == row.index - 1:
            runs[-1][1] = row.index
        else:
            runs.append([row.index, row.index])
    spans = [str(first) if first == last else f"{first}-{last}" for first, last in runs[:most]]
    return "#" + ",".join(spans) + (f",… ({len(rows):,} XPs)" if runs[most:] else "")
