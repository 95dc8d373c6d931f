"""Reaching the store and its XPs without importing the user's code."""

import itertools
from collections.abc import Callable, Sequence

from ..errors import UsageError, unknown
from ..explore.patterns import TELLING_LENGTH
from ..settings import Settings
from ..shepherd.lookup import (
    existing_store,
    matching_xps,
    sigs_named,
    sigs_of_job,
    stored_grid,
    stored_name,
    stored_xps,
)
from ..status.status import Status, stored
from ..status.workspace import Workspace
from ..store.layout import Store
from ..text import some
from .console import say

TARGET_HELP = "signatures, starts of signatures or job ids; or a grid and then patterns"


def open_store(settings: Settings, say: Callable[[str], None] = say) -> Workspace:
    return Workspace(existing_store(settings), settings, say)


def grids_and_patterns(store: Store, words: Sequence[str]) -> tuple[list[str], list[str]]:
    """The first word is a grid, and so is each that follows it directly and names one."""
    known = store.grid_names()
    others = list(itertools.takewhile(lambda word: stored_name(store, word) in known, words[1:]))
    return list(dict.fromkeys([words[0], *others])), list(words[1 + len(others) :])


def find_xps(store: Store, words: Sequence[str], to_undo: str = "") -> list[Status]:
    """`to_undo` is `cancel`, if that is what they are chosen for."""
    if stored_name(store, words[0]) in store.grid_names():
        return stored_grid(store, words[0], words[1:], to_undo)
    sigs = []
    for word in words:
        if to_undo and len(word) < TELLING_LENGTH and not sigs_of_job(store, word):
            raise UsageError(
                f"{word!r} is too short to {to_undo} by. Give {TELLING_LENGTH} characters of a "
                "signature. For a row, name its grid first."
            )
        found = sigs_named(store, word)
        if not found:
            hint = unknown("grid", word, store.grid_names())
            raise UsageError(f"No XP in {store.root} has that signature or job id. {hint}")
        if len(found) > 1 and not sigs_of_job(store, word):
            raise _ambiguous(word, found)
        sigs += found
    return [stored(store, sig) for sig in dict.fromkeys(sigs)]


def find_anywhere(store: Store, words: Sequence[str], to_undo: str = "") -> list[Status]:
    """The words may also be patterns for the whole store."""
    is_a_comparison = any(sign in words[0] for sign in "=<>")
    if is_a_comparison and words[0] not in store.grid_names():
        return matching_xps(stored_xps(store), words)
    return find_xps(store, words, to_undo)


def find_xp(store: Store, words: Sequence[str], to_undo: str = "") -> Status:
    found = find_anywhere(store, words, to_undo)
    if len(found) != 1:
        raise _ambiguous(" ".join(words), [status.xp.sig for status in found])
    return found[0]


def _ambiguous(name: str, sigs: Sequence[str]) -> UsageError:
    listing = f": {some(sigs)}" if sigs else ""
    return UsageError(
        f"{name!r} stands for {len(sigs)} XPs{listing}. Name one, by signature or row."
    )
