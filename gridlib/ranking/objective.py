"""What "best" means. A direction is declared, or else certain from the name; never guessed."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..errors import UsageError, refuse_unknown
from ..metrics.names import matching, the_one
from ..text import as_list
from .statistics import number_in

MIN = "min"
MAX = "max"
LAST = "last"
BEST = "best"

_LOWER = "loss error err ppl perplexity nll ce mse rmse mae wer cer fid regret"
_HIGHER = "acc accuracy f1 auc precision recall score reward return bleu iou psnr ssim sdr"
_CERTAIN = dict.fromkeys(_LOWER.split(), MIN) | dict.fromkeys(_HIGHER.split(), MAX)
_SPLIT = "(?:train|training|val|valid|validation|dev|eval|evaluation|test)"
_NAME = re.compile(rf"(?:{_SPLIT}[./_ -])*([a-z0-9]+)(?:[./_ -]{_SPLIT})?")
_SUMMARIES = ("min", "max", "mean", "first", "last")
"""As in `accuracy.max`, which is better in the same direction as `accuracy`."""


@dataclass(frozen=True)
class Objective:
    metric: str
    """A name as the user gave it, so `loss` may stand for `valid.loss`."""
    direction: str
    """MIN or MAX."""
    over: tuple[str, ...] = ()
    """The parameters that a config's mean is taken over, such as `seed`."""
    at: str = LAST
    """Which entry of a run counts: the LAST or the BEST."""
    call: str = ""
    """The launcher's method that has declared it, if one has."""
    needs_hook: bool = False
    """Whether its winner is another one without the explorer's `process_history`."""
    is_whole_name: bool = False
    """Whether an XP has this very metric. `accuracy` then says nothing of `forget.accuracy`."""
    beaten: tuple[str, ...] = ()
    """The XPs that are out of its playoff. With fewer seeds, their means may be the luckier."""

    def fits(self, name: str) -> bool:
        return name == self.metric if self.is_whole_name else bool(matching(self.metric, [name]))

    @property
    def sign(self) -> int:
        return 1 if self.direction == MIN else -1

    def score(self, value: float) -> float:
        """Less is better, and nothing is worse than a NaN."""
        return math.inf if math.isnan(value) else self.sign * value

    def value_in(self, metrics: Mapping[str, Any]) -> float | None:
        """Its number among an XP's metrics, which are given by their dotted names."""
        if not matching(self.metric, metrics):
            return None
        return number_in(metrics[the_one(self.metric, metrics)])

    def as_stored(self) -> dict[str, Any]:
        return vars(self) | {"over": list(self.over), "beaten": list(self.beaten)}

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> "Objective":
        known = {name: stored[name] for name in cls.__dataclass_fields__ if name in stored}
        known["over"] = tuple(stored["over"])
        known["beaten"] = tuple(stored.get("beaten", ()))
        return cls(**known)


def objective_of(
    call: str, metric: Any, keywords: Mapping[str, Any], declared: Sequence[Objective] = ()
) -> Objective:
    """From the `maximize`, `minimize`, `over` and `at` of `launcher.<call>`."""
    if not (isinstance(metric, str) and metric):
        raise UsageError(f'launcher.{call} needs a metric\'s name, such as "loss", not {metric!r}.')
    direction = _told(call, metric, keywords) or direction_of(metric, declared)
    of_whole_names = {other.direction for other in declared if matching(metric, [other.metric])}
    if not direction and len(of_whole_names) == 1:  # For `gap`, if `valid.gap` is declared.
        direction = of_whole_names.pop()
    if not direction:
        raise UsageError(
            f"Which {metric} is best? Tell launcher.{call}, with maximize=True or minimize=True."
        )
    over = tuple(as_list(keywords.get("over")))
    return Objective(metric, direction, over, checked_at(keywords.get("at")) or LAST, call)


def checked_at(at: str | None) -> str | None:
    if at not in (None, LAST, BEST):
        raise UsageError(f'`at` must be "last" or "best", not {at!r}.')
    return at


