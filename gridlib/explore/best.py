"""`launcher.best`: from its arguments to a Question, and from the Answer to what it returns."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..errors import UsageError, refuse_unknown
from ..experiment.xp import XP, experiment_of
from ..text import as_list
from .declaration import Answer, Declaration, Question
from .undecided import LaterTrials, Undecided


def best_of(
    declaration: Declaration,
    xps: Sequence[XP],
    metric: str | None,
    top: int | None,
    how: Mapping[str, Any],
) -> XP | list[XP]:
    refuse_unknown("option", how, ("over", "maximize", "minimize"))
    if not isinstance(metric, str):
        raise UsageError('launcher.best takes the XPs in a list and a name, as in (runs, "loss").')
    if not xps:
        raise UsageError(f"launcher.best has no XP to choose the best {metric} from. Give it some.")
    if top is not None and (type(top) is not int or top < 1):
        raise UsageError(f"`top` must be a number of XPs, not {top!r}.")
    declaration.end_certainty()
    directions = _directions(declaration, metric, how)
    unknown = [xp for xp in xps if isinstance(xp, Undecided)]
    known = {xp.sig: experiment_of(xp) for xp in xps if not isinstance(xp, Undecided)}
    question = Question(list(known.values()), metric, as_list(how.get("over")), directions)
    # A candidate that is blocked counts as a failure, and the others do not wait for it.
    awaited = (xp for xp in unknown if isinstance(xp, LaterTrials) or not (xp.is_blocked and known))
    open_one = next(awaited, None)
    answer = declaration.rank(
        declaration, question._replace(candidates=[]) if open_one else question
    )
    if open_one:
        answer = Answer([], open_one.why, open_one.is_blocked)
    winners = list(map(XP, answer.ranking[:top]))
    if not winners:
        example = unknown[0].example if unknown else xps[0]
        ranks = [f" #{n + 1}" for n in range(min(top, len(xps)))] if top else [""]
        why = answer.why_none, answer.is_blocked
        winners = [Undecided(f"(best {metric}{rank})", *why, example) for rank in ranks]
    return winners if top else winners[0]


def sign_of(declaration: Declaration, call: str, metric: Any, how: Mapping[str, Any]) -> int:
    """1 if less of the metric is better, and -1 if more is."""
    return declaration.declare_objective(call, metric, how).sign


def _directions(declaration: Declaration, metric: str, how: Mapping[str, Any]) -> dict[str, str]:
    directions = dict(declaration.explorer.get_directions())
    for way in ("max", "min"):
        given = how.get(f"{way}imize")
        if isinstance(given, bool):
            directions[metric] = way if given else {"max": "min", "min": "max"}[way]
        else:
            directions |= dict.fromkeys(as_list(given), way)
    return directions


def with_defaults(how: Mapping[str, Any], sign: int, over: Sequence[str]) -> dict[str, Any]:
    """The options of a `best` among XPs whose race or search has its own."""
    is_told = how.get("maximize") is not None or how.get("minimize") is not None
    return {"over": over, **how} | ({} if is_told else {"minimize": sign > 0})
