"""Finding the metric or the parameter that a word stands for."""

import fnmatch
import re
from collections.abc import Collection

from ..errors import UsageError, unknown


def matching(word: str, names: Collection[str]) -> list[str]:
    """By the whole dotted name, else by its end, as `loss` for `valid.loss`, or by a glob.

    If nothing matches so, slashes count as dots.
    """
    if word in names:
        return [word]
    found = [name for name in names if _fits(name, word)]
    if found:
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
