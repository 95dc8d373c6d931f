"""From a Table and its CompareOptions to all that the views of a comparison draw."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...errors import UsageError, unknown
from ...metrics.names import matching, the_one
from ...ranking.objective import needed_objective
from ...ranking.statistics import number_in
from ...text import one_line
from ..arrange.arrange import Arranged
from ..arrange.parameter_columns import parameter_column
from ..arrange.pivot import filled_column, laid_out
from ..columns import Column, format_for
from ..row import Row
from ..table import Table
from .captions import Shared, caveats_of, notes_for
from .cells import Cell, TestedColumn, tested
from .options import CompareOptions, baseline_among, refuse_flattery
from .picks import Metric, picks
from .sentences import name_of_column, sentence
from .stages import Pipeline


class Findings(NamedTuple):
    table: Table
    metrics: list[Metric]
    arranged: Arranged
    placed: list[dict[int, Cell]]
    """For each column after the side, its cells by their lines."""
    summary: str
    sentences: list[str]
    """One for each column."""
    caveats: list[str]
    """They go wherever the table goes."""
    notes: list[str]
    """For the author alone."""

    @property
    def cells(self) -> list[Cell]:
        return [cell for column in self.placed for cell in column.values()]


class _Part(NamedTuple):
    """One column."""

    metric: Metric
    top: str
    lines: list[int]
    """The line of each cell."""
    tested: TestedColumn

    @property
    def by_line(self) -> dict[int, Cell]:
        return dict(zip(self.lines, self.tested.cells, strict=True))


def findings_of(table: Table, asked: CompareOptions) -> Findings:
    rows = [row for row in table.rows if not row.is_superseded]
    if table.problem or not rows:
        raise UsageError(table.problem or "No XP matches, so there is nothing to compare.")
    pipeline = Pipeline(rows, table.options.over, table.objectives)
    names = dict.fromkeys(_metric_name(word, pipeline, table) for word in asked.metrics)
    chooser = asked.select and _metric_name(asked.select, pipeline, table)
    refuse_flattery(table, list(names), chooser)
    metrics = [_metric(name, pipeline, table) for name in names]
    select = _metric(chooser, pipeline, table) if chooser else None
    placed = [
        replace(rows[0], config=one.place, delta=[], of_inputs={}, metrics={name: one})
        for name, metric in zip(names, metrics, strict=True)
        for one in picks(pipeline, metric, asked.sides, select)
    ]
    lines, below = laid_out(placed, [asked.rows], asked.per)
    baseline = baseline_among(asked.baseline, [line.config[asked.rows] for line in lines])
    parts = [part for metric in metrics for part in _parts(metric, below, baseline)]
    cells = [cell for part in parts for cell in part.tested.cells]
    side = replace(parameter_column(asked.rows, lines), title=one_line(asked.rows))
    shared = Shared.of(cells)
    columns = [_column(part, lines, shared, table) for part in parts]
    runs = (run for cell in cells for run in cell.pick.runs)
    behind = {row for run in runs for row in pipeline.lineage(run)}
    used = table._replace(rows=[row for row in rows if row in behind])
    return Findings(
        table=table.with_options(pivot=asked.sides),
        metrics=metrics,
        arranged=Arranged(lines, [side, *columns], []),
        placed=[part.by_line for part in parts],
        summary=shared.summary(),
        sentences=[sentence(part.tested) for part in parts],
        caveats=list(map(one_line, caveats_of(cells, metrics, select, used))),
        notes=list(map(one_line, notes_for(cells, used, table))),
    )


def _metric_name(word: str, pipeline: Pipeline, table: Table) -> str:
    if matching(word, pipeline.metrics):
        return the_one(word, pipeline.metrics)
    message = str(unknown("metric", word, pipeline.metrics))
    if pipeline.lacks_inputs():
        message += " If an input has it, name that one's grid too, and keep it with the patterns."
    if not all(row.is_done for row in table.all_rows):
        message += f" It may be yet to come: {table.standing()}"
    raise UsageError(message)


def _metric(name: str, pipeline: Pipeline, table: Table) -> Metric:
    column = pipeline.metrics[name]
    stages = [
        stage
        for stage in pipeline.stages.values()
        if any(number_in(column.value(row)) is not None for row in stage.rows)
    ]
    if not stages:
        raise UsageError(f"{name} is no number in any XP. Name another metric.")
    return Metric(column, needed_objective(name, table.objectives), stages)


def _parts(metric: Metric, below: Mapping[str, list[Row]], baseline: int | None) -> Iterator[_Part]:
    name = metric.column.name
    for top, placed in below.items():
        by_line = {row.index: row.metrics[name] for row in placed if name in row.metrics}
        lines = list(by_line)
        # A column that lacks the baseline gets a position that no cell has, and so has no p.
        reference = None if baseline is None else [*lines, baseline].index(baseline)
        if lines:
            yield _Part(metric, top, lines, tested(list(by_line.values()), metric, reference))


def _column(part: _Part, lines: Sequence[Row], shared: Shared, table: Table) -> Column:
    by_line = part.by_line
    estimates = {line: cell.estimate for line, cell in by_line.items() if cell.estimate}
    column = filled_column(lines, part.metric.column, part.top, estimates)
    per = name_of_column(part.tested.cells[0])
    margins = [margin for _, margin, _ in estimates.values() if margin and math.isfinite(margin)]
    remarks = {line: shared.remark_on(cell, table) for line, cell in by_line.items()}
    return replace(
        column,
        group="" if per is None else column.group,
        title=column.group if per is None else per,
        format=format_for(margins) if margins else "",
        digits=table.options.digits,
        align="<" if any(remarks.values()) else ">",
        best={line for line, cell in by_line.items() if cell.is_bold},
        has_direction=True,
        remarks={line: remark for line, remark in remarks.items() if remark},
    )
