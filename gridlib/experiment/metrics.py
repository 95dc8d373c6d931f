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
