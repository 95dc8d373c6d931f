"""Reaching the store and its XPs without importing the user's code."""

import argparse
from collections.abc import Callable, Sequence

from ..errors import UsageError, unknown
from ..shepherd.farm import Farm, existing_store
from ..shepherd.sheep import Sheep
from .console import say
from .flags import settings_from

TARGET_HELP = "signatures, starts of signatures or job ids; or a grid and then patterns"


def open_farm(flags: argparse.Namespace, say: Callable[[str], None] = say) -> Farm:
    settings = settings_from(flags)
    return Farm(existing_store(settings), settings, say)


def find_sheeps(farm: Farm, words: Sequence[str]) -> list[Sheep]:
    if farm.stored_name(words[0]) in farm.store.grid_names():
        return list(farm.grid_sheeps(words[0], words[1:]).values())
    sigs = []
    for word in words:
        found = farm.find(word)
        if not found:
            hint = unknown("grid", word, farm.store.grid_names())
            raise UsageError(f"No XP in {farm.store.root} has that signature or job id. {hint}")
        if len(found) > 1 and not farm.sigs_of_job(word):
            raise _ambiguous(word, found)
        sigs += found
    return [farm.stored_sheep(sig) for sig in dict.fromkeys(sigs)]


def find_sheep(farm: Farm, words: Sequence[str]) -> Sheep:
    sheeps = find_sheeps(farm, words)
    if len(sheeps) != 1:
        raise _ambiguous(" ".join(words), [sheep.xp.sig for sheep in sheeps])
    return sheeps[0]


def _ambiguous(name: str, sigs: Sequence[str]) -> UsageError:
    listing = f": {' '.join(sigs[:10])}{' …' if sigs[10:] else ''}" if sigs else ""
    return UsageError(f"{name!r} stands for {len(sigs)} XPs{listing}. Name exactly one.")
