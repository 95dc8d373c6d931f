"""`launcher.best`: from its arguments to a Question, and from the Answer to what it returns."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..errors import UsageError, refuse_unknown
from ..experiment.xp import XP, experiment_of
from ..ranking.configs import refuse_split_seeds, runs_of
from ..ranking.objective import Objective
from .declaration import Answer, Declaration, Question
from .undecided import LaterTrials, Undecided


def best_of(
    declaration: Declaration,
    xps: Sequence[XP],
    metric: str | None,
    top: int | None,
    how: Mapping[str, Any],
    defaults: Objective | None,
) -> XP | list[XP]:
    """A race or a search has `defaults` for the options that are not given."""
    refuse_unknown("option", how, ("over", "at", "maximize", "minimize"))
    if not isinstance(metric, str):
        raise UsageError('launcher.best takes the XPs in a list and a name, as in (runs, "loss").')
    if not xps:
        raise UsageError(f"launcher.best has no XP to choose the best {metric} from. Give it some.")
    if top is not None and (type(top) is not int or top < 1):
        raise UsageError(f"`top` must be a number of XPs, not {top!r}.")
    if defaults:
        given = {name: value for name, value in how.items() if value is not None}
        how = {"over": defaults.over, "at": defaults.at} | given
    declaration.end_certainty()
    answer = _answer(declaration, xps, declaration.declare_objective("best", metric, how))
    winners = list(map(XP, answer.ranking[:top]))
    if not winners:
        example = next((xp.example for xp in xps if isinstance(xp, Undecided)), xps[0])
        ranks = [f" #{n + 1}" for n in range(min(top, len(xps)))] if top else [""]
        why = answer.why_none, answer.is_blocked
        winners = [Undecided(f"(best {metric}{rank})", *why, example) for rank in ranks]
    return winners if top else winners[0]


def _answer(declaration: Declaration, xps: Sequence[XP], objective: Objective) -> Answer:
    known = {xp.sig: experiment_of(xp) for xp in xps if not isinstance(xp, Undecided)}
    for xp in xps:
        # A candidate that is blocked counts as a failure, and the others do not wait for it.
        if isinstance(xp, Undecided) and (
            isinstance(xp, LaterTrials) or not (xp.is_blocked and known)
        ):
            return Answer([], xp.why, xp.is_blocked)
    # A tie goes to the first in the table, however the explorer has listed them.
    rows = {digest: row for row, digest in enumerate(declaration.xps)}
    candidates = sorted(known.values(), key=lambda xp: rows.get(xp.digest, len(rows)))
    if objective.over:  # A mistake must not wait until the candidates have run.
        refuse_split_seeds(runs_of(candidates), objective.over)
    return declaration.rank(declaration, Question(candidates, objective))
