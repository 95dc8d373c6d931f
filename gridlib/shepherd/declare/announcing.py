"""The lines under a table that name a grid's winners."""

import functools
from collections.abc import Iterator, Sequence

from ...experiment.core import Experiment
from ...experiment.describing import Described, described
from ...experiment.names import name_of
from ...experiment.tags import MAIN
from ...explore.declaration import Declaration
from ...ranking.configs import folded_keys, runs_of, varied_keys
from ...tables.assemble.row_names import names_of
from ...text import short_floats
from .candidates import Winner


def announcements(declaration: Declaration, winners: Sequence[Winner]) -> Iterator[str]:
    @functools.cache
    def telling_keys(main: str | None, over: tuple[str, ...]) -> list[str]:
        """Among all of a main's configs, since each method may have its own playoff."""
        xps = (item.xp for item in declaration.xps.values())
        runs = runs_of(xp for xp in xps if xp.config.get(MAIN) == main)
        return varied_keys(runs, besides=folded_keys(over, runs))

    for winner in winners:
        objective = winner.asked
        if objective.call == "playoff":
            name = _name_by(telling_keys(winner.xp.config.get(MAIN), objective.over), winner.xp)
        else:
            name = _name_of_run(winner)
        ties = f" (the first of {winner.ties:,} that tie)" if winner.ties > 1 else ""
        for note in (f"{winner.field}: {winner.xp.sig} {name}{ties}", *winner.remarks):
            yield f"The best {objective.metric} {note}"


def _name_of_run(winner: Winner) -> str:
    """What tells it from the other candidates."""
    xps = [status.xp for status in winner.candidates.statuses]
    return names_of(described(xps, hides_secrets=True)).short[xps.index(winner.xp)]


def _name_by(keys: Sequence[str], xp: Experiment) -> str:
    (told,) = described([xp], hides_secrets=True)
    values = dict(told.delta) | told.config
    inputs = told.input_keys if isinstance(told, Described) else ()
    return short_floats(name_of(((key, values[key]) for key in keys if key in values), inputs))
