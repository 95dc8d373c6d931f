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


class Estimate(NamedTuple):
    mean: float
    margin: float | None
    """One of the SPREADS. None for one value."""
    n: int


def mean(values: Sequence[float]) -> float:
    """A NaN among the values makes it NaN: a run that diverged is not left out quietly."""
    if len(values) == 1 or len(set(values)) == 1:
        return values[0]  # Rounding must not change it.
    return sum(map(float, values)) / len(values)


def estimate(values: Sequence[float], spread: str | None = None) -> Estimate:
    n = len(values)
    average = float(mean(values))
    if n == 1:
        return Estimate(average, None, n)
    # A product becomes infinite where a power would raise.
    variance = sum((value - average) * (value - average) for value in values) / (n - 1)
    if spread == "std":
        return Estimate(average, math.sqrt(variance), n)
    factor = 1 if spread == "sem" else _critical_t(n - 1)
    return Estimate(average, factor * math.sqrt(variance / n), n)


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


@functools.cache
def _critical_t(freedom: int) -> float:
    """The t that |T| stays below 95% of the time. It is under 13, and is found to 15 decimals."""
    unit = 10**15
    return bisect.bisect(range(13 * unit), 0.95, key=lambda t: _within(t / unit, freedom)) / unit


def _within(t: float, freedom: int) -> float:
    """P(|T| < t), which for whole degrees of freedom is a finite sum."""
    angle = math.atan(t / math.sqrt(freedom))
    odd = freedom % 2
    term = math.cos(angle) ** odd
    total = 0.0
    for k in range(odd, freedom - 1, 2):
        total += term
        term *= math.cos(angle) ** 2 * (k + 1) / (k + 2)
    if odd:
        return (angle + math.sin(angle) * total) * 2 / math.pi
    return math.sin(angle) * total
