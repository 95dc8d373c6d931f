"""The report's tables, of XPs and of means. Their cells are the terminal's own."""

import math
from collections import Counter
from collections.abc import Sequence

from ...experiment.state import FAILURES, HALTED
from ...ranking.objective import direction_of, objective_for
from ...ranking.statistics import Estimate, number_in
from ...tables.arrange.arrange import Arranged
from ...tables.arrange.marks import with_marks
from ...tables.arrange.parameter_columns import parameter_column, parameter_columns
from ...tables.arrange.winners import unbeaten
from ...tables.columns import PARAMETER, Column, meta_column
from ...tables.row import Row, annotation_kinds
from ...tables.table import Table
from ...text import count, one_line
from .stages import Data, ReportedStage, directed


def sheet_of(stage: ReportedStage, table: Table, arrangement: Arranged) -> Data:
    """`table` is the stage's `singles`, or its `means`."""
    rows, arranged, *_ = arrangement
    over = table.options.over
    named = parameter_columns(rows, over)
    named += [parameter_column(key, rows) for key in stage.of_inputs]
    is_labelled = not over and any(row.label for row in rows)
    if is_labelled or not (stage.varied or stage.of_inputs):
        named.insert(0, meta_column("name"))
    columns = [
        *(c for c in arranged if c.meta in ("index", "grid", "sig", "state")),
        *named,
        *map(meta_column, () if over else annotation_kinds(rows)),
        *(c for c in arranged if not c.meta and (not c.field or any(map(c.value, rows)))),
    ]
    return {
        "columns": [_column(stage, table, rows, column) for column in columns],
        "rows": [_line(stage, row, columns) for row in rows],
    }


def _column(stage: ReportedStage, table: Table, rows: Sequence[Row], column: Column) -> Data:
    described = {"name": one_line(column.name), "isText": column.align == "<"}
    if column.meta or column.field:
        return described | {"title": column.title, "kind": column.meta or "cost"}
    unsorted = stage.configs if table.options.over else stage.rows

    def bold(way: str) -> list[int]:
        marks = column
        if not direction_of(column.name, table.objectives):
            (marks,) = with_marks(directed(table, column, way), unsorted, [column])
        return sorted(marks.best)

    return described | {
        "title": one_line(column.name),
        "kind": "metric",
        "way": direction_of(column.name, table.objectives),
        "bold": {way: bold(way) for way in stage.ways(column)},
        "unranked": _unranked(rows, column) if table.options.over else {},
        "beaten": _beaten(table, rows, column) if table.options.over else [],
    }


def _unranked(rows: Sequence[Row], column: Column) -> dict[int, str]:
    """By their first XPs, why some means are not ranked although all their runs have completed."""
    reasons = {}
    for row in (row for row in rows if not _why_not_whole(row)):
        scores = list(map(column.score, row.members))
        diverged = sum(score is not None and math.isnan(score) for score in scores)
        runs = count(len(scores), "run")
        if diverged:
            reasons[row.index] = f"{diverged} of {runs} ended in NaN"
        elif None in scores:
            reasons[row.index] = f"{scores.count(None)} of {runs} lacked this metric"
    return reasons


def _beaten(table: Table, rows: Sequence[Row], column: Column) -> list[int]:
    """Those that are out of a playoff. With fewer seeds, their means may be the luckier."""
    objective = objective_for(column.name, table.objectives)
    if not objective:
        return []
    left = unbeaten([row.choosing_runs for row in rows], objective)
    return [row.index for row, runs in zip(rows, left, strict=True) if not (runs or row.is_fresh)]


def _why_not_whole(row: Row) -> str:
    lacking = (run for run in row.members if not run.may_win)
    states = Counter("overran a stop" if run.has_overrun else run.state_text for run in lacking)
    if len(row.members) == 1:
        return "".join(states)
    return ", ".join(f"{number} of {len(row.members)} {state}" for state, number in states.items())


def _line(stage: ReportedStage, row: Row, columns: Sequence[Column]) -> Data:
    name = stage.name_of(row)
    line = {
        "name": name,
        "xps": [run.index for run in row.runs],
        "isFaded": any(run.state in HALTED or run.is_superseded for run in row.runs),
        "hasFailed": all(run.state in FAILURES for run in row.runs),
        "isFresh": row.is_fresh,
        "mayWin": all(run.may_win for run in row.runs),
        "cells": [name if column.meta == "name" else column.cell(row) for column in columns],
        "numbers": [_number(column, row) for column in columns],
    }
    if not row.members:
        return line
    return line | {
        "earlierXps": [run.index for run in row.earlier_runs],
        "margins": [_margin(column, row) for column in columns],
        "unranked": _why_not_whole(row),
    }


def _number(column: Column, row: Row) -> float | None:
    """To sort, filter and place it by."""
    if column.meta == PARAMETER:
        number = number_in(row.parameters.get(column.path[0]))
    elif column.meta:
        completed = row.completed if row.members else None
        return {"index": row.index, "state": completed}.get(column.meta)
    else:
        number = number_in(column.value(row))
    return number if math.isfinite(number or 0) else None


def _margin(column: Column, row: Row) -> float:
    value = None if column.meta else column.value(row)
    margin = value.margin if isinstance(value, Estimate) else None
    return float(f"{margin:.4g}") if margin and math.isfinite(margin) else 0
