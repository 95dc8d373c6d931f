"""The winner of `launcher.best`, among candidates that have all ended."""

import contextlib
from dataclasses import replace

from ...errors import UsageError
from ...explore.declaration import Declaration
from ...ranking.objective import Objective
from ...tables.measure.histories import has_hook
from ...text import count
from .candidates import Candidates, Winner, configs_among, measured


def winner_among(candidates: Candidates, asked: Objective) -> Winner:
    """Configs that ended in NaN come last in its ranking."""
    configs = configs_among(candidates.statuses, asked.over)
    ranking = candidates.ranking(configs)
    if not ranking.order:
        raise candidates.no_winner(asked.over)
    xps = [candidates.best_run(configs[place]) for place in (*ranking.order, *ranking.diverged)]
    return Winner(asked, candidates, xps, configs[ranking.order[0]], len(ranking.best))


def best_of(declaration: Declaration, asked: Objective, candidates: Candidates) -> Winner:
    """With all that a reader must know of it."""
    winner = winner_among(candidates, asked)
    configs = configs_among(candidates.statuses, asked.over)
    seeds = len(winner.config)
    most = max(map(len, configs))
    remarks = []
    if asked.over and most == 1:
        remarks.append(f"is no mean, since each config has one {' and '.join(asked.over)}")
    elif seeds < most:
        remarks.append(f"is a mean of {count(seeds)}, and other configs have up to {most}")
    remarks += candidates.remarks(configs)
    if has_hook(declaration.explorer) and _is_another_without_hook(declaration, winner):
        declaration.add_objective(replace(asked, needs_hook=True))
        remarks.append("is by the explorer's numbers, so `status` marks none")
    return winner._replace(field=f"of {count(len(candidates.statuses))}", remarks=remarks)


def _is_another_without_hook(declaration: Declaration, winner: Winner) -> bool:
    with contextlib.suppress(UsageError):  # Only the hook may have made the metric.
        stored = measured(declaration, winner.candidates.statuses, winner.asked, None)
        return winner_among(stored, winner.asked).xp is not winner.xp
    return False
