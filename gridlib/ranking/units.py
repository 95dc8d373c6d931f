"""What counts once in a test: a seed, however often it was repeated or its model evaluated."""

from collections.abc import Container, Sequence

from ..experiment.tags import REPETITION
from .configs import Configured, varies
from .significance import Sample
from .statistics import mean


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


def sample_of(units: Sequence[str], values: Sequence[float], keys: Sequence[str]) -> Sample:
    """From each run's unit and value. A unit's values are averaged."""
    groups: dict[str, list[float]] = {unit: [] for unit in sorted(units)}
    for unit, value in zip(units, values, strict=True):
        groups[unit].append(float(value))
    seeds = None if any(map(is_repetition, keys)) else tuple(groups)
    return Sample(tuple(map(mean, groups.values())), seeds)
