"""What a race needs to know of one XP's history."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from ..experiment.values import flatten
from .rule import Rule


class Curve:
    """Its scores are the metric's values, with the sign that makes less better."""

    def __init__(self, rule: Rule, entries: Iterable[Mapping[str, Any]] = ()) -> None:
        self.rule = rule
        self.scores: list[float] = []
        """For each rung that it has reached, its best so far. Under Hyperband, its value there."""
        self.bests: list[float] = []
        """For each of those rungs, its best so far."""
        self.best = math.inf
        self.progress: float = 0
        self.entries = self.values = 0
        """How many entries it has, and how many of them have the metric."""
        self._x: float | None = None
        self.extend(entries)

    def extend(self, entries: Iterable[Mapping[str, Any]]) -> None:
        rule = self.rule
        for entry in map(flatten, entries):
            self.entries += 1
            x: Any = entry.get(rule.x or "")
            value: Any = entry.get(rule.metric)
            if rule.x and type(x) in (int, float) and abs(x) < 1e308:
                self._x = x
            if type(value) not in (int, float) or (rule.x and self._x is None):
                continue
            has_diverged = not abs(value) < 1e308
            if has_diverged and rule.hyperband:
                continue
            self.values += 1
            self.progress = self.values if self._x is None else self._x
            self.best = self.best if has_diverged else min(self.best, rule.sign * value)
            score = rule.sign * value if rule.hyperband else self.best
            while len(self.scores) < sum(rung <= self.progress for rung in rule.rungs):
                self.scores.append(math.inf if has_diverged else score)
                self.bests.append(self.best)

    def score_at(self, level: int, is_complete: bool) -> float | None:
        if level < len(self.scores):
            return self.scores[level]
        if self.rule.hyperband:  # It counts only those that have reached the rung.
            return None
        return self.best if is_complete and self.values else None
