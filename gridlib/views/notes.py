"""What there is to say below a table. XPs with the same thing to say share a line."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ..experiment.state import FAILURES, State
from ..tables.row import Row, row_numbers
from ..tables.table import Table
from ..text import one_line, short_floats, without_escapes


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
        elif row.rung is not None:  # A line for each rung. `info` has each one's rank there.
            groups[False, f"stopped: at step {row.rung:.10g} of its race"].append(row)
        elif row.note or row.state in (*FAILURES, State.WAITING):
            groups[_worded(row.state, row.note)].append(row)
        if row.silence:
            groups[True, row.silence].append(row)
        for remark in row.remarks:
            groups[False, remark].append(row)
    warnings = table.warning, *table.faults, *problems, *table.code_warnings()
    notes = [Note(True, one_line(text)) for text in warnings if text]
    notes += [Note(False, one_line(short_floats(text))) for text in (*table.savings, *table.notes)]
    for (grave, text), rows in groups.items():
        log = rows[0].log if grave else None
        notes.append(Note(grave, f"{row_numbers(rows)} {one_line(text)}", log))
    return sorted(notes, key=lambda note: not note.grave)


@functools.lru_cache
def _worded(state: State, note: str) -> tuple[bool, str]:
    usual = "no scheduler has it yet; launching submits it" if state is State.WAITING else ""
    is_grave = state in FAILURES or state is State.BLOCKED
    return is_grave, f"{state.value}: {without_escapes(note) or usual or 'no cause given'}"
