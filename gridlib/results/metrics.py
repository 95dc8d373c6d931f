"""Naming metrics and parameters, and knowing which way a metric is better."""

import fnmatch
import math
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from ..errors import UsageError, unknown
from ..experiment.values import flatten
from ..store.history import STEP
from .statistics import number_in

_USUALLY = {
    "min": "loss error err ppl perplexity nll ce mse rmse mae wer cer fid regret",
    "max": "acc accuracy f1 auc precision recall score reward return bleu iou psnr ssim sdr",
}


def matching(word: str, names: Collection[str]) -> list[str]:
    """By the whole dotted name, else by its end, as `loss` for `valid.loss`, or by a glob."""
    if word in names:
        return [word]
    return [name for name in names if name.endswith(f".{word}") or fnmatch.fnmatchcase(name, word)]


def the_one(word: str, names: Collection[str], kind: str = "metric") -> str:
    found = matching(word, names)
    if len(found) > 1:
        raise UsageError(f"{word!r} could mean {' or '.join(found)}. Spell it out.")
    if not found:
        raise unknown(kind, word, names)
    return found[0]


def direction(name: str, chosen: Mapping[str, str]) -> str | None:
    """`min` or `max`: the last choice that fits, or else what the name suggests."""
    for word, way in reversed(list(chosen.items())):
        if matching(word, [name]):
            return way
    words = set(re.split(r"[^a-z0-9]+", name.rpartition(".")[2].lower()))
    ways = [way for way, usual in _USUALLY.items() if words.intersection(usual.split())]
    return ways[0] if len(ways) == 1 else None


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
