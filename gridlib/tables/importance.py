"""How much each parameter matters for a metric."""

import bisect
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import NormalDist, fmean
from typing import Any, NamedTuple

from ..experiment.state import FAILURES, State
from ..ranking.objective import Objective
from ..ranking.statistics import CHANCE, mean, number_in
from .columns import Column, parameter_text
from .row import Row

MAX_BINS = 8
ENOUGH = 10
"""Among fewer runs, noise looks like an effect. Among fewer configs, a test misses large ones."""
_TOO_FEW = "too few runs to say"

Bins = Sequence[str]
"""The name of each config's bin, for one parameter."""


class Effect(NamedTuple):
    parameter: str
    share: float | None
    """How much of the variance of the configs' ranks it explains, if that can be told."""
    verdict: str
    """In words: where it is best, or why nothing is sure."""
    is_clear: bool = False


def effects(configs: Sequence[Row], keys: Sequence[str], metric: Column, way: str) -> list[Effect]:
    """The largest first. Seeds say nothing new about a config, so `configs` are their groups.

    Ranks stand in for values, so one run that diverged cannot outweigh all others.
    """
    means = {row: _mean_of(row, metric) for row in configs}
    objective = Objective(metric.name, way)
    scores = {row: objective.score(value) for row, value in means.items() if value is not None}
    order = sorted(scores.values())
    if len(set(order)) < 2:
        return []
    ranks = [bisect.bisect_left(order, s) + bisect.bisect(order, s) for s in scores.values()]
    values = {key: [row.parameters.get(key) for row in scores] for key in keys}
    exact = {key: list(map(parameter_text, column)) for key, column in values.items()}
    is_whole = math.prod(len(set(column)) for column in exact.values()) == len(ranks)
    is_small = sum(len(row.runs) for row in scores) < ENOUGH
    if (
        is_whole
        and not is_small
        and all(len(set(column)) <= 2 * MAX_BINS for column in exact.values())
    ):
        found = _of_a_whole_grid(exact, ranks)
    else:
        found = _of_a_sample({key: _bins(column) for key, column in values.items()}, ranks)
    return sorted(found, key=lambda effect: (not effect.is_clear, -(effect.share or 0)))


def _of_a_whole_grid(bins: Mapping[str, Bins], ranks: Sequence[float]) -> Iterator[Effect]:
    """Every combination has run, so no parameter owes its share to the others' luck."""
    for key, names in bins.items():
        rest, best = _without(names, ranks)
        share = 1 - _squares(rest) / _squares(ranks)
        if len(set(names)) == 1:
            yield Effect(key, None, _TOO_FEW)
        elif share < 0.01:
            yield Effect(key, share, "no clear effect")
        else:
            yield Effect(key, share, f"best at {best}", is_clear=True)


def _of_a_sample(bins: dict[str, Bins], ranks: Sequence[float]) -> Iterator[Effect]:
    """The clearest effect is taken out of the ranks first, so that it hides no smaller one."""
    whole = _squares(ranks)
    freedom = len(ranks) - 1
    while bins:
        tests = {key: _test(names, ranks, freedom) for key, names in bins.items()}
        key = min(tests, key=tests.__getitem__)
        if tests[key][0] * len(bins) > CHANCE:
            yield from (_unclear(name, bins[name], tests[name][1] / whole) for name in bins)
            return
        taken = bins.pop(key)
        freedom -= len(set(taken)) - 1
        ranks, best = _without(taken, ranks)
        yield Effect(key, tests[key][1] / whole, f"best at {best}", is_clear=True)
        for name in [name for name in bins if _follows(bins[name], taken)]:
            del bins[name]
            yield Effect(name, tests[name][1] / whole, f"goes together with {key}", is_clear=True)


def _unclear(key: str, bins: Bins, share: float) -> Effect:
    """It takes two values, and one that repeats, to tell an effect from noise."""
    if len(bins) < ENOUGH or len(set(bins)) in (1, len(bins)):
        return Effect(key, None, _TOO_FEW)
    return Effect(key, share, "no clear effect" if share < 0.01 else "may be chance")


def _follows(bins: Bins, taken: Bins) -> bool:
    """Whether it varies, and only along with the other. Either may then be the cause."""
    return len(set(bins)) > 1 and len(set(zip(bins, taken, strict=True))) == len(set(taken))


def _test(bins: Bins, ranks: Sequence[float], freedom: int) -> tuple[float, float]:
    """An F test's p-value, and the sum of squares that the bins explain beyond chance."""
    between = len(set(bins)) - 1
    within = freedom - len(set(bins)) + 1
    if min(between, within) < 1:
        return 1, 0
    rest = _squares(_without(bins, ranks)[0])
    noise = rest / within + 1e-9
    explained = max(0, _squares(ranks) - rest)
    # Paulson's approximation turns the F ratio into a normal variable.
    root = (explained / between / noise) ** (1 / 3)
    a = 2 / 9 / between
    b = 2 / 9 / within
    z = ((1 - b) * root - (1 - a)) / math.sqrt(a + b * root**2)
    return NormalDist().cdf(-z), max(0, explained - between * noise)


def _without(bins: Bins, ranks: Sequence[float]) -> tuple[list[float], str]:
    """The ranks less their bins' means, and the best bin."""
    groups = defaultdict(list)
    for name, rank in zip(bins, ranks, strict=True):
        groups[name].append(rank)
    means = {name: fmean(group) for name, group in groups.items()}
    rest = [rank - means[name] for name, rank in zip(bins, ranks, strict=True)]
    return rest, min(means, key=means.__getitem__)


def _mean_of(config: Row, metric: Column) -> float | None:
    """A stopped XP counts with its last value. Without a seed that failed, a mean would flatter.

    A winner counts on the seeds that its rivals had, and not on its fresh ones.
    """
    runs = config.earlier_runs or config.runs
    if any(run.state in FAILURES for run in runs):
        return None
    ended = (run for run in runs if run.state in (State.COMPLETED, State.STOPPED))
    values = (number_in(metric.value(run)) for run in ended)
    numbers = [number for number in values if number is not None]
    return mean(numbers) if numbers else None


def _squares(ranks: Sequence[float]) -> float:
    middle = fmean(ranks)
    return sum((rank - middle) ** 2 for rank in ranks)


def _bins(values: Sequence[Any]) -> list[str]:
    """A name for each value's bin. Numbers that seldom repeat are split into equal shares."""
    numbers = sorted(v for v in values if type(v) in (int, float) and v == v)
    ranges = defaultdict(list)
    if len(set(numbers)) > min(MAX_BINS, len(numbers) / 2):
        parts = max(2, min(MAX_BINS, round(math.sqrt(len(numbers)))))
        for number in numbers:
            ranges[bisect.bisect_left(numbers, number) * parts // len(numbers)].append(number)
    names: dict[str, str] = {}
    for part in ranges.values():
        name = " to ".join(dict.fromkeys(map(parameter_text, (part[0], part[-1]))))
        names |= dict.fromkeys(map(repr, part), name)
    return [names.get(repr(value)) or parameter_text(value) for value in values]
