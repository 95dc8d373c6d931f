"""`launcher.replicate`: one config on fresh seeds."""

from typing import Any

from ..errors import UsageError
from ..experiment.xp import XP, experiment_of
from .binding import Binding
from .fresh import FRESH_SEEDS
from .seeds import seed_key
from .undecided import example_in


def replicas(binding: Binding, xp: Any, n: Any, over: Any) -> list[XP]:
    if not isinstance(xp, XP):
        raise UsageError(f"launcher.replicate takes one XP, such as a winner, not {xp!r}.")
    if type(n) is not int or not 0 < n <= len(FRESH_SEEDS):
        raise UsageError(f"`n` must be a number of runs from 1 to {len(FRESH_SEEDS):,}, not {n!r}.")
    binding.checked_xps("replicate", [xp])
    key = seed_key("replicate", experiment_of(example_in(xp)), over)
    declaration = binding.declaration
    declaration.freshness.reserve_seeds(key, (item.xp for item in declaration.xps.values()))
    repeating = binding.repeating(xp, key)
    return [repeating.declare([(key, seed)]) for seed in FRESH_SEEDS[:n]]
