"""The rules that come with gridlib. `shares` has the share that goes on at each rung."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from .rule import Rung, StoppingRule, Verdict

FEWEST = 4
"""In a race that pauses, so many go on at least."""


@dataclass
class Halving(StoppingRule):
    shares: Sequence[float]

    def judge(self, rung: Rung) -> Verdict:
        places = math.floor(round(len(rung.scores) * self.shares[rung.level], 6))
        return Verdict.GO_ON if rung.rank <= max(1, places) else Verdict.STOP


@dataclass
class PausingHalving(Halving):
    """Its outcome is the same as if all runs had waited for each other at each rung."""

    may_skip_rungs: bool
    """If not, no more runs reach a rung than the one before it has places."""

    def judge(self, rung: Rung) -> Verdict:
        if not rung.entrants:  # The first rung's file was deleted. Not knowing never stops a run.
            return Verdict.GO_ON
        field = places = rung.entrants
        for share in self.shares[: rung.level + 1]:
            field = places
            places = min(field, max(FEWEST, math.ceil(round(field * share, 6))))
        missing = rung.missing if self.may_skip_rungs else max(0, field - len(rung.scores))
        if rung.rank > places:
            return Verdict.STOP
        return Verdict.GO_ON if rung.rank + missing <= places else Verdict.WAIT


class Hyperband(Halving):
    """As Weights & Biases has it."""

    def judge(self, rung: Rung) -> Verdict:
        places = int(len(rung.scores) * self.shares[rung.level]) + 1
        return Verdict.GO_ON if rung.rank <= places else Verdict.STOP
