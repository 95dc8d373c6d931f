"""What the user asks to compare, and the questions that have no honest answer."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ...errors import UsageError, unknown
from ...metrics.names import matching
from ..arrange.folding import refuse_chosen_seeds
from ..arrange.winners import MAY_LACK_SEEDS
from ..table import Table

COMPARING_OPTIONS = ("over", "best", "last", "maximize", "minimize", "digits")
"""Those of the table's options that a comparison takes."""


@dataclass(frozen=True)
class CompareOptions:
    metrics: Sequence[str]
    rows: str
    per: str | None = None
    baseline: Any = None
    select: str | None = None

    def __post_init__(self) -> None:
        if not self.metrics:
            raise UsageError('Name the metric to compare, as in "test.accuracy".')
        for side in (self.rows, self.per) if self.per else (self.rows,):
            if not (isinstance(side, str) and side) or "," in side:
                raise UsageError(f"--rows and --per take one parameter each, not {side!r}.")

    @property
    def sides(self) -> list[str]:
        return [self.rows, self.per] if self.per else [self.rows]


def refuse_flattery(table: Table, reported: Sequence[str], select: str | None) -> None:
    """Whatever picks runs by the reported metric also picks their luck."""
    if select in reported:
        raise UsageError(
            f"Selecting by {select}, which is reported, would flatter each cell. Give --select a "
            "metric of other data, such as the validation set's, or replicate the winners."
        )
    for pattern in table.row_filter.metric_patterns:
        word = re.split("[=<>!]", pattern.lstrip("! "))[0].strip()
        if matching(word, reported):
            raise UsageError(
                f"The pattern {pattern!r} chooses by the reported metric, which would flatter the "
                "cells. Choose by parameters, or with --select."
            )
    if table.row_filter.by_state:
        raise UsageError(MAY_LACK_SEEDS)
    refuse_chosen_seeds(table, table.options.over or ["seed"])


def baseline_among(baseline: Any, values: Sequence[Any]) -> int | None:
    """Its position. From a command line it is text, so `1e-3` is 0.001, and `true` is True."""
    if baseline is None:
        return None
    for spelt in (str, _loosely):
        texts = list(map(spelt, values))
        if spelt(baseline) in texts:
            return texts.index(spelt(baseline))
    raise unknown("baseline", str(baseline), map(str, values))


def _loosely(value: Any) -> str:
    try:
        return str(float(str(value)))
    except ValueError:
        return str(value).lower()
