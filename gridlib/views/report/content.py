"""What the report shows, as plain data. Cells, means and winners all come from here."""

import math
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from ...errors import UsageError
from ...experiment.state import FAILURES, HALTED
from ...metrics.names import direction, matching
from ...ranking.statistics import SPREADS, number_in
from ...tables.arrange.arrange import Arranged, arrange, block_of
from ...tables.arrange.folding import fold_rows, folded_keys, parameter_names, varied_keys
from ...tables.arrange.parameter_columns import parameter_columns
from ...tables.assemble.cost import hours_text, total
from ...tables.columns import PARAMETER, Column
from ...tables.importance import effects
from ...tables.measure.best_entry import best_position
from ...tables.measure.histories import History
from ...tables.row import Row
from ...tables.table import Table, counts
from ...text import duration_text, one_line, short_floats, without_escapes
from ..notes import notes_of
from .curves import ALL_POINTS, curves_of

_SEED = re.compile(r"(.*[._])?seed|@repetition")
_HELD_OUT = re.compile(r"(val|valid|validation|eval|dev|test)[._/]", re.IGNORECASE)

Data = dict[str, Any]


def content_of(table: Table, history: Callable[[Row], History]) -> Data:
    if not table.rows:
        raise UsageError("No XP matches, so there is nothing to report.")
    table = table._replace(options=replace(table.options, top=None, pivot=()))
    arrange(table, strict=True)  # It refuses an option that names nothing.
    mains = dict.fromkeys(row.main for row in table.rows)
    blocks = [block_of(table._replace(later=()), main) for main in mains]
    room = ALL_POINTS // len(table.rows)
    title = table._replace(options=replace(table.options, over=())).title()
    notes = notes_of(table._replace(savings=()), ())
    return {
        "name": one_line(table.name),
        "title": _shown(title.removeprefix(f"{table.name}: ")),
        "made": time.strftime("%Y-%m-%d %H:%M %Z"),
        "states": list(counts(table.all_rows).items()),
        "savings": list(map(_shown, table.savings)),
        "cost": _cost(table.rows),
        "notes": [{"grave": note.grave, "text": _shown(note.text)} for note in notes],
        "stages": [_stage(block, history, room) for block in blocks],
    }


def _stage(table: Table, history: Callable[[Row], History], room: int) -> Data:
    rows, options = table.rows, table.options
    seeds = [key for key in varied_keys(rows) if _SEED.fullmatch(key)]
    over = options.over or ["repetition" if key[0] == "@" else key for key in seeds]
    configs = fold_rows(rows, over) if over else rows
    folded = folded_keys(over, parameter_names(rows)) if over else []
    keys = varied_keys(rows, folded)
    singles = _with_cost(table, ())
    metrics = [c for c in singles.columns if not (c.meta or c.field)]
    ways = {c.name: direction(c.name, table.directions) for c in metrics}
    goal = _goal(table, ways)
    first = _config(rows[0])
    return {
        "name": one_line(rows[0].stage or rows[0].main),
        "cost": _cost(rows),
        "goal": goal,
        "curves": curves_of(rows, history, room, goal),
        "isSorted": bool(options.sort),
        "effects": [
            (c.name, {way: effects(configs, keys, c, way) for way in _ways(ways[c.name])})
            for c in metrics
        ],
        "single": _sheet(singles, [], table.directions),
        "means": _sheet(_with_cost(table, over), folded, table.directions) if over else None,
        "over": f"over {', '.join(over)}",
        "spread": SPREADS[options.spread or "ci95"],
        # A mean of three seeds is no match for the luckiest of many single runs.
        "opensWithMeans": bool(options.over)
        or 2 * sum(bool(r.members[1:]) for r in configs) > len(configs),
        "config": list(first.items()),
        "xps": {row.index: _details(row, first) for row in rows},
    }


def _ways(known: str | None) -> list[str]:
    """If it is not known which way a metric is better, the reader chooses."""
    return [known] if known else ["min", "max"]


