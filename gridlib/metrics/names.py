"""Naming metrics and parameters, and knowing which way a metric is better."""

import fnmatch
import re
from collections.abc import Collection, Mapping

from ..errors import UsageError, unknown

_USUALLY = {
    "min": "loss error err ppl perplexity nll ce mse rmse mae wer cer fid regret",
    "max": "acc accuracy f1 auc precision recall score reward return bleu iou psnr ssim sdr",
}


def matching(word: str, names: Collection[str]) -> list[str]:
    """By the whole dotted name, else by its end, as `loss` for `valid.loss`, or by a glob.

    If nothing matches so, slashes count as dots.
    """
    if word in names:
        return [word]
    if found := [name for name in names if _fits(name, word)]:
        return found
    dotted = {name: ".".join(split_at_slashes(name)) for name in names}
    word = ".".join(split_at_slashes(word))
    exact = [name for name in names if dotted[name] == word]
    return exact or [name for name in names if _fits(dotted[name], word)]


def _fits(name: str, word: str) -> bool:
    return name.endswith(f".{word}") or fnmatch.fnmatchcase(name, word)


def split_at_slashes(name: str) -> list[str]:
    """`train/loss` is grouped like `train.loss`. `tokens/s` is a unit, and stays whole."""
    return re.split(r"(?<=.)/(?!(?:s|sec|second|[0-9]+)$)(?=.)", name)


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
    group, _, leaf = name.rpartition(".")
    if group and leaf in ("min", "max", "mean", "first", "last"):  # As in accuracy.max.
        return direction(group, chosen)
    words = set(re.split(r"[^a-z0-9]+", leaf.lower()))
    ways = [way for way, usual in _USUALLY.items() if words.intersection(usual.split())]
    return ways[0] if len(ways) == 1 else None
