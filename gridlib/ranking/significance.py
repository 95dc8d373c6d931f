"""Which configs their seeds can tell apart: t tests, with Holm's correction."""

import bisect
import functools
import itertools
import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import NamedTuple

from .objective import Objective
from .rank import rank
from .statistics import CHANCE, critical_t, mean, p_of

MOST_SEEDS = 1000
MOST_FOR_HOLM = 128
"""Among more configs, testing every pair would stall a table. See `Rivals.p`."""
_FOUR_IN_FIVE = 0.8416
"""A normal variable stays below this 80% of the time."""


class Sample(NamedTuple):
    """What one config has scored: a value for each seed."""

    values: tuple[float, ...]
    seeds: tuple[str, ...] | None
    """In order. None for repetitions, whose numbers pair nothing."""


class Difference(NamedTuple):
    """One config's mean less another's."""

    mean: float
    error: float
    freedom: float

    @property
    def t(self) -> float:
        if not self.error:
            return math.inf if self.mean else 0.0
        return abs(self.mean) / self.error

    @property
    def p(self) -> float:
        """Before any correction."""
        return p_of(self.t, self.freedom)

    @property
    def margin(self) -> float:
        return critical_t(self.freedom) * self.error


class _Spread(NamedTuple):
    mean: float
    residuals: list[float]
    """Scaled so that their length is the standard error of the mean."""


class Rivals:
    """The configs of one column, named by their positions.

    None stands for a config that lacks some of its seeds. It is not tested, and nor is one that
    has a single seed, or a mean that is not finite.
    """

    def __init__(self, samples: Sequence[Sample | None], objective: Objective) -> None:
        self._samples = {
            position: sample
            for position, sample in enumerate(samples)
            if sample and len(sample.values) > 1 and math.isfinite(sum(map(abs, sample.values)))
        }
        self._spreads = {key: _spread(sample.values) for key, sample in self._samples.items()}
        tested = list(self._samples)
        ranking = rank([sample.values for sample in self._samples.values()], objective)
        self.order = [tested[place] for place in ranking.order]
        """Those that are tested, the best first."""
        self._pairs = math.comb(len(tested), 2)

    @functools.cached_property
    def leaders(self) -> list[int]:
        """The best, and each that cannot be told from it."""
        return [other for other in self.order if not self._are_apart(self.order[0], other)]

    @property
    def bold(self) -> list[int]:
        return self.leaders if len(self.leaders) < len(self.order) else []

    def difference(self, one: int, other: int) -> Difference:
        """Paired if both have the very same seeds, so that it is always that of their means."""
        first = self._spreads[one]
        second = self._spreads[other]
        gap = first.mean - second.mean
        if math.isclose(first.mean, second.mean, rel_tol=1e-14):
            gap = 0.0
        errors = math.hypot(*first.residuals), math.hypot(*second.residuals)
        sizes = len(first.residuals), len(second.residuals)
        seeds = self._samples[one].seeds
        is_paired = bool(seeds) and seeds == self._samples[other].seeds and any(errors)
        error = math.dist(first.residuals, second.residuals) if is_paired else math.hypot(*errors)
        if error < 1e-5 * abs(gap):  # No noise but for the floats' own, which may be chance.
            step = min(self._step, abs(gap))
            error = max(error, step * math.sqrt(sum(1 / 12 / size for size in sizes)))
        freedom = sizes[0] - 1 if is_paired else _welchs_freedom(errors, sizes)
        return Difference(gap, error, freedom)

    def p(self, one: int, other: int) -> float:
        """Corrected for all pairs of the column.

        Among very many configs it is Holm's first step alone, which needs no other pair. That is
        never smaller, so it finds no difference that Holm would not.
        """
        if len(self.order) > MOST_FOR_HOLM:
            return min(1.0, self.difference(one, other).p * self._pairs)
        return self._holm[min(one, other), max(one, other)]

    def seeds_to_tell(self, one: int, other: int) -> int | None:
        """How many of each would show their present difference four times in five.

        None if that is over MOST_SEEDS.
        """
        difference = self.difference(one, other)
        now = min(len(self._samples[key].values) for key in (one, other))

        def would_tell(n: int) -> bool:
            t = max(0, difference.t * math.sqrt(n / now) - _FOUR_IN_FIVE)
            return p_of(t, difference.freedom * (n - 1) / (now - 1)) * self._pairs <= CHANCE

        needed = bisect.bisect(range(MOST_SEEDS + 1), False, lo=now + 1, key=would_tell)
        return needed if needed <= MOST_SEEDS else None

    def _are_apart(self, one: int, other: int) -> bool:
        """The other pairs are tested only if the answer depends on them."""
        alone = self.difference(one, other).p
        if alone > CHANCE:
            return False
        return alone * self._pairs <= CHANCE or self.p(one, other) <= CHANCE

    @functools.cached_property
    def _holm(self) -> dict[tuple[int, int], float]:
        alone = {
            pair: self.difference(*pair).p for pair in itertools.combinations(self._samples, 2)
        }
        corrected = {}
        highest = 0.0
        for done, pair in enumerate(sorted(alone, key=alone.__getitem__)):
            highest = max(highest, alone[pair] * (self._pairs - done))
            corrected[pair] = min(1.0, highest)
        return corrected

    @functools.cached_property
    def _step(self) -> float:
        """An accuracy on 20 examples moves in steps of 0.05, which hide any smaller noise."""
        return _common_step({value for sample in self._samples.values() for value in sample.values})


def _spread(values: Sequence[float]) -> _Spread:
    average = mean(values)
    scale = math.sqrt(len(values) * (len(values) - 1))
    return _Spread(average, [(value - average) / scale for value in values])


def _welchs_freedom(errors: tuple[float, float], sizes: tuple[int, int]) -> float:
    if not any(errors):
        return sum(sizes) - 2
    share = (errors[0] / math.hypot(*errors)) ** 2
    return 1 / (share**2 / (sizes[0] - 1) + (1 - share) ** 2 / (sizes[1] - 1))


def _common_step(values: Iterable[float]) -> float:
    """The largest fraction that they are all multiples of. For most metrics it is next to 0."""
    fractions = [Fraction(value).limit_denominator(1000) for value in values]
    numerator = math.gcd(*(fraction.numerator for fraction in fractions))
    return numerator / math.lcm(*(fraction.denominator for fraction in fractions))
