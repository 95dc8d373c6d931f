"""Building lists of points. A point is a dict of parameters, as a launcher takes it."""

import builtins
import itertools
import math
import random
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ..errors import UsageError
from ..experiment.tags import REPETITION
from ..search.space import Range, as_axis, draw, tidy, values_of
from .declaration import MAX_XPS

Point = dict[str, Any]
Axes = Mapping[str, Iterable[Any]]
Draw = Callable[[random.Random], Any]


def product(*sweeps: Axes | Iterable[Point], **axes: Iterable[Any]) -> list[Point]:
    """Every combination, the last fastest. A sweep is a dict of axes, or a list of points."""
    factors = _factors(*sweeps, axes)
    check_size(math.prod(map(len, factors)))
    return [_merged(points) for points in itertools.product(*factors)]


def zip(*sweeps: Axes | Iterable[Point], **axes: Iterable[Any]) -> list[Point]:
    """The first values together, then the second, and so on."""
    factors = _factors(*sweeps, axes)
    if len(set(map(len, factors))) > 1:
        lengths = ", ".join(f"{'/'.join(points[0])} has {len(points)}" for points in factors)
        raise UsageError(f"Values that go together must be equally many, but {lengths}.")
    return [_merged(points) for points in builtins.zip(*factors, strict=True)]


def one_hot(*names: str) -> list[Point]:
    """Each switch on, alone."""
    return [{name: name == hot for name in names} for hot in names]


def ablation(*sweeps: Axes | Iterable[Point], **axes: Iterable[Any]) -> list[Point]:
    """No change, then one change at a time."""
    return [{}, *itertools.chain(*_factors(*sweeps, axes))]


def repetitions(count: int) -> list[Point]:
    """The same XP `count` times. The first is the XP that it would be without repetitions."""
    return [{REPETITION: index} for index in _indices(count)]


def linear(start: float, stop: float, num: int) -> list[float]:
    """`num` evenly spaced values, both ends included."""
    values = spaced(start, stop, num)
    return [tidy(value, start=min(start, stop, 0)) for value in values]


def log(start: float, stop: float, num: int) -> list[float]:
    """`num` values from `start` to `stop`, each the same multiple of the one before."""
    ends = Range(start, stop, log=True)
    exponents = spaced(math.log10(ends.low), math.log10(ends.high), num)
    return [tidy(10**exponent) for exponent in exponents]


def sample(count: int, axes: Mapping[str, Any], seed: int = 0) -> list[Point]:
    """Random points. An axis is a list to choose from, or a function of a `random.Random`.

    A larger `count`, or a further axis, leaves the earlier values as they were.
    """
    checked = {key: as_axis(key, axis) for key, axis in axes.items()}
    return [
        {key: draw(axis, random.Random(f"{seed} {index} {key}")) for key, axis in checked.items()}
        for index in _indices(count)
    ]


def uniform(low: float, high: float, step: float | None = None) -> Draw:
    """An axis for `sample` or a search: any value between the two, or any `step` from `low`."""
    return Range(low, high, step)


def log_uniform(low: float, high: float) -> Draw:
    """An axis on which any order of magnitude between the two is equally likely."""
    return Range(low, high, log=True)


def integers(low: int, high: int, step: int = 1, log: bool = False) -> Draw:
    """An axis of whole numbers, both ends included. With `log`, as in `log_uniform`."""
    return Range(low, high, step, log, is_whole=True)


def shuffle(points: Iterable[Point], seed: int = 0) -> list[Point]:
    """In another order, so that the first results are spread over the whole sweep."""
    source = random.Random(seed)
    return sorted(points, key=lambda _: source.random())


def spaced(start: float, stop: float, num: int) -> list[float]:
    return [start + i * ((stop - start) / max(1, num - 1)) for i in _indices(num)]


def check_size(size: int) -> None:
    if size > MAX_XPS:
        shown = f"{size:,}" if size < 10**18 else "over 10^18"
        raise UsageError(f"That makes {shown} runs, and a sweep may have {MAX_XPS:,} at most.")


def _indices(count: int) -> range:
    if type(count) is not int or count < 1:
        raise UsageError(f"A count must be a whole number above 0, not {count!r}.")
    check_size(count)
    return range(count)


def _factors(*sweeps: Axes | Iterable[Point]) -> list[list[Point]]:
    factors = []
    for sweep in sweeps:
        if isinstance(sweep, Mapping):
            factors += [[{key: v} for v in values_of(key, values)] for key, values in sweep.items()]
            continue
        points = values_of("a sweep", sweep)
        factors.append(points)
        if not all(isinstance(point, Mapping) for point in points):
            raise UsageError(f"Give values with their name, as in lr={points[:3]}.")
    return factors


def _merged(points: Iterable[Point]) -> Point:
    return {key: value for point in points for key, value in point.items()}
