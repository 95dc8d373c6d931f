"""Reaching the store and its XPs without importing the user's code."""

import argparse
from collections.abc import Callable, Sequence

from ..errors import UsageError, unknown
from ..shepherd.fold import Fold, existing_store
from ..shepherd.sheep import Sheep
from .console import say
from .flags import settings_from

TARGET_HELP = "signatures, starts of signatures or job ids; or a grid and then patterns"


def open_fold(flags: argparse.Namespace, say: Callable[[str], None] = say) -> Fold:
    settings = settings_from(flags)
    return Fold(existing_store(settings), settings, say)


def find_sheeps(fold: Fold, words: Sequence[str]) -> list[Sheep]:
    if fold.stored_name(words[0]) in fold.store.grid_names():
        return list(fold.grid_sheeps(words[0], words[1:]).values())
    sigs = []
    for word in words:
        found = fold.find(word)
        if not found:
            hint = unknown("grid", word, fold.store.grid_names())
            raise UsageError(f"No XP in {fold.store.root} has that signature or job id. {hint}")
        if len(found) > 1 and not fold.sigs_of_job(word):
            raise _ambiguous(word, found)
        sigs += found
    return [fold.stored_sheep(sig) for sig in dict.fromkeys(sigs)]


def find_sheep(fold: Fold, words: Sequence[str]) -> Sheep:
    sheeps = find_sheeps(fold, words)
    if len(sheeps) != 1:
        raise _ambiguous(" ".join(words), [sheep.xp.sig for sheep in sheeps])
    return sheeps[0]


def _ambiguous(name: str, sigs: Sequence[str]) -> UsageError:
    listing = f": {' '.join(sigs[:10])}{' …' if sigs[10:] else ''}" if sigs else ""
    return UsageError(f"{name!r} stands for {len(sigs)} XPs{listing}. Name exactly one.")
