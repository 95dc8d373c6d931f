"""What a table shows beyond its XPs: what waits for a `best`, and how searches went."""

from collections.abc import Iterable, Iterator, Sequence

from ..experiment.state import ENDED, State
from ..experiment.values import flatten
from ..metrics.names import matching
from ..store.agenda import Outlook
from ..text import some
from .row import Row


def later_rows(outlook: Outlook, first_index: int) -> list[Row]:
    """They have no signature and no folder."""
    return [
        Row(index, row.name, State(row.state), row.state in ENDED, note=row.note, main=row.main)
        for index, row in enumerate(outlook.rows, first_index)
    ]


def outdated_choices(outlook: Outlook, starts: Iterable[tuple[str, float]]) -> Iterator[str]:
    """A candidate can run again by other means than its grid's launch.

    `starts` has the signature of each XP, and when its last attempt began.
    """
    started = dict(starts) if outlook.choices else {}
    sigs = sorted({sig for choice in outlook.contests for sig in choice.run_since(started)})
    if sigs:
        yield (
            f"The winner was chosen before {some(sigs)} ran again. To choose anew, launch the grid."
        )


def unmeasured(rows: Sequence[Row], metrics: Iterable[str]) -> Iterator[str]:
    """For the metrics of searches, once nothing is left that could push them."""
    for metric in metrics if rows and all(row.is_done for row in rows) else ():
        if not any(matching(metric, flatten(row.metrics)) for row in rows):
            names = sorted({name for row in rows for name in flatten(row.metrics)})
            yield f"No XP has {metric}, which the search is for. They have: {some(names, 30, ', ')}"
