"""Finding where a metric was at its best."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from ...errors import UsageError
from ...experiment.values import flatten
from ...metrics.names import direction, matching, the_one
from ...ranking.statistics import number_in
from ...store.xp.history import STEP


def needed_direction(name: str, chosen: Mapping[str, str]) -> str:
    if way := direction(name, chosen):
        return way
    raise UsageError(f"Which {name} is best? Say so with --maximize {name} or --minimize {name}.")


def best_position(values: Sequence[Any], way: str) -> int | None:
    numbers = {i: n for i, v in enumerate(values) if (n := number_in(v)) is not None}
    ranked = [i for i, number in numbers.items() if not math.isnan(number)]
    return (min if way == "min" else max)(ranked, key=numbers.__getitem__, default=None)


def up_to_best(
    entries: list[dict[str, Any]], word: str, chosen: Mapping[str, str], by_step: bool
) -> list[dict[str, Any]]:
    """The history as it was when the metric was at its best. Empty if it never had a value."""
    flat = [flatten(entry) for entry in entries]
    names = dict.fromkeys(name for entry in flat for name in entry)
    if not matching(word, names):
        return []
    name = the_one(word, names)
    position = best_position([entry.get(name) for entry in flat], needed_direction(name, chosen))
    if position is None:
        return []
    step = entries[position].get(STEP) if by_step else None
    later = entries[position + 1 :] if step is not None else []
    return entries[: position + 1] + [entry for entry in later if entry.get(STEP) == step]
