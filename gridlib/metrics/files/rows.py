"""Rows of metrics: their steps, their names, and their place in a training."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from ...store.xp.history import STEP, step_of
from .globs import EVENTS

FileRow = dict[str, Any]
"""Flat, with dotted names."""

COUNTERS = (STEP, "global_step", "_step", "steps", "iteration", "iter", "epoch")
"""Any number of files may have these, under the same names."""
LABELS = ("fold", "phase", "stage", "task", "split", "mode")
"""These tell parts of one training apart."""
_OTHER_STEPS = re.compile(
    r"""(.*[/.])?(global_steps?|(total|num)_timesteps|timesteps_total|num_updates)
    | (train[/.]|trainer[/.])?(step|timesteps?|env_steps?|epoch|episode)
    | training_iteration""",
    re.VERBOSE,
)
_SPLITS = "train|training|val|valid|validation|dev|eval|test"
_NAMED_FOR_A_SPLIT = re.compile(rf"(?:.*[_-])?({_SPLITS})")
_TELLS_ITS_SPLIT = re.compile(rf"({_SPLITS})[/_.]")


def is_step_name(name: str) -> bool:
    return name.lower() in COUNTERS or bool(_OTHER_STEPS.fullmatch(name.lower()))


def metrics_of(row: FileRow) -> list[str]:
    return [name for name in row if name.lower() not in COUNTERS]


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


def source_of(file: PurePath) -> PurePath:
    """What a file's metrics are known by. TensorBoard's files are known by their folder."""
    return file.parent if EVENTS in file.name else file.with_suffix("")


def split_of(file: PurePath) -> str:
    """`train` for `train.csv` or `train/log.csv`. Empty for a file that is named for no split."""
    for name in (source_of(file).name, file.parent.name):
        match = _NAMED_FOR_A_SPLIT.fullmatch(name)
        if match:
            return match[1]
    return ""


def names_with_split(row: FileRow, split: str, columns: Iterable[str]) -> dict[str, str]:
    is_told = not split or any(map(_TELLS_ITS_SPLIT.match, columns))
    return {name: name if is_told else f"{split}.{name}" for name in metrics_of(row)}


def renamed(row: FileRow, names: dict[str, str]) -> FileRow:
    return {names.get(name, name): value for name, value in row.items()}


def is_as_far(row: FileRow, other: FileRow) -> bool:
    """Whether `row` is at the place of `other`, or past it. Both have steps.

    Steps may begin again in each epoch, and epochs in each phase, so both must say so.
    """
    if row[STEP] < other[STEP] or is_of_an_earlier_epoch(row, other):
        return False
    return row[STEP] > other[STEP] or not _is_behind(row, other, ("batch", "batch_idx"))


def is_of_an_earlier_epoch(row: FileRow, other: FileRow) -> bool:
    return _is_behind(row, other, ("epoch", "Epoch", "episode"))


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


@dataclass
class Span:
    """A metric's first and last row that have a step."""

    first: FileRow
    last: FileRow


class Spans:
    """How far the metrics of some rows have come."""

    def __init__(self, rows: Iterable[FileRow] = ()) -> None:
        self.names: dict[str, None] = {}
        self.of: dict[str, Span] = {}
        self.moving: set[str] = set()
        """The metrics that have had two steps."""
        self.counts_within_epochs = False
        for row in rows:
            self.add(row)

    def add(self, row: FileRow) -> None:
        names = metrics_of(row)
        self.names.update(dict.fromkeys(names))
        for name in names if STEP in row else ():
            span = self.of.get(name) or self.of.setdefault(name, Span(row, row))
            if row[STEP] < span.last[STEP] and is_of_an_earlier_epoch(span.last, row):
                self.counts_within_epochs = True
            if row[STEP] != span.first[STEP]:
                self.moving.add(name)
            span.last = row

    def start_after(self, earlier: "Spans") -> bool:
        return any(not is_as_far(old.first, new.first) for old, new in self._shared(earlier))

    def end_after(self, earlier: "Spans") -> bool:
        return any(not is_as_far(old.last, new.last) for old, new in self._shared(earlier))

    def overlap(self, earlier: "Spans") -> bool:
        return any(is_as_far(old.last, new.first) for old, new in self._shared(earlier))

    def _shared(self, earlier: "Spans") -> Iterator[tuple[Span, Span]]:
        return ((earlier.of[name], self.of[name]) for name in self.of if name in earlier.of)
