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
        """For each rung that it has reached, its best so far."""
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
            self.values += 1
            self.progress = self.values if self._x is None else self._x
            has_diverged = not abs(value) < 1e308
            self.best = self.best if has_diverged else min(self.best, rule.sign * value)
            while len(self.scores) < sum(rung <= self.progress for rung in rule.rungs):
                self.scores.append(math.inf if has_diverged else self.best)

    def score_at(self, level: int, is_complete: bool) -> float | None:
        if level < len(self.scores):
            return self.scores[level]
        return self.best if is_complete and self.values else None
