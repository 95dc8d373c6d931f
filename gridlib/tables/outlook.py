"""What a table shows beyond its XPs: rows that wait for a `best`, and what passes have said."""

from collections.abc import Sequence

from ..experiment.state import ENDED, State
from ..status.status import Status
from ..store.agenda import Outlook
from ..store.layout import Store
from ..text import some
from .row import Row


def outlook_of(
    store: Store, grid: str, with_rows: bool = True, is_cancelled: bool = False, stall: str = ""
) -> Outlook:
    """As the grid's last pass has left it. `stall` says why no further pass will come."""
    if not (agenda := (folder := store.agenda(grid)).read_if_whole()):
        return Outlook()
    rows, problems = agenda.rows if with_rows else [], [*agenda.problems, *agenda.errors.values()]
    if agenda.is_cancelled or is_cancelled:
        rows = [row | {"state": State.CANCELLED, "note": ""} for row in rows]
    elif "explorer" in agenda.errors:
        rows = [row | {"state": State.BLOCKED, "note": "the explorer failed"} for row in rows]
    elif not folder.is_open():
        rows = [row | {"state": State.BLOCKED} for row in rows]
    elif stall:
        stalled = {"state": State.WAITING, "note": stall}
        rows = [row | stalled if row["state"] == State.PENDING else row for row in rows]
    if stall:
        problems.append(f"The grid is stalled: {stall}. Its passes' log is {folder.log_file}")
    return Outlook(
        agenda.choices,
        rows,
        agenda.notes,
        problems,
        agenda.superseded,
        directions=agenda.directions,
    )


def later_rows(outlook: Outlook, first_index: int) -> list[Row]:
    """They have no signature and no folder."""
    rows = []
    for index, own in enumerate(outlook.rows, first_index):
        names = index, "", own["name"], None, 0, ""
        state = State(own["state"]), own["state"] in ENDED, None, own["note"], False, None
        rows.append(Row(*names, [], [], {}, [], *state, {}, [], main=own["main"]))
    return rows


def outdated_choices(outlook: Outlook, statuses: Sequence[Status]) -> list[str]:
    """A candidate can run again by other means than its grid's launch."""
    started = {status.xp.sig: status.started for status in statuses} if outlook.choices else {}
    sigs = sorted({sig for choice in outlook.choices for sig in choice.run_since(started)})
    text = f"The winner was chosen before {some(sigs)} ran again. To choose anew, launch the grid."
    return [text] if sigs else []
