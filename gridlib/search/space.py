"""What a search chooses from: axes, and the Trial through which a space's function names them."""

import itertools
import json
import math
import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..errors import UsageError
from ..experiment.values import unwrap

MOST_VALUES = 1_000_000
DRAWS_FOR_EACH = 25
"""A space is used up once so many draws for each known point have found no other."""


class Misfit(Exception):
    """A point lies outside the space."""


@dataclass(frozen=True)
class Range:
    """Numbers from `low` to `high`, both included."""

    low: float
    high: float
    step: float | None = None
    log: bool = False
    is_whole: bool = False

    def __post_init__(self) -> None:
        numbers = (self.low, self.high, self.step or 1)
        if self.is_whole and not all(type(unwrap(number)) is int for number in numbers):
            raise UsageError(f"A range of whole numbers is given by such, not by {numbers}.")
        if self.log and min(numbers[:2]) <= 0:
            raise UsageError(
                f"A logarithmic range is given by values above 0, not by {numbers[:2]}."
            )
        if self.step is not None and not (self.step > 0 and self.low <= self.high):
            raise UsageError(f"Steps of {self.step} do not lead from {self.low} to {self.high}.")
        if self.log and self.step not in (None, 1):
            raise UsageError("A logarithmic range has no steps of one size. Leave out `step`.")

    def __call__(self, source: random.Random) -> float:
        share = source.random()
        if self.log:
            margin = 0.5 if self.is_whole else 0
            low, high = math.log10(self.low - margin), math.log10(self.high + margin)
            value = tidy(10 ** tidy(low + (high - low) * share))
            return self.rounded(value) if self.is_whole else value
        if self.step:
            return self.rounded(self.low + self.step * int(share * (self._steps() + 1)))
        return tidy(self.low + (self.high - self.low) * share)

    def rounded(self, value: float) -> float:
        """The nearest value that a person can type, and that is still one of some thousand."""
        low, high = sorted([self.low, self.high])
        if self.step:
            steps = min(max(0, round((value - low) / self.step)), self._steps())
            return int(low + steps * self.step) if self.is_whole else tidy(low + steps * self.step)
        digits = 3 - math.floor(math.log10(high - low or 1))
        digits = max(digits, 2 - math.floor(math.log10(value))) if self.log else digits
        return float(min(max(low, round(value, digits)), high)) + 0.0  # Never -0.0.

    def fitted(self, value: Any) -> float:
        low, high = sorted([self.low, self.high])
        if type(value) not in (int, float) or not low <= value <= high:
            raise Misfit
        if self.step and not math.isclose(self.rounded(value), value, abs_tol=1e-12):
            raise Misfit
        return self.rounded(value) if self.step else float(value)

    def _steps(self) -> int:
        return math.floor(round((self.high - self.low) / (self.step or 1), 9))


Axis = Range | list[Any] | Callable[[random.Random], Any]
"""A sampler cannot steer the last kind, so it is drawn at random."""


class Trial:
    """It has the `suggest_` methods of Optuna's. `pick` gives each value."""

    def __init__(self, pick: Callable[[str, Axis], Any]) -> None:
        self._pick = pick
        self.params: dict[str, Any] = {}
        self.axes: dict[str, Axis] = {}

    def suggest_float(
        self, name: str, low: float, high: float, *, step: float | None = None, log: bool = False
    ) -> Any:
        return self.suggest(name, Range(low, high, step, log))

    def suggest_int(self, name: str, low: int, high: int, step: int = 1, log: bool = False) -> Any:
        return self.suggest(name, Range(low, high, step, log, is_whole=True))

    def suggest_categorical(self, name: str, choices: Sequence[Any]) -> Any:
        return self.suggest(name, as_axis(name, choices))

    def suggest(self, name: str, axis: Axis) -> Any:
        if name not in self.params:
            self.axes[name], self.params[name] = axis, self._pick(name, axis)
        return self.params[name]


Space = Callable[[Trial], Mapping[str, Any] | None]


