"""What a table shows beyond its XPs: rows that wait for a `best`, and what passes have said."""

from ..experiment.state import State
from ..store.layout import Store
from ..store.records import Outlook
from .row import Row


def outlook_of(store: Store, grid: str, with_rows: bool = True) -> Outlook:
    """As the grid's last pass has left it."""
    if not (agenda := (folder := store.agenda(grid)).read_if_whole()):
        return Outlook()
    rows, problems = agenda.rows if with_rows else [], [*agenda.problems, *agenda.errors.values()]
    if agenda.is_cancelled:
        rows = [row | {"state": State.CANCELLED, "note": ""} for row in rows]
    elif "explorer" in agenda.errors or not folder.is_open():
        rows = [row | {"state": State.BLOCKED} for row in rows]
    return Outlook(agenda.choices, rows, agenda.notes, problems)


def later_rows(outlook: Outlook, first_index: int) -> list[Row]:
    """They have no signature and no folder."""
    rows = []
    for index, own in enumerate(outlook.rows, first_index):
        names = index, "", own["name"], None, 0, ""
        state = State(own["state"]), own["state"] != State.PENDING, None, own["note"], False, None
        rows.append(Row(*names, [], [], {}, [], *state, {}, [], main=own["main"]))
    return rows