def _goal(table: Table, ways: dict[str, str | None]) -> str | None:
    """The metric that the page opens with: one that was named, or else a held-out one."""
    words = filter(None, [table.options.sort, table.options.best, *table.directions])
    named = [name for word in words for name in matching(word, ways)]
    directed = sorted((n for n in ways if ways[n]), key=lambda name: not _HELD_OUT.match(name))
    others = [name for name in ways if name not in ("epoch", "step")]
    return next(iter([*named, *directed, *others]), None)


def _with_cost(table: Table, over: Sequence[str]) -> Arranged:
    return arrange(table._replace(options=replace(table.options, over=over, cost=True)))


def _sheet(table: Arranged, folded: Sequence[str], directions: dict[str, str]) -> Data:
    """A table with the terminal's own cells."""
    rows, arranged, *_ = table
    named = parameter_columns(rows, folded)
    if not named or (not folded and any(row.label for row in rows)):
        named.insert(0, Column(("name",), "", "name", align="<", meta="name"))
    columns = [
        *(c for c in arranged if c.meta in ("index", "grid", "sig", "state")),
        *named,
        *(c for c in arranged if not c.meta and any(c.value(row) for row in rows) >= bool(c.field)),
    ]
    eligible = [row.completed and row.may_be_best for row in rows]

    def described(column: Column) -> Data:
        way = None if column.meta or column.field else direction(column.name, directions)
        values = [
            column.value(row) if is_in else None for row, is_in in zip(rows, eligible, strict=True)
        ]
        return {
            "name": one_line(column.name),
            "title": column.title if column.meta or column.field else one_line(column.name),
            "kind": column.meta or ("cost" if column.field else "metric"),
            "isText": column.align == "<",
            "way": way,
            "winners": {own: best_position(values, own) for own in _ways(way)},
        }

    return {"columns": list(map(described, columns)), "rows": [_line(row, columns) for row in rows]}


def _line(row: Row, columns: Sequence[Column]) -> Data:
    members = row.members or [row]
    return {
        "name": _shown(row.short_name),
        "xps": [member.index for member in members],
        "isFaded": any(own.state in HALTED or own.is_superseded for own in members),
        "hasFailed": all(own.state in FAILURES for own in members),
        "cells": [column.cell(row) for column in columns],
        "numbers": [_number(column, row) for column in columns],
    }


def _number(column: Column, row: Row) -> float | None:
    """To sort, filter and place it by."""
    if column.meta == PARAMETER:
        number = number_in(row.parameters.get(column.path[0]))
    else:
        number = row.index if column.meta == "index" else number_in(column.value(row))
    is_number = column.meta in (None, "index", PARAMETER) and number is not None
    return number if is_number and math.isfinite(number or 0) else None


def _details(row: Row, first: dict[str, str]) -> Data:
    """Its config is given by how it differs from the `first`, since most of it is the same."""
    config = _config(row)
    remarks = [_shown(remark) for remark in (row.silence, *row.remarks) if remark]
    return {
        "sig": row.sig,
        "name": _shown(row.short_name),
        "state": row.state.value,
        "stateText": row.state_text,
        "note": without_escapes(row.note),
        "remarks": remarks,
        "code": " then ".join(reversed(row.all_code)),
        "cost": _cost([row]),
        "config": [(k, config.get(k)) for k in first | config if config.get(k) != first.get(k)],
    }


def _cost(rows: Sequence[Row]) -> Data:
    seconds, hours = total([r.elapsed_s for r in rows]), total([r.gpu_hours for r in rows])
    unknown = sum(row.elapsed_s is not None and row.gpu_hours is None for row in rows)
    return {
        "time": None if seconds is None else duration_text(seconds),
        "gpu": hours_text(hours) if hours else None,
        "unknown": unknown,
    }


def _config(row: Row) -> dict[str, str]:
    return {key: without_escapes(str(value)) for key, value in row.parameters.items()}


def _shown(text: str) -> str:
    return one_line(short_floats(text))
