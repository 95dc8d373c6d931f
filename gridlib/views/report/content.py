"""What the report shows, as plain data. Cells, means and winners all come from here."""

import dataclasses
import math
import re
import time
from collections.abc import Callable, Sequence
from typing import Any

from ...errors import UsageError
from ...experiment.state import FAILURES, HALTED
from ...experiment.tags import REPETITION
from ...metrics.names import matching
from ...ranking.configs import SEED, fitting_over, folded_keys, varied_keys
from ...ranking.objective import MAX, MIN, direction_of, objective_for, overruled
from ...ranking.statistics import SPREADS, number_in
from ...tables.arrange.arrange import arrange, block_of
from ...tables.arrange.folding import folded_rows, refuse_wrong_means
from ...tables.arrange.marks import with_marks
from ...tables.arrange.parameter_columns import parameter_columns
from ...tables.arrange.winners import marked
from ...tables.columns import PARAMETER, Column, meta_column
from ...tables.importance import effects
from ...tables.measure.histories import ShownHistory
from ...tables.row import Row, annotation_kinds, hours_text, total
from ...tables.table import Table, counts
from ...text import duration_text, one_line, short_floats, without_escapes
from ..notes import notes_of
from .curves import ALL_POINTS, curves_of

_HELD_OUT = re.compile(r"(val|valid|validation|eval|dev|test)[._/]", re.IGNORECASE)

Data = dict[str, Any]


def content_of(table: Table, history: Callable[[Row], ShownHistory]) -> Data:
    if not table.rows:
        raise UsageError("No XP matches, so there is nothing to report.")
    options = dataclasses.fields(table.options)
    ignored = [option for option in options if not option.metadata["in_reports"]]
    table = table.with_options(**{option.name: option.default for option in ignored})
    arrange(table, strict=True)  # It refuses an option that names nothing.
    mains = dict.fromkeys(row.main for row in table.rows)
    room = ALL_POINTS // len(table.rows)
    title = table.with_options(over=()).title()
    stages = [_stage(block_of(table._replace(later=()), main), history, room) for main in mains]
    problems = dict.fromkeys(stage.pop("problem") for stage in stages)
    notes = notes_of(table._replace(savings=()), problems)
    return {
        "name": one_line(table.name),
        "title": _shown(title.removeprefix(f"{table.name}: ")),
        "made": time.strftime("%Y-%m-%d %H:%M %Z"),
        "states": list(counts(table.all_rows).items()),
        "savings": list(map(_shown, table.savings)),
        "cost": _cost(table.rows),
        "notes": [{"grave": note.grave, "text": _shown(note.text)} for note in notes],
        "stages": stages,
    }


def _stage(table: Table, history: Callable[[Row], ShownHistory], room: int) -> Data:
    rows = table.rows
    singles = table.with_options(over=(), cost=True)
    metrics = [column for column in arrange(singles).columns if not (column.meta or column.field)]
    goal = _goal(table, [column.name for column in metrics])
    declared = objective_for(goal, table.objectives) if goal else None
    asked = table.options.over or fitting_over(declared.over if declared else (), rows)
    seeds = [k.removeprefix("@") for k in varied_keys(rows) if SEED.fullmatch(k) or k == REPETITION]
    over = asked or seeds
    problem = ""
    try:
        refuse_wrong_means(table, over)
    except UsageError as error:
        problem = str(error)
        over = asked = ()
    configs = folded_rows(table, over)
    keys = varied_keys(rows, folded_keys(over, rows))
    repeated = sum(len(config.members) > 1 for config in configs)
    first = _config(rows[0])
    return {
        "name": one_line(rows[0].stage or rows[0].main),
        "cost": _cost(rows),
        "goal": goal,
        "curves": curves_of(rows, history, room, goal),
        "isFresh": all(row.is_fresh for row in rows),
        "isSorted": bool(table.options.sort),
        "effects": [
            (c.name, {way: effects(configs, keys, c, way) for way in _ways(table, c)})
            for c in metrics
        ],
        "single": _sheet(singles),
        "means": _sheet(singles.with_options(over=over)) if over else None,
        "over": f"over {', '.join(over)}",
        "spread": SPREADS[table.options.spread or "ci95"],
        # A mean of three seeds is no match for the luckiest of many single runs.
        "opensWithMeans": bool(asked) or 2 * repeated > len(configs),
        "config": list(first.items()),
        "xps": {row.index: _details(row, first) for row in rows},
        "problem": problem,
    }


def _ways(table: Table, column: Column) -> list[str]:
    """If it is not known which way a metric is better, the reader chooses."""
    known = direction_of(column.name, table.objectives)
    return [known] if known else [MIN, MAX]