class Point(NamedTuple):
    values: Mapping[str, Any]
    """The XP's parameters."""
    params: dict[str, Any]
    """What was picked, from which the space has made those."""
    axes: dict[str, Axis]

    @property
    def key(self) -> str:
        return json.dumps(as_stored(dict(self.values)), sort_keys=True)


def as_space(space: Any) -> Space:
    if callable(space):
        return space  # type: ignore[no-any-return]
    if not (isinstance(space, Mapping) and space):
        raise UsageError(f'A space is a dict of axes, as {{"lr": [0.1, 0.01]}} is, not {space!r}.')
    axes = {name: as_axis(name, axis) for name, axis in space.items()}
    return lambda trial: {name: trial.suggest(name, axis) for name, axis in axes.items()}


def as_axis(name: str, axis: Any) -> Axis:
    return axis if callable(axis) else values_of(name, axis)


def values_of(name: str, values: Any) -> list[Any]:
    is_unfit = isinstance(values, str | bytes | Mapping | set | frozenset)
    if is_unfit or not isinstance(values, Iterable):
        raise UsageError(f"The axis {name!r} must be a list of values, not {values!r}.")
    if not (listed := list(itertools.islice(values, MOST_VALUES + 1))):
        raise UsageError(f"The axis {name!r} has no value, so the sweep would have no run.")
    return listed


def point_of(space: Space, pick: Callable[[str, Axis], Any]) -> Point | None:
    """None if it lies outside the space. A function says so with Optuna's TrialPruned."""
    try:
        values = space(trial := Trial(pick))
    except Exception as error:
        if isinstance(error, Misfit) or type(error).__name__ == "TrialPruned":
            return None
        raise
    if not isinstance(values, Mapping | None):
        raise UsageError(f"A space's function returns a dict of parameters, not {values!r}.")
    return Point(trial.params if values is None else values, trial.params, trial.axes)


def draw(axis: Axis, source: random.Random) -> Any:
    # Of random's methods, only random() is sure to stay the same across versions of Python.
    return axis(source) if callable(axis) else axis[int(source.random() * len(axis))]


def drawn_point(space: Space, source: random.Random) -> Point | None:
    def pick(_: str, axis: Axis) -> Any:
        value = draw(axis, source)
        return axis.rounded(value) if isinstance(axis, Range) else value

    return point_of(space, pick)


def drawn_points(space: Space, source: random.Random, seen: set[str]) -> Iterator[Point]:
    """Those whose key is not in `seen`, which they are added to, until the space is used up."""
    misses = 0
    while misses < DRAWS_FOR_EACH * (len(seen) + 10):
        if not (point := drawn_point(space, source)) or point.key in seen:
            misses += 1
        else:
            seen.add(point.key)
            misses = 0
            yield point


def example_of(space: Space) -> Point:
    if not (point := next(drawn_points(space, random.Random(0), set()), None)):
        raise UsageError("The space's function has pruned every point that was tried.")
    return point


def point_at(space: Space, params: Mapping[str, Any]) -> Point | None:
    """The point with these stored values, if the space has it."""

    def pick(name: str, axis: Axis) -> Any:
        if name not in params:
            raise Misfit
        if isinstance(axis, Range):
            return axis.fitted(params[name])
        if callable(axis):
            return params[name]
        equal = [value for value in axis if as_stored(value) == params[name]]
        if not equal:
            raise Misfit
        return max(equal, key=lambda value: type(value) is type(params[name]))  # 1 == True.

    return point_of(space, pick)


def as_stored(value: Any) -> Any:
    """As JSON gives it back. What JSON cannot hold, such as an XP, is known by its text."""
    return json.loads(json.dumps(value, default=lambda own: _or_text(unwrap(own), own)))


def _or_text(unwrapped: Any, value: Any) -> Any:
    return str(value) if unwrapped is value else unwrapped


def tidy(value: float) -> float:
    """Rounding errors would spoil names, and could move signatures between machines."""
    return float(f"{value:.12g}")
