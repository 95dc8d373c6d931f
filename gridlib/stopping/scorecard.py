"""From one XP's history to its score at each rung."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from ..experiment.values import flatten
from ..ranking.objective import LAST
from .terms import RaceTerms

NEAR = 1.2
"""A value that comes at most so many times later than a rung tells of the rung."""
WIDEST_GAP = 3
"""So do the two values around it, if the second comes at most so many times later."""


class Mark(NamedTuple):
    """A run's result at one rung. Less is better."""

    score: float
    """What it is ranked by."""
    bar: float
    """What the others have to beat."""
    is_known: bool = True
    """False if the run pushed nothing near the rung. It then goes on without being compared."""


LAST_PLACE = Mark(math.inf, math.inf)
UNKNOWN = Mark(math.inf, math.inf, is_known=False)


class Scorecard:
    def __init__(
        self, terms: RaceTerms, entries: Iterable[Mapping[str, Any]] = (), inherited: int = 0
    ) -> None:
        """A branch is not compared by the first entries, which it has `inherited`."""
        self.terms = terms
        self._inherited = inherited
        self.head_start: float = 0
        """The progress that came with those."""
        self.marks: list[Mark] = []
        """For each rung that it has reached."""
        self.progress: float = 0
        self.entries = self.values = 0
        """How many entries it has, and how many of them have the metric."""
        self._objective = terms.objective
        self._x: float | None = None
        self._step: float = 0
        """That of the last value that counted."""
        self._standing = math.inf
        """Its score at that step."""
        self.extend(entries)

    def extend(self, entries: Iterable[Mapping[str, Any]]) -> None:
        terms = self.terms
        for entry in map(flatten, entries):
            self.entries += 1
            if terms.x and _is_finite(entry.get(terms.x)):
                self._x = entry[terms.x]
            value: Any = entry.get(terms.metric)
            if type(value) not in (int, float) or (terms.x and self._x is None):
                continue
            if terms.hyperband and not _is_finite(value):  # W&B does not count it as an iteration.
                continue
            self.values += 1
            self.progress = self.values if self._x is None else self._x
            if not (terms.aligns and self._is_untrained(entry)):
                self._count(self._objective.score(value) if _is_finite(value) else math.inf)
            if self.entries <= self._inherited:
                self.head_start = self.progress
                self.marks = [UNKNOWN] * len(self.marks)
                self._standing = self._standing if terms.at == LAST else math.inf

    def mark_at(self, level: int, is_complete: bool) -> Mark | None:
        """A run that has completed early enters the later rungs too, except under W&B's rule."""
        if level < len(self.marks):
            return self.marks[level]
        if is_complete and self.values and not self.terms.hyperband:
            return Mark(self._standing, self._standing)
        return None

    def _is_untrained(self, entry: Mapping[str, Any]) -> bool:
        if self._x is not None:
            return self._x <= 0
        step: Any = entry.get("step", entry.get("epoch"))
        return self.values == 1 and _is_finite(step) and step <= 0

    def _count(self, score: float) -> None:
        step = self._step + 1 if self._x is None else self._x
        standing = score if self.terms.at == LAST else min(self._standing, score)
        for rung in self.terms.rungs[len(self.marks) :]:
            if rung > step:
                break
            self.marks.append(self._mark(rung, step, score, standing))
        self._step = step
        self._standing = standing

    def _mark(self, rung: float, step: float, score: float, standing: float) -> Mark:
        """From the first `score` at or after the rung, and the `standing` at its `step`."""
        if score == math.inf:
            return LAST_PLACE
        if self.terms.hyperband:
            return Mark(score if self.terms.hyperband == "strict" else standing, bar=score)
        if self.terms.aligns and self.terms.x and step > rung:
            if step <= WIDEST_GAP * self._step and self._standing < math.inf:
                # Learning curves are nearly straight on a log scale.
                share = math.log(rung / self._step) / math.log(step / self._step)
                standing = self._standing + share * (standing - self._standing)
            elif step > NEAR * rung:
                return UNKNOWN
        return Mark(standing, standing)


def _is_finite(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e308
