"""The numbers of one column: each cell's mean and interval, and its test."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from ...ranking.significance import Rivals
from ...ranking.statistics import Estimate
from ...ranking.units import estimate_over_units, unit_of
from ..arrange.marks import whole_sample
from .picks import Metric, Pick


class Cell(NamedTuple):
    metric: str
    pick: Pick
    estimate: Estimate | None
    """Over the seeds that have completed, if any has."""
    seeds: int
    """How many it should have."""
    is_whole: bool
    is_bold: bool = False
    p: float | None = None
    uncorrected_p: float | None = None

    @property
    def n(self) -> int:
        return self.estimate.n if self.estimate else 0

    def as_json(self) -> dict[str, Any]:
        row, *per = self.pick.place.values()
        mean, margin, _ = self.estimate or Estimate(math.nan, None, 0)
        has_interval = margin is not None and math.isfinite(margin)
        return {
            "row": row,
            "column": per[0] if per else self.metric,
            "metric": self.metric,
            "mean": mean if self.estimate else None,
            "low": mean - (margin or 0) if has_interval else None,
            "high": mean + (margin or 0) if has_interval else None,
            "n": self.n,
            "of": self.seeds,
            "bold": self.is_bold,
            "p": self.p,
            "uncorrected_p": self.uncorrected_p,
            "fresh": self.pick.is_fresh,
            "chosen": dict(self.pick.chosen),
            "sigs": [run.sig for run in self.pick.runs],
        }


class TestedColumn(NamedTuple):
    cells: list[Cell]
    rivals: Rivals
    """It names the cells by their positions."""
    baseline: int | None


def tested(picks: Sequence[Pick], metric: Metric, baseline: int | None) -> TestedColumn:
    """Each `p` is against the pick at the position `baseline`, or else against the best."""
    units = [[unit_of(run, pick.unit) for run in pick.runs] for pick in picks]
    samples = [
        whole_sample(pick.runs, of_runs, metric.column)
        for pick, of_runs in zip(picks, units, strict=True)
    ]
    rivals = Rivals(samples, metric.objective)
    reference = next(iter(rivals.order), None) if baseline is None else baseline
    cells = []
    for place, pick in enumerate(picks):
        shown = _estimate(pick, metric)
        is_whole = samples[place] is not None
        cell = Cell(metric.column.name, pick, shown, len(set(units[place])), is_whole)
        if reference in rivals.order and place in rivals.order and place != reference:
            alone = rivals.difference(place, reference).p
            cell = cell._replace(p=rivals.p(place, reference), uncorrected_p=alone)
        cells.append(cell._replace(is_bold=place in rivals.bold))
    return TestedColumn(cells, rivals, baseline)


def _estimate(pick: Pick, metric: Metric) -> Estimate | None:
    done = (run for run in pick.runs if run.completed)
    return estimate_over_units((unit_of(run, pick.unit), metric.column.value(run)) for run in done)
