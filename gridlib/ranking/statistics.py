"""Means with their uncertainty."""

import bisect
import functools
import math
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..experiment.values import unwrap

SPREADS = {"ci95": "95% interval", "std": "standard deviation", "sem": "standard error"}
"""The first is half the width of the mean's confidence interval, by Student's t."""
CHANCE = 0.05
"""How often an interval may miss, or a test may find a difference where there is none."""


class Estimate(NamedTuple):
    mean: float
    margin: float | None
    """One of the SPREADS. None for one value."""
    n: int


def mean(values: Sequence[float]) -> float:
    """A NaN among the values makes it NaN: a run that diverged is not left out quietly."""
    if len(values) == 1 or len(set(values)) == 1:
        return values[0]  # Rounding must not change it.
    try:
        return math.fsum(values) / len(values)  # `sum` depends on their order, and on the Python.
    except (OverflowError, ValueError):  # It is not finite.
        return sum(map(float, values)) / len(values)


def estimate(values: Sequence[float], spread: str | None = None) -> Estimate:
    n = len(values)
    average = float(mean(values))
    if n == 1:
        return Estimate(average, None, n)
    if not math.isfinite(average):
        return Estimate(average, math.nan, n)
    deviation = math.dist(values, [average] * n) / math.sqrt(n - 1)  # Squares could overflow.
    if spread == "std":
        return Estimate(average, deviation, n)
    factor = 1 if spread == "sem" else critical_t(n - 1)
    return Estimate(average, factor * deviation / math.sqrt(n), n)


def number_in(value: Any) -> float | None:
    """What a cell holds, if that is a number or a mean."""
    if type(value) is float:
        return value
    if isinstance(value, Estimate):
        return value.mean
    value = unwrap(value)
    if type(value) is int and abs(value) > sys.float_info.max:
        return math.inf if value > 0 else -math.inf
    return value if type(value) in (int, float) else None


@functools.lru_cache(maxsize=1024)
def critical_t(freedom: float) -> float:
    """The t that |T| stays below 95% of the time. It is under 13."""
    unit = 10**15
    return bisect.bisect(range(13 * unit), -CHANCE, key=lambda t: -p_of(t / unit, freedom)) / unit


def p_of(t: float, freedom: float) -> float:
    """P(|T| > t), by Student's distribution. Welch's degrees of freedom are not whole."""
    ratio = t * t / freedom
    if ratio > 1e300:
        return 0.0
    x = 1 / (1 + ratio)
    if ratio > 3 / (freedom + 2):
        return _incomplete_beta(freedom / 2, 0.5, x, ratio * x)
    return 1 - _incomplete_beta(0.5, freedom / 2, ratio * x, x)


def _incomplete_beta(a: float, b: float, x: float, rest: float) -> float:
    """By its continued fraction, which is quick for a small x. `rest` is 1 - x, unrounded."""
    fraction = above = 1.0
    below = 0.0
    for k in range(1, 1000):
        m = k // 2
        factor = -(a + m) * (a + b + m) if k % 2 else m * (b - m)
        term = factor * x / ((a + k - 1) * (a + k))
        below = 1 / (1 + term * below)
        above = 1 + term / above
        fraction *= above * below
        if abs(above * below - 1) < 1e-15:
            break
    beta = math.exp(math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b))
    return math.pow(x, a) * math.pow(rest, b) / (a * beta * fraction)
