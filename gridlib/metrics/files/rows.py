"""Rows of metrics: their steps, their names, and their place in a training."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from ...store.xp.history import STEP, step_of

FileRow = dict[str, Any]
"""Flat, with dotted names."""

COUNTERS = (STEP, "global_step", "_step", "steps", "iteration", "iter", "epoch")
"""Any number of files may have these, under the same names."""
LABELS = ("fold", "phase", "stage", "task", "split", "mode")
"""These tell parts of one training apart."""
_EPOCHS = ("epoch", "Epoch", "episode")
_OTHER_STEPS = re.compile(
    r"""(.*[/.])?(global_steps?|(total|num)_timesteps|timesteps_total|num_updates)
    | (train[/.]|trainer[/.])?(step|timesteps?|env_steps?|epoch|episode)
    | training_iteration""",
    re.VERBOSE,
)


def is_step_name(name: str) -> bool:
    return name.lower() in COUNTERS or bool(_OTHER_STEPS.fullmatch(name.lower()))


def metrics_of(row: FileRow) -> list[str]:
    return [name for name in row if name.lower() not in COUNTERS]


def only(row: FileRow, metrics: Collection[str]) -> FileRow:
    """Its counters stay too."""
    return {name: row[name] for name in row if name in metrics or name.lower() in COUNTERS}


def with_step(row: FileRow) -> FileRow:
    """The first column that can say how far the training is becomes the step."""
    by_name = {name.lower(): value for name, value in row.items()}
    others = {name: value for name, value in row.items() if name.lower() != STEP}
    for names in (COUNTERS, filter(_OTHER_STEPS.fullmatch, by_name)):
        for name in names:
            step = step_of({STEP: by_name.get(name)})
            if step is not None:
                return {STEP: step} | others
    return others


def renamed(row: FileRow, names: dict[str, str]) -> FileRow:
    return {names.get(name, name): value for name, value in row.items()}


def is_as_far(row: FileRow, other: FileRow) -> bool:
    """Whether `row` is at the place of `other`, or past it. Both have steps.

    Steps may begin again in each epoch, and epochs in each phase, so both must say so.
    """
    if row[STEP] < other[STEP] or _is_behind(row, other, _EPOCHS):
        return False
    return row[STEP] > other[STEP] or not _is_behind(row, other, ("batch", "batch_idx"))


def _is_behind(row: FileRow, other: FileRow, counters: Iterable[str]) -> bool:
    for name in counters:
        if type(row.get(name)) in (int, float) and type(other.get(name)) in (int, float):
            return bool(row[name] < other[name])
    return False


def joined_by_step(rows: Iterable[FileRow]) -> Iterator[FileRow]:
    """Rows of one step become one, as long as they have different metrics."""
    joined: FileRow = {}
    for row in rows:
        shared = joined.keys() & row.keys()
        is_alike = all(name.lower() in COUNTERS and joined[name] == row[name] for name in shared)
        if joined and not (STEP in shared and is_alike):
            yield joined
            joined = {}
        joined |= row
    if joined:
        yield joined


class Spans:
    """How far the metrics of some rows have come."""

    def __init__(self) -> None:
        self.names: dict[str, None] = {}
        self.first: dict[str, FileRow] = {}
        """Each metric's first row that has a step."""
        self.last: dict[str, FileRow] = {}
        self.moving: set[str] = set()
        """The metrics that have had two steps."""
        self.counts_within_epochs = False

    def add(self, rows: Iterable[FileRow]) -> None:
        for row in rows:
            names = metrics_of(row)
            self.names.update(dict.fromkeys(names))
            for name in names if STEP in row else ():
                if row[STEP] != self.first.setdefault(name, row)[STEP]:
                    self.moving.add(name)
                last = self.last.get(name, row)
                if row[STEP] < last[STEP] and _is_behind(last, row, _EPOCHS):
                    self.counts_within_epochs = True
                self.last[name] = row

    def overlap(self, earlier: "Spans") -> bool:
        """Whether some metric begins at a place that it had reached there."""
        shared = self.first.keys() & earlier.last.keys()
        return any(is_as_far(earlier.last[name], self.first[name]) for name in shared)


def is_further(rows: dict[str, FileRow], others: dict[str, FileRow]) -> bool:
    """Whether some metric's row is past the place of its other one."""
    return any(not is_as_far(others[name], rows[name]) for name in rows if name in others)