def _told(call: str, metric: str, keywords: Mapping[str, Any]) -> str | None:
    """Each keyword is True, False, or names of metrics."""
    told = set()
    for keyword, direction, opposite in (("maximize", MAX, MIN), ("minimize", MIN, MAX)):
        given = keywords.get(keyword)
        if isinstance(given, bool):
            told.add(direction if given else opposite)
        elif any(_overlap(word, metric) for word in as_list(given)):
            told.add(direction)
    if len(told) > 1:
        raise UsageError(f"launcher.{call} is told to maximize and to minimize {metric}. Keep one.")
    return told.pop() if told else None


def objectives_in(directions: Mapping[str, str]) -> list[Objective]:
    """From what `Explorer.get_directions` returns."""
    refuse_unknown("direction", map(str, directions.values()), (MIN, MAX))
    return [Objective(metric, direction) for metric, direction in directions.items()]


def refuse_conflict(new: Objective, declared: Sequence[Objective]) -> None:
    """Calls may differ in `over` and `at`, but a metric has one direction in a grid."""
    for old in declared:
        if old.direction == new.direction or not _overlap(old.metric, new.metric):
            continue
        general, specific = sorted([old, new], key=lambda objective: len(objective.metric))
        is_usual = general.direction == _certain_direction(general.metric)
        if is_usual and general.metric != specific.metric:
            continue  # A lower `loss` may be better, and yet a higher `attack.loss`.
        raise UsageError(
            f"One declaration says to {old.direction}imize {old.metric}, and another to "
            f"{new.direction}imize {new.metric}. A metric has one direction: change one of them."
        )


def overruled(declared: Sequence[Objective], directions: Mapping[str, str]) -> list[Objective]:
    """With the directions that a reader asks for, as by `--maximize`."""
    objectives = list(declared)
    for word, direction in directions.items():
        objectives = [
            replace(old, direction=direction) if matching(word, [old.metric]) else old
            for old in objectives
        ]
        objectives.append(Objective(word, direction))
    return objectives


def objective_for(name: str, declared: Sequence[Objective]) -> Objective | None:
    """How the metric with this whole name is ranked. None if nothing tells its direction.

    It has the `over` and `at` of the grid's `playoff`, or else of its `best`, or else of its race
    or search. Where several such calls disagree, it has the default.
    """
    direction = direction_of(name, declared)
    if not direction:
        return None
    calls = [other for other in declared if other.call and other.fits(name)]
    playoffs = [other for other in calls if other.call == "playoff"]
    deciding = playoffs or [other for other in calls if other.call == "best"] or calls
    beaten = tuple(sig for playoff in playoffs for sig in playoff.beaten)
    objective = Objective(name, direction, beaten=beaten)
    for part in ("over", "at", "call"):
        values: set[Any] = {getattr(other, part) for other in deciding}
        if len(values) == 1:
            objective = replace(objective, **{part: values.pop()})
    return replace(objective, needs_hook=any(other.needs_hook for other in deciding))


def needed_objective(name: str, declared: Sequence[Objective]) -> Objective:
    objective = objective_for(name, declared)
    if not objective:
        raise UsageError(
            f"Which {name} is best? Say so with --maximize {name} or --minimize {name}."
        )
    return objective


def direction_of(name: str, declared: Sequence[Objective]) -> str | None:
    """That of the metric with this whole name. None if nothing tells."""
    fitting = [objective for objective in declared if objective.fits(name)]
    exact = [objective for objective in fitting if objective.metric == name]
    if fitting:
        return (exact or fitting)[-1].direction
    summarized, _, summary = name.rpartition(".")
    if summarized and summary in _SUMMARIES:
        return direction_of(summarized, declared)
    return _certain_direction(name)


def _certain_direction(name: str) -> str | None:
    match = _NAME.fullmatch(name.lower())
    return _CERTAIN.get(match[1]) if match else None


def _overlap(word: str, other: str) -> bool:
    return bool(matching(word, [other]) or matching(other, [word]))
