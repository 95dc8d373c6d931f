"""Which entries of earlier attempts stay when an attempt resumes at some step."""

import json
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

from ...store.xp.history import STEP, step_of
from ..values import flatten

Entry = dict[str, Any]


class Resumption:
    """What came before the attempt's first step stays, and the rest is replaced.

    A program may push at an old step as it starts: its size at step 0, or its checkpoint's score.
    So the place where it resumes moves on with each push, until some metric has had two steps.
    """

    def __init__(self, inherited: list[Entry]) -> None:
        self.inherited = self._kept = inherited
        self._inherited_steps = set(map(step_of, inherited))
        self._step = -math.inf
        self._is_settled = False

    def has_already(self, entry: Entry) -> bool:
        """What a program pushes as it starts cuts nothing, since it may die before it goes on."""
        return self._step == -math.inf and step_of(entry) == 0 and entry in self.inherited

    def is_changed_by(self, step: float) -> bool:
        if step < self._step:
            return step in self._inherited_steps
        return step > self._step and not self._is_settled

    def history_before(self, entry: Entry, stored: list[Entry]) -> list[Entry]:
        """What is to precede `entry`, in place of the history that is stored now."""
        pushed = _without(stored, self._kept)
        was_settled = self._is_settled
        self._follow([*pushed, entry])
        kept = before(self.inherited, self._step)
        if not was_settled:  # A program often pushes the same facts each time that it starts.
            pushed = [new for new in pushed if new not in kept]
        replaced = set().union(*map(_places, [*pushed, entry]))
        self._kept = [old for old in kept if STEP not in old or not _places(old) <= replaced]
        return self._kept + pushed

    def _follow(self, pushed: Sequence[Entry]) -> None:
        first_steps: dict[str, float] = {}
        for entry in pushed:
            if not self._is_settled and (step := step_of(entry)) is not None:
                firsts = {first_steps.setdefault(name, step) for name in metric_names(entry)}
                self._is_settled = firsts != {step}
                if step in firsts:
                    self._step = max(self._step, step)


def steps_rise(entries: list[Entry]) -> bool:
    """Whether there are steps, and they count on rather than begin again in each epoch."""
    steps = [step for step in map(step_of, entries) if step is not None]
    return bool(steps) and steps == sorted(steps)


def had_steps(entry: Entry, entries: list[Entry]) -> bool:
    """Whether some metric of `entry` has a step in `entries`."""
    return any(STEP in old and metric_names(old) & metric_names(entry) for old in entries)


def before(entries: list[Entry], first_step: float) -> list[Entry]:
    """An entry without a step goes with those around it."""
    kept = []
    is_past = False
    for entry in entries:
        step = step_of(entry)
        is_past = is_past or (step is not None and step >= first_step)
        if not is_past or (step is not None and step < first_step):
            kept.append(entry)
    return kept


def _without(entries: list[Entry], others: list[Entry]) -> list[Entry]:
    """By value, since `metrics_from` may have taken out or put back some of `others`."""
    left = Counter(map(json.dumps, others))
    remaining = []
    for entry in entries:
        line = json.dumps(entry)
        left[line] -= 1
        if left[line] < 0:
            remaining.append(entry)
    return remaining


def metric_names(entry: Entry) -> set[str]:
    return flatten(entry).keys() - {STEP} or {STEP}


def _places(entry: Entry) -> set[tuple[float | None, str]]:
    return {(step_of(entry), name) for name in metric_names(entry)}
