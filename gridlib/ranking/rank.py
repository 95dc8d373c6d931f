"""The one function that ranks. Nothing outside this package compares two results."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..text import some
from .objective import MAX, Objective
from .statistics import mean

Values = Sequence[float | None]
"""One for each run of a config. None for a run that has not completed, or has no number."""


class Ranking(NamedTuple):
    """Configs are named by their positions. One that lacks a value is in none of the lists."""

    order: list[int]
    """The best first. Configs that tie keep their order."""
    best: list[int]
    """Those that tie for the first place. The first of them is the winner."""
    diverged: list[int]
    """Those whose mean is NaN. They come after all of `order`, and never win."""


def rank(configs: Sequence[Values], objective: Objective) -> Ranking:
    """By their means. A config that lacks a value is not ranked, or crashing on hard seeds wins."""
    # Most tables rank single runs, at each refresh, so those take no call.
    means: dict[int, Any] = {
        position: values[0] if len(values) == 1 else mean(values)  # type: ignore[arg-type]
        for position, values in enumerate(configs)
        if None not in values
    }
    diverged = [position for position, value in means.items() if math.isnan(value)]
    for position in diverged:
        del means[position]
    order = sorted(means, key=means.__getitem__, reverse=objective.direction == MAX)
    best = itertools.takewhile(lambda position: means[position] == means[order[0]], order)
    return Ranking(order, list(best), diverged)


def best_position(values: Values, objective: Objective) -> int | None:
    """The first of the best single values, as of a config's runs or a history's entries."""
    order = rank(list(zip(values)), objective).order
    return order[0] if order else None


def why_no_winner(metric: str, over: Sequence[str], lacking: Sequence[str]) -> str:
    """`lacking` has the signatures of the runs that have no value."""
    if over and lacking:
        return (
            f"no config has a number for {metric} from every {' and '.join(over)}. These XPs have "
            f"not completed with one: {some(lacking)}. Mend them, then --retry."
        )
    return f"no {'config' if over else 'completed XP'} has a number for {metric}."
