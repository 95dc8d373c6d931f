"""A history as it was when a metric was at its best."""

import bisect
import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from ...experiment.values import flatten
from ...metrics.names import matching, the_one
from ...ranking.objective import Objective, needed_objective
from ...ranking.rank import best_position
from ...ranking.statistics import number_in
from ...store.xp.history import STEP

Entry = dict[str, Any]
_COUNTERS = (STEP, "epoch")


class Moment(NamedTuple):
    entries: list[Entry]
    """Those up to the best, and the later ones that belong to its step or epoch."""
    outdated: Collection[str]
    """The metrics whose last value in these belongs to an earlier evaluation."""


def best_moment(entries: list[Entry], word: str, objectives: Sequence[Objective]) -> Moment | None:
    """None if the metric never had a number. An *evaluation* is an entry that has the metric."""
    flat = [flatten(entry) for entry in entries]
    names = dict.fromkeys(itertools.chain.from_iterable(flat))
    if not matching(word, names):
        return None
    metric = the_one(word, names)
    evaluations = _pushes(flat, metric)
    values = [number_in(flat[position][metric]) for position in evaluations]
    number = best_position(values, needed_objective(metric, objectives))
    if number is None:
        return None
    best = evaluations[number]
    later = set()
    outdated: list[str] = []
    for name in names:
        if name in _COUNTERS or name in flat[best]:
            continue
        push = _push_for(flat, _pushes(flat, name), evaluations, number)
        if push is None:
            outdated.append(name)
        elif push > best:
            later.add(push)
    counters = {name: flat[best][name] for name in _COUNTERS if name in flat[best]}
    added = [entries[position] | counters for position in sorted(later)]
    return Moment(entries[: best + 1] + added, outdated)


def _pushes(flat: Sequence[Entry], name: str) -> list[int]:
    return [position for position, entry in enumerate(flat) if name in entry]


def _push_for(
    flat: Sequence[Entry], pushes: Sequence[int], evaluations: Sequence[int], number: int
) -> int | None:
    """Which of another metric's `pushes` goes with the evaluation of that `number`, if any."""
    best = evaluations[number]
    previous = evaluations[number - 1] if number else -1
    following = evaluations[number + 1] if number + 1 < len(evaluations) else len(flat)
    # An epoch may have several evaluations, and what comes after the next is that one's.
    end = following if _are_together(flat, best, following) else len(flat)
    together = [
        push for push in pushes if previous < push < end and _are_together(flat, best, push)
    ]
    # A metric that is pushed as often is paired by count, as is needed without steps.
    if len(pushes) == len(evaluations):
        paired = pushes[number]
        epochs = {flat[position].get("epoch") for position in (best, paired)} - {None}
        is_near = previous < paired < following and len(epochs) < 2
        if paired in together or (is_near and not together):
            return paired
    if together:
        return together[-1]
    earlier = pushes[: bisect.bisect(pushes, best)]
    if not earlier:
        return None
    is_constant = len(pushes) == 1
    is_new = earlier[-1] > previous and not _are_together(flat, earlier[-1], previous)
    return earlier[-1] if is_constant or is_new else None


def _are_together(flat: Sequence[Entry], position: int, other: int) -> bool:
    """Whether both entries name their step or their epoch, and those are the same."""
    if other not in range(len(flat)):
        return False
    shared = [name for name in _COUNTERS if name in flat[position] and name in flat[other]]
    return bool(shared) and all(flat[position][name] == flat[other][name] for name in shared)


def without(metrics: Mapping[str, Any], names: Collection[str], prefix: str = "") -> Entry:
    """Nested metrics, less those with these dotted names."""
    kept = {}
    for key, value in metrics.items():
        if isinstance(value, dict) and value:
            kept[key] = without(value, names, f"{prefix}{key}.")
        elif f"{prefix}{key}" not in names:
            kept[key] = value
    return {key: value for key, value in kept.items() if value != {}}
