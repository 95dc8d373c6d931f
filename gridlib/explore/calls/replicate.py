"""`launcher.replicate`: one config on fresh seeds."""

from typing import Any

from ...errors import UsageError
from ...experiment.core import Experiment
from ...experiment.tags import REPETITION
from ...experiment.xp import XP, experiment_of
from ..binding import Binding
from ..fresh import FRESH_SEEDS
from ..seeds import seed_key
from ..undecided import example_in
from .best import PlayoffWinner


def replicas(binding: Binding, xp: Any, n: Any, over: Any) -> list[XP]:
    if not isinstance(xp, XP):
        raise UsageError(f"launcher.replicate takes one XP, such as a winner, not {xp!r}.")
    if type(n) is not int or not 0 < n <= len(FRESH_SEEDS):
        raise UsageError(f"`n` must be a number of runs from 1 to {len(FRESH_SEEDS):,}, not {n!r}.")
    binding.checked_xps("replicate", [xp])
    example = experiment_of(example_in(xp))
    key = seed_key("replicate", example, over)
    declaration = binding.declaration
    if key == REPETITION:
        _refuse_a_seed_that_chose(binding, example)
    if isinstance(xp, PlayoffWinner):  # Which of its runs is best may change, and the first won't.
        xp = XP(xp.seeds[0])
    declaration.freshness.reserve_seeds(key, (item.xp for item in declaration.xps.values()))
    return [binding.on_seed(xp, key, seed) for seed in FRESH_SEEDS[:n]]


def _refuse_a_seed_that_chose(binding: Binding, xp: Experiment) -> None:
    for objective in binding.declaration.objectives:
        if objective.call == "playoff" and objective.over[0] in xp.config:
            (seed,) = objective.over
            raise UsageError(
                f"A playoff has chosen by {seed}, and repetitions would keep a {seed} that it "
                f'used. Give launcher.replicate over="{seed}".'
            )
