"""A history as it was when a metric was at its best."""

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
    before = [push for push in pushes if previous < push < best]
    after = [push for push in pushes if best < push < following]
    # Without steps, only the order tells whether a program tests after it validates.
    comes_after = evaluations[0] < pushes[0] and evaluations[-1] < pushes[-1]
    nearest = after[:1] if comes_after and len(pushes) <= len(evaluations) + 1 else before[-1:]
    # An epoch may have several evaluations, and what comes after the next is that one's.
    end = following if _are_together(flat, best, following) else len(flat)
    together = [p for p in pushes if previous < p < end and _are_together(flat, best, p)]
    if together:
        return nearest[0] if nearest and nearest[0] in together else together[-1]
    epoch = flat[best].get("epoch")
    for push in nearest:
        of_a_later_epoch = push > best and epoch not in (None, flat[push].get("epoch", epoch))
        if not (of_a_later_epoch or _is_with(flat, push, previous, best)):
            return push
    in_epoch = [p for p in (*before, *after) if _is_with(flat, p, best, previous, following)]
    if in_epoch:
        return in_epoch[-1]
    last = pushes[-1]
    is_constant = last < evaluations[0] and not _are_together(flat, last, evaluations[0])
    return last if is_constant else None


def _is_with(flat: Sequence[Entry], position: int, evaluation: int, *others: int) -> bool:
    """Whether an entry has the step or the epoch of that evaluation, and of none of the others."""
    for name in _COUNTERS:
        having = [p for p in (evaluation, *others) if 0 <= p < len(flat) and name in flat[p]]
        if [p for p in having if flat[p][name] == flat[position].get(name)] == [evaluation]:
            return True
    return False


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
