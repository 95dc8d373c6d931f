"""What a careful person looks for before believing in a winner."""

import math
import statistics
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from ..text import count, float_text, some
from .configs import SEED, Configured, varied_keys
from .objective import Objective

EDGE = 0.05
"""The share of a range that counts as its edge, at either end."""
FEWEST_VALUES = 3
"""Of two values, the winner's is always at an edge."""
LEAST_GAIN = 0.02
"""Of all that a run has gained, its last third must bring this share to count as improving."""
SURE = 3
"""A slope is no noise once it is so many times its standard error."""


def edge_of(value: float, low: float, high: float, is_log: bool) -> str:
    """`low` or `high`, if the value lies at that end. Nothing can be tried below 0."""
    scale = math.log if is_log else float
    share = (scale(value) - scale(low)) / (scale(high) - scale(low))
    if share >= 1 - EDGE:
        return "high"
    return "low" if share <= EDGE and low != 0 else ""


def edge_among(value: float, tried: Collection[Any]) -> str:
    """Where no range was declared. Only many random draws leave it open who is at the edge."""
    if not all(type(other) in (int, float) and math.isfinite(other) for other in tried):
        return ""
    values = sorted(set(tried))
    if len(values) < FEWEST_VALUES:
        return ""
    low = values[0]
    high = values[-1]
    if value not in (low, high) and len(values) < 1 / EDGE:
        return ""
    middle = statistics.median(values)
    is_log = low > 0 and middle < (math.sqrt(low * high) + (low + high) / 2) / 2
    return edge_of(value, low, high, is_log)


def edges_among(winner: Configured, runs: Sequence[Configured]) -> Iterator[str]:
    """In words, by the values that were tried."""
    for key in varied_keys(runs):
        if key in winner.parameters and not key.startswith("@"):
            value = winner.parameters[key]
            tried = [run.parameters.get(key) for run in runs]
            yield from worded_edge(key, value, edge_among(value, tried))


def worded_edge(key: str, value: float, edge: str) -> Iterator[str]:
    if edge and not SEED.fullmatch(key):
        yield f"{key}={float_text(value)} at the {edge} end"


def diverged_share(numbers: Sequence[float | None]) -> str:
    """In words, if it is over a third."""
    diverged = sum(number is not None and not math.isfinite(number) for number in numbers)
    return f"{diverged:,} of {count(len(numbers))}" if 3 * diverged > len(numbers) else ""


def check_lines(
    edges: Sequence[str], shares: Sequence[str], improving: Sequence[str] = ()
) -> Iterator[str]:
    """Each kind of doubt has one."""
    if edges:
        yield (
            f"Check: the winner lies at the edge of its range: {some(edges, 8, ', ')}. A better "
            "value may lie beyond."
        )
    if shares:
        yield f"Check: {some(shares, 8, ', ')} diverged. Narrow the ranges, so that more count."
    if improving:
        yield (
            f"Check: the winner was still improving at its last step, in {some(improving, 8, ', ')}"
            ". With longer runs, another config may win."
        )


def was_still_improving(curve: Sequence[float], objective: Objective) -> bool:
    scores = list(map(objective.score, curve))
    if len(scores) < 3 or not all(map(math.isfinite, scores)):
        return False
    tail = scores[-max(4, len(scores) // 3) :]
    steps = range(len(tail))
    slope, start = statistics.linear_regression(steps, tail)
    errors = [score - start - slope * step for step, score in enumerate(tail)]
    spread = statistics.pvariance(steps) * len(tail)
    slope_error = math.hypot(*errors) / math.sqrt((len(tail) - 2) * spread)
    is_sure = -slope > SURE * slope_error
    matters = -slope * (len(tail) - 1) > LEAST_GAIN * (max(scores) - min(scores))
    has_levelled_off = tail[-1] >= tail[(len(tail) - 1) // 2] or tail[-1] == tail[-2]
    return is_sure and matters and not has_levelled_off
