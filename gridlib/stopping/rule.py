"""What a stopping rule is given, and what it answers. Users may write their own."""

import abc
import enum
from collections.abc import Sequence
from dataclasses import dataclass, replace


class Verdict(enum.Enum):
    """A rule's answer. WAIT pauses the run, and is for a rung at which some are `missing`."""

    GO_ON = "go on"
    STOP = "stop"
    WAIT = "wait"


@dataclass(frozen=True)
class Rung:
    """A rung as one run finds it.

    A score is a run's latest value, or in a race with `at="best"` its best so far.
    Less is better: a metric to maximize is negated.
    A run that has failed, or whose latest value is NaN, scores infinity.

    Attributes:
        step: Where the rung is.
        level: How many rungs lie before it.
        score: That of the run which is judged.
        scores: Those of all runs that have reached the rung, this one included, the best first.
        rank: This run's place among them, from 1.
        missing: With `pause=True`, how many more runs may yet reach the rung. Otherwise 0.
        entrants: With `pause=True`, how many runs the race has. Otherwise 0.
    """

    step: float
    level: int
    score: float
    scores: Sequence[float]
    rank: int
    missing: int = 0
    entrants: int = 0


class StoppingRule(abc.ABC):
    """Decides who goes on in a race. Give an instance to `launcher.race(..., rule=)`."""

    @abc.abstractmethod
    def judge(self, rung: Rung) -> Verdict:
        """The verdict on one run. Each job asks its own copy of the rule, so keep no state."""


def ask(rule: StoppingRule, rung: Rung) -> Verdict:
    """A user's rule, whose answer may make no sense."""
    verdict = rule.judge(replace(rung, scores=list(rung.scores)))
    if not isinstance(verdict, Verdict):
        raise TypeError(f"judge() must return a Verdict, such as Verdict.GO_ON, not {verdict!r}")
    if verdict is Verdict.WAIT and not rung.missing:
        raise ValueError("judge() may return WAIT only with pause=True, while runs are missing")
    return verdict
