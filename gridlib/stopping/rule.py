"""A race's rule: where its rungs are, and what share goes on at each."""

import math
from typing import Any, NamedTuple

from ..errors import UsageError

FEWEST = 4
"""In a race that pauses, so many go on at least."""
LAST_RUNG = 0.7
"""Past this share of the steps, stopping a run saves too little to be worth its result."""
MOST_RUNGS = 40


class Rule(NamedTuple):
    metric: str
    sign: int
    """1 if less is better, and -1 if more is."""
    steps: float | None
    """A full run's length, if it is known."""
    x: str | None
    rungs: list[float]
    shares: list[float]
    pause: bool = False
    hyperband: str = ""
    """`strict` or `lenient`, for the rule of Weights & Biases.

    There the bar is set by the values at the rung, and not by the best so far. To go on, an XP
    must meet it with its own value there if the rule is strict, and else with its best so far.
    """

    def as_stored(self) -> dict[str, Any]:
        """A stored race is found by this, so a field that it does not use is left out."""
        return {key: value for key, value in self._asdict().items() if value != ""}

    def places(self, level: int, field: int) -> int:
        """How many of `field` go on from a rung."""
        if self.hyperband:
            return int(field * self.shares[level]) + 1
        if self.pause:
            return min(field, max(FEWEST, math.ceil(round(field * self.shares[level], 6))))
        return max(1, math.floor(round(field * self.shares[level], 6)))

    def fields(self, size: int) -> list[int]:
        """How many reach each rung, in a race of `size` that pauses."""
        fields = []
        for level in range(len(self.rungs)):
            fields.append(size)
            size = self.places(level, size)
        return fields


def usual_rule(
    metric: str,
    sign: int,
    steps: float,
    x: str | None = None,
    pause: bool = False,
    first: float | None = None,
    keep: float | None = None,
    growth: float = 2,
) -> Rule:
    """From the arguments of `launcher.race`. docs/benchmarks.md has the defaults' figures."""
    check_between("steps", steps, 0 if x else 1, math.inf, "a full run's length, such as 50")
    if first is None:
        first = steps * (0.02 if pause else 0.06)
        first = max(1, round(first)) if steps > 1 or not x else first
    check_between("first", first, 0 if x else 0.999, steps, f"a step before step {steps}")
    check_between("growth", growth, 1, math.inf, "a factor above 1")
    later = (first * growth**level for level in range(1, MOST_RUNGS))
    rungs = [first, *(rung for rung in later if rung < LAST_RUNG * steps)]
    if keep is not None:
        check_between("keep", keep, 0, 1, "a share between 0 and 1, such as 0.5")
    # Those that come early to a rung have few to beat, so later rungs make up for it.
    shares = [keep or (0.5 if pause or level < 2 else 0.4) for level in range(len(rungs))]
    return Rule(metric, sign, steps, x, rungs, shares, bool(pause))


def check_between(name: str, value: Any, low: float, high: float, wanted: str) -> None:
    if type(value) not in (int, float) or not low < value < high:
        raise UsageError(f"`{name}` must be {wanted}, not {value!r}.")
