"""What a table shows beyond its XPs: rows that wait for a `best`, and what passes have said."""

from collections.abc import Sequence

from ..experiment.state import ENDED, State
from ..status.status import Status
from ..store.agenda import Outlook
from ..text import some
from .row import Row


def later_rows(outlook: Outlook, first_index: int) -> list[Row]:
    """They have no signature and no folder."""
    rows = []
    for index, later in enumerate(outlook.rows, first_index):
        names = index, "", later.name, None, 0, ""
        state = State(later.state), later.state in ENDED, None, later.note, False, None
        rows.append(Row(*names, [], [], {}, [], *state, {}, [], main=later.main))
    return rows


def outdated_choices(outlook: Outlook, statuses: Sequence[Status]) -> list[str]:
    """A candidate can run again by other means than its grid's launch."""
    started = {status.xp.sig: status.started for status in statuses} if outlook.choices else {}
    sigs = sorted({sig for choice in outlook.choices for sig in choice.run_since(started)})
    text = f"The winner was chosen before {some(sigs)} ran again. To choose anew, launch the grid."
    return [text] if sigs else []
