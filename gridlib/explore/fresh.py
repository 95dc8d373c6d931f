"""Which XPs are fresh: those on seeds that choose nothing, and the stages that follow them."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from ..errors import UsageError
from ..experiment.core import Experiment
from ..experiment.inputs import input_xp
from .seeds import seed_text

FRESH_SEEDS = range(1_900_001, 1_910_001)
"""No grid counts its seeds up to these, and a thousand times one of them still fits in 31 bits."""


@dataclass
class Freshness:
    """It serves one run of an explorer."""

    keys: set[str] = field(default_factory=set)
    """The parameters that `replicate` has given fresh seeds."""
    _of_inputs: dict[str, bool] = field(default_factory=dict)
    """By signature, so that an input of another grid's is read once."""

    def reserve_seeds(self, key: str, declared: Iterable[Experiment]) -> None:
        if key in self.keys:
            return
        for xp in declared:
            if is_fresh_seed(xp.config.get(key)) and not xp.is_fresh:
                raise UsageError(
                    f"XP {xp.name} has a seed that is kept for launcher.replicate. Give it one "
                    f"outside {FRESH_SEEDS[0]} to {FRESH_SEEDS[-1]}, or declare it with replicate."
                )
        self.keys.add(key)

    def mark(self, xp: Experiment) -> None:
        sigs = xp.sources
        if self.keys:
            sigs += filter(xp.peers.get, xp.possible_sigs)
        for sig in sigs:
            if sig not in self._of_inputs:
                self._of_inputs[sig] = input_xp(xp, sig).is_fresh
        follows = any(map(self._of_inputs.get, sigs))
        xp.is_fresh = follows or any(is_fresh_seed(xp.config.get(key)) for key in self.keys)


def is_fresh_seed(value: object) -> bool:
    text = seed_text(value)
    return text.isdecimal() and int(text) in FRESH_SEEDS
