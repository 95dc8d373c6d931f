"""The history and the summary of one W&B run.

They are what W&B has written to the run's file. It writes late, so a killed program would lose its
last rows, and old releases keep dozens back. What fails to come is taken from the noted calls.
"""

import json
import math
import time
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...experiment.values import same
from ...store.xp.history import STEP
from .run_file import Key, RunFile, RunRecord

PATIENCE_S = 3
"""How long W&B has to write a row that is complete."""

Numbers = dict[Key, float]

_TIME = ("_timestamp",)
_STEP = ("_step",)
_OF_WANDB = ("_timestamp", "_step", "_runtime", "_wandb")
_AS_TEXT = {"NaN": math.nan, "Infinity": math.inf, "-Infinity": -math.inf}
"""W&B writes NumPy's NaN so."""


@dataclass
class _AwaitedRow:
    values: dict[Key, Any] = field(default_factory=dict)
    due: float = math.inf
    """When it is given up on. While calls can still add to it, never."""


class LoggedRow(NamedTuple):
    time: float
    numbers: Numbers


class WandbRun:
    def __init__(self, path: str) -> None:
        self.rank = 0
        self.last_note = 0
        """Where its latest note is, among those of all runs."""
        self.is_aside = False
        """Whether it began to log while another run was doing so."""
        self._file = RunFile(path)
        self._records: deque[RunRecord] = deque()
        self.last: Numbers = {}
        """Each metric's latest logged value."""
        self._summary: dict[str, Any] = {}
        self._set_by_hand: dict[Key, Any] = {}
        """What the program has put in the summary, and not logged since."""
        self._step = 0
        """Where a call without a step goes."""
        self._first_given_step = math.inf
        self._awaited: deque[_AwaitedRow] = deque()
        self._made_up: dict[float, list[Key]] = {}
        """The keys of each row that was made from calls and is not in the file yet, by its time."""

    def read_file(self) -> None:
        """For `rows`. The calls behind what it finds are noted by now."""
        self._records += self._file.new_records()

    def expect_log(self, values: Mapping[str, str], step: int | None, commit: bool | None) -> None:
        """Take a call of `log`, whose values are JSON."""
        if step is not None:
            if step < self._step:  # W&B ignores it.
                return
            self._first_given_step = min(self._first_given_step, step)
            if step > self._step:
                self._move_to(step)
        if not self._awaited or self._awaited[-1].due < math.inf:
            self._awaited.append(_AwaitedRow({_STEP: self._step}))
        for name, value in values.items():
            self._awaited[-1].values[name,] = json.loads(value or "null")
            self._set_by_hand.pop((name,), None)
        if commit or (commit is None and step is None):
            self._move_to(self._step + 1)

    def expect_in_summary(self, key: Key, value: str) -> None:
        """`value` is JSON, or empty if the key was removed."""
        self._set_by_hand.pop(key, None)  # The order counts, since one key may lie within another.
        self._set_by_hand[key] = json.loads(value or "null")

    def rows(self, group: Key, is_last_look: bool) -> Iterator[LoggedRow]:
        """The new ones, with their metrics below `group`."""
        while self._records:
            record = self._records.popleft()
            if record.row and self._is_new(record.row.get(_TIME, 0)):
                yield self._row(record.row, group)
            _merge_into(self._summary, record.summary)
            if record.is_end:
                self._awaited.clear()
                self._set_by_hand.clear()
        while self._awaited and (is_last_look or self._awaited[0].due < time.monotonic()):
            values = self._awaited.popleft().values
            self._made_up[values[_TIME]] = list(values)
            yield self._row(values, group)

    def summary(self) -> Numbers:
        """Without the values that are only its last logged ones."""
        for keys in self._made_up.values():
            _merge_into(self._summary, dict.fromkeys(keys))  # What the file has of these is stale.
        _merge_into(self._summary, self._set_by_hand)
        numbers = _numbers_in(self._summary)
        return {key: value for key, value in numbers if not same(value, self.last.get(key))}

    def _move_to(self, step: int) -> None:
        self._step = step
        if self._awaited:
            self._awaited[-1].due = min(self._awaited[-1].due, time.monotonic() + PATIENCE_S)

    def _is_new(self, written_at: float) -> bool:
        """A row has the time of its last call."""
        if written_at in self._made_up:
            del self._made_up[written_at]
            return False
        while self._awaited and self._awaited[0].values[_TIME] <= written_at:
            self._awaited.popleft()
        return True

    def _row(self, values: Mapping[Key, Any], group: Key) -> LoggedRow:
        # After text in the place of a number, the earlier number must not stand.
        texts = (key for key in values if key in self.last and isinstance(values[key], str))
        numbers = dict.fromkeys(texts, math.nan) | dict(_numbers_in(nested(values)))
        self.last |= numbers
        # Steps that W&B has counted itself begin anew in each attempt, and so tell nothing.
        step = values.get(_STEP, -1)
        if numbers and step >= self._first_given_step:
            logged = numbers.pop((STEP,), step)
            numbers = {(STEP,): step} | numbers
            if logged != step:
                numbers["logged_step",] = logged
        return LoggedRow(values.get(_TIME, 0), below(group, numbers))


def below(group: Key, numbers: Numbers) -> Numbers:
    return {(*group, *key): value for key, value in numbers.items()}


def nested(values: Mapping[Key, Any]) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    _merge_into(tree, values)
    return tree


def _merge_into(tree: dict[str, Any], values: Mapping[Key, Any]) -> None:
    for (*groups, name), value in values.items():
        node = tree
        for group in groups:
            if not isinstance(node.get(group), dict):
                node[group] = {}
            node = node[group]
        node[name] = value


def _numbers_in(tree: Mapping[str, Any], group: Key = ()) -> Iterator[tuple[Key, float]]:
    """In the order of their names, since W&B keeps none. Text, images and tables are left to it."""
    for name in sorted(tree.keys() - _OF_WANDB):
        value = tree[name]
        if isinstance(value, dict) and "_type" not in value:
            yield from _numbers_in(value, (*group, name))
        elif isinstance(value, int | float):
            yield (*group, name), value
        elif isinstance(value, str) and value in _AS_TEXT:
            yield (*group, name), _AS_TEXT[value]
