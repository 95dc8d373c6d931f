"""What counts once in a test: a seed, however often it was repeated or its model evaluated."""

from collections.abc import Container, Iterable, Sequence
from typing import Any

from ..experiment.tags import REPETITION
from .configs import Configured, varies
from .significance import Sample
from .statistics import Estimate, estimate, mean, number_in

UnitValue = tuple[str, Any]
"""A run's unit, and its value."""


def input_of(key: str, names: Container[str]) -> str:
    """`model.` for `model.seed`, if `model` is another XP. Empty for a run's own parameter."""
    parent = key.rpartition(".")[0]
    if not parent:
        return ""
    return f"{parent}." if parent in names else input_of(parent, names)


def unit_keys(
    configs: Sequence[Sequence[Configured]], folded: Sequence[str], compared: Sequence[str]
) -> list[str]:
    """Those of the `folded` keys that tell one unit from another.

    They are of the stage that has the `compared` parameters, or of an earlier one whose seed
    varies. Repetitions are units only where no seed varies.
    """
    stages = {key: input_of(key, configs[0][0].parameters) for key in folded}
    varied = [key for key in stages if any(varies(key, runs) for runs in configs)]
    homes = [stage for stage in stages.values() if any(key.startswith(stage) for key in compared)]
    home = max(homes, key=len, default="")
    earlier = [stages[key] for key in varied if stages[key].startswith(home)]
    stage = max(earlier, key=len, default=home)
    keys = [key for key in varied if stages[key] == stage]
    return [key for key in keys if not is_repetition(key)] or keys


def is_repetition(key: str) -> bool:
    return key.endswith(REPETITION)


def values_of(run: Configured, keys: Sequence[str]) -> str:
    return repr([run.parameters.get(key) for key in keys])


def unit_of(run: Configured, keys: Sequence[str]) -> str:
    """Its values, and a sign if it is a repetition, whose number pairs it with no other."""
    return values_of(run, keys) + (REPETITION if any(map(is_repetition, keys)) else "")


def estimate_over_units(runs: Iterable[UnitValue], spread: str | None = None) -> Estimate | None:
    """None if no run has a number."""
    means = list(_unit_means(runs).values())
    return estimate(means, spread) if means else None


def sample_of(runs: Iterable[UnitValue]) -> Sample:
    means = _unit_means(runs)
    seeds = tuple(sorted(means))
    values = tuple(float(means[seed]) for seed in seeds)
    return Sample(values, None if seeds[0].endswith(REPETITION) else seeds)


def _unit_means(runs: Iterable[UnitValue]) -> dict[str, float]:
    groups: dict[str, list[float]] = {}
    for unit, value in runs:
        number = number_in(value)
        if number is not None:
            groups.setdefault(unit, []).append(number)
    return {unit: mean(group) for unit, group in groups.items()}
