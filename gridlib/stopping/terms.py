"""A race's terms: what is measured, where its rungs are, and which rule judges there."""

import math
from typing import Any, NamedTuple

from ..errors import UsageError
from ..ranking.objective import MAX, MIN, Objective
from .built_in import Halving, Hyperband, PausingHalving
from .rule import StoppingRule

LAST_RUNG = 0.7
"""Past this share of the steps, stopping a run saves too little to be worth its result."""
MOST_RUNGS = 40


class RaceTerms(NamedTuple):
    """As records and pickled sweep files hold them, so fields are only added, at the end."""

    metric: str
    sign: int
    steps: float | None
    """A full run's length, if it is known."""
    x: str | None
    rungs: list[float]
    shares: list[float]
    pause: bool = False
    hyperband: str = ""
    """`strict` or `lenient`, for the rule of Weights & Biases."""
    aligns: bool = False
    """Whether a score is taken at the rung's own step, and never from an untrained model."""
    custom: str = ""
    """For a user's rule, its name and a digest of it."""
    at: str = ""
    """With LAST a run is ranked by its latest value, and otherwise by its best so far."""

    @property
    def objective(self) -> Objective:
        return Objective(self.metric, MIN if self.sign > 0 else MAX)

    def as_stored(self) -> dict[str, Any]:
        """A stored race is found by this, so a later field that it does not use is left out."""
        later = ("hyperband", "aligns", "custom", "at")
        return {key: value for key, value in self._asdict().items() if value or key not in later}

    def built_in_rule(self) -> StoppingRule:
        if self.hyperband:
            return Hyperband(self.shares)
        if self.pause:
            return PausingHalving(self.shares, may_skip_rungs=bool(self.x and self.aligns))
        return Halving(self.shares)


def usual_terms(
    objective: Objective,
    steps: float,
    x: str | None = None,
    pause: bool = False,
    first: float | None = None,
    keep: float | None = None,
    growth: float = 2,
) -> RaceTerms:
    """From the arguments of `launcher.race`. docs/benchmarks.md has the defaults' figures."""
    check_between("steps", steps, 0 if x else 1, math.inf, "a full run's length, such as 50")
    if first is None:
        first = steps * (0.02 if pause else 0.06)
        if steps > 1:
            first = max(1, round(first))
    too_early = 0 if x else 0.999  # Entries count from 1, and the bounds are excluded.
    meaning = f"a step before step {steps}" + ("" if x else ", and at least 1")
    check_between("first", first, too_early, steps, meaning)
    check_between("growth", growth, 1, math.inf, "a factor above 1")
    later = (first * growth**level for level in range(1, MOST_RUNGS))
    rungs = [first, *(rung for rung in later if rung < LAST_RUNG * steps)]
    if keep is not None:
        check_between("keep", keep, 0, 1, "a share between 0 and 1, such as 0.5")
    # Those that come early to a rung have few to beat, so later rungs make up for it.
    shares = [keep or (0.5 if pause or level < 2 else 0.4) for level in range(len(rungs))]
    terms = RaceTerms(objective.metric, objective.sign, steps, x, rungs, shares, bool(pause))
    return terms._replace(aligns=True, at=objective.at)


def check_between(name: str, value: Any, low: float, high: float, wanted: str) -> None:
    if type(value) not in (int, float) or not low < value < high:
        raise UsageError(f"`{name}` must be {wanted}, not {value!r}.")
