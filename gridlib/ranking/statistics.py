"""Means with their uncertainty."""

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


def estimate(values: Sequence[float], spread: str | None = None) -> Estimate:
    """A NaN among the values makes the mean NaN: a run that diverged is not left out quietly."""
    n = len(values)
    mean = sum(map(float, values)) / n
    if n == 1:
        return Estimate(mean, None, n)
    if math.isfinite(mean) and len(set(values)) == 1:  # Rounding must not make up a margin.
        return Estimate(float(values[0]), 0, n)
    variance = sum((value - mean) * (value - mean) for value in values) / (n - 1)
    factor = {"std": math.sqrt(n), "sem": 1}.get(spread or "") or _critical_t(n - 1)
    return Estimate(mean, factor * math.sqrt(variance / n), n)


def number_in(value: Any) -> float | None:
    """What a cell holds, if that is a number or a mean."""
    if type(value) is float:
        return value
    value = value.mean if isinstance(value, Estimate) else unwrap(value)
    if type(value) is int and abs(value) > sys.float_info.max:
        return math.inf if value > 0 else -math.inf
    return value if type(value) in (int, float) else None


@functools.cache
def _critical_t(freedom: int) -> float:
    low, high = 1.9, 13.0
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if _within(middle, freedom) < 0.95 else (low, middle)
    return low


def _within(t: float, freedom: int) -> float:
    """P(|T| < t), which for whole degrees of freedom is a finite sum."""
    angle, odd = math.atan(t / math.sqrt(freedom)), freedom % 2
    term, total = math.cos(angle) if odd else 1.0, 0.0
    for k in range(odd, freedom - 1, 2):
        total += term
        term *= math.cos(angle) ** 2 * (k + 1) / (k + 2)
    return (angle + math.sin(angle) * total) * 2 / math.pi if odd else math.sin(angle) * total