def _goal(table: Table, names: Sequence[str]) -> str | None:
    """The metric that the page opens with: one that was named, or else a held-out one."""
    declared = sorted(table.objectives, key=lambda objective: not objective.call)
    words = [table.options.sort, table.best, *(objective.metric for objective in declared)]
    named = [name for word in words if word for name in matching(word, names)]
    directed = [name for name in names if direction_of(name, table.objectives)]
    directed.sort(key=lambda name: not _HELD_OUT.match(name))
    others = [name for name in names if name not in ("epoch", "step")]
    return next(iter([*named, *directed, *others]), None)


def _sheet(table: Table) -> Data:
    """A table with the terminal's own cells."""
    rows, arranged, *_ = arrange(table)
    over = table.options.over
    named = parameter_columns(rows, over)
    if not named or (not over and any(row.label for row in rows)):
        named.insert(0, meta_column("name"))
    columns = [
        *(c for c in arranged if c.meta in ("index", "grid", "sig", "state")),
        *named,
        *map(meta_column, () if over else annotation_kinds(rows)),
        *(c for c in arranged if not c.meta and (not c.field or any(map(c.value, rows)))),
    ]
    unsorted = folded_rows(table, over)
    places = {row.index: place for place, row in enumerate(rows)}

    def winner(column: Column, way: str) -> int | None:
        best = marked(_directed(table, column, way), unsorted, column)
        return next((places[row.index] for row in best), None)

    def bold(column: Column, way: str) -> list[int]:
        if not direction_of(column.name, table.objectives):
            (column,) = with_marks(_directed(table, column, way), unsorted, [column])
        return sorted(places[index] for index in column.best)

    def described(column: Column) -> Data:
        is_metric = not (column.meta or column.field)
        ways = _ways(table, column) if is_metric else []
        return {
            "name": one_line(column.name),
            "title": one_line(column.name) if is_metric else column.title,
            "kind": column.meta or ("metric" if is_metric else "cost"),
            "isText": column.align == "<",
            "way": direction_of(column.name, table.objectives) if is_metric else None,
            "winners": {way: winner(column, way) for way in ways},
            "bold": {way: bold(column, way) for way in ways},
        }

    return {"columns": list(map(described, columns)), "rows": [_line(row, columns) for row in rows]}


def _directed(table: Table, column: Column, way: str) -> Table:
    return table._replace(objectives=overruled(table.objectives, {column.name: way}))


def _line(row: Row, columns: Sequence[Column]) -> Data:
    return {
        "name": _shown(row.short_name),
        "xps": [run.index for run in row.runs],
        "earlierXps": [run.index for run in row.earlier_runs],
        "isFaded": any(run.state in HALTED or run.is_superseded for run in row.runs),
        "hasFailed": all(run.state in FAILURES for run in row.runs),
        "cells": [column.cell(row) for column in columns],
        "numbers": [_number(column, row) for column in columns],
    }


def _number(column: Column, row: Row) -> float | None:
    """To sort, filter and place it by."""
    if column.meta == PARAMETER:
        number = number_in(row.parameters.get(column.path[0]))
    elif column.meta:
        return row.index if column.meta == "index" else None
    else:
        number = number_in(column.value(row))
    return number if math.isfinite(number or 0) else None


def _details(row: Row, first: dict[str, str]) -> Data:
    """Its config is given by how it differs from the `first`, since most of it is the same."""
    config = _config(row)
    return {
        "sig": row.sig,
        "name": _shown(row.short_name),
        "state": row.state.value,
        "stateText": row.state_text,
        "note": without_escapes(row.note),
        "remarks": [_shown(remark) for remark in (row.silence, *row.remarks) if remark],
        "tags": list(map(one_line, row.tags)),
        "notes": list(map(without_escapes, row.notes)),
        "code": " then ".join(reversed(row.all_code)),
        "cost": _cost([row]),
        "config": [(k, config.get(k)) for k in first | config if config.get(k) != first.get(k)],
    }


def _cost(rows: Sequence[Row]) -> Data:
    seconds = total([row.elapsed_s for row in rows])
    hours = total([row.gpu_hours for row in rows])
    return {
        "time": None if seconds is None else duration_text(seconds),
        "gpu": hours_text(hours) if hours else None,
        "unknown": sum(row.elapsed_s is not None and row.gpu_hours is None for row in rows),
    }


def _config(row: Row) -> dict[str, str]:
    return {key: without_escapes(str(value)) for key, value in row.parameters.items()}


def _shown(text: str) -> str:
    return one_line(short_floats(text))
