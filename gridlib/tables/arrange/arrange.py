"""From a Table to the rows and columns that a view shows: folded, sorted, cut and marked."""

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ...errors import UsageError, unknown
from ...metrics.names import direction, matching, the_one
from ...ranking.statistics import number_in
from ...text import short_floats
from ..columns import COST, ON_REQUEST, Column, found_in
from ..row import Row
from ..table import Table
from .folding import fold_rows, folded_keys, parameter_names
from .parameter_columns import are_narrower, has_long_names, parameter_columns
from .pivot import pivot_keys, pivoted


class Arranged(NamedTuple):
    rows: list[Row]
    columns: list[Column]
    problems: list[str]
    """Names that fit nothing. While XPs run, such a metric may be yet to come."""
    blocks: Sequence[tuple[str, "Arranged"]] = ()
    """If there are several mains: each one's heading, and its rows with columns of their own."""


def arrange(table: Table, strict: bool = False, by_parameter: bool = False) -> Arranged:
    """A `strict` one is for exports: it has only real XPs, and raises its problems.

    With `by_parameter`, each varied parameter has a column even where names are short.
    """
    table = table._replace(later=()) if strict else table
    if table.options.pivot and table.rows:
        keys = set(pivot_keys(table.options.pivot, table.rows))
        rows = [row for row in table.rows if keys <= row.parameters.keys()]
        table = table._replace(rows=rows, later=(), headings={})
    # The explorer's columns may be for one main, and must not hide what the others measure.
    others = [
        c
        for main in table.headings
        if not (own := block_of(table, main)).metrics
        for c in found_in(own.rows)
    ]
    metrics = {column.name: column for column in (*others, *table.metrics)} if table.metrics else {}
    widened = table._replace(metrics=list(metrics.values())) if others else table
    whole = _arranged(widened, by_parameter)
    if whole.problems and strict:
        raise UsageError(whole.problems[0])
    if not table.headings:
        return whole
    blocks = [
        (short_floats(t), _arranged(block_of(table, main))) for main, t in table.headings.items()
    ]
    blocks = [(title, block) for title, block in blocks if block.rows]
    best: dict[str, set[int]] = defaultdict(set)
    for column in (column for _, block in blocks for column in block.columns):
        best[column.name].update(column.best)
    columns = [Column(("main",), "", "main", align="<", meta="main")]
    columns += [replace(column, best=best[column.name]) for column in whole.columns]
    return Arranged([row for _, own in blocks for row in own.rows], columns, whole.problems, blocks)


def block_of(table: Table, main: str) -> Table:
    """One main's part, with the options and columns that fit it."""
    rows, later = ([row for row in own if row.main == main] for own in (table.rows, table.later))
    names = parameter_names(rows)
    over = [word for word in table.options.over if word == "repetition" or matching(word, names)]
    metrics = [c for c in table.metrics if any(c.value(row) is not None for row in rows)]
    options = replace(table.options, over=over)
    return table._replace(rows=rows, later=later, metrics=metrics, options=options, headings={})


def _arranged(table: Table, by_parameter: bool = False) -> Arranged:
    options, problems, meta = table.options, [], table.meta
    rows, folded = table.rows, list[str]()
    if options.over and rows:
        folded = folded_keys(options.over, parameter_names(rows))
        rows = fold_rows(rows, options.over, options.spread, table.versions)
    if options.over:
        meta = [column for column in meta if column.meta not in ("index", "grid", "sig", "sid")]
        meta = [replace(c, title="n", align=">") if c.meta == "state" else c for c in meta]
    columns = [replace(c, digits=options.digits) for c in table.metrics or found_in(rows)]
    metrics = {column.name: column for column in columns}
    if options.sort and rows:
        try:
            rows = _sorted(rows, options.sort, metrics, table)
        except UsageError as error:
            problems.append(str(error))
    if options.columns:
        found = {w: matching(w, metrics) or matching(w, ON_REQUEST) for w in options.columns}
        problems += [str(unknown("metric", word, metrics)) for word in found if not found[word]]
        chosen = dict.fromkeys(name for names in found.values() for name in names)
        columns = [(ON_REQUEST | metrics)[name] for name in chosen]
    problems += [table.problem] if table.problem else []
    if options.pivot and rows:
        columns = columns if options.columns else _compared(columns, table)
        rows, meta, columns = pivoted(rows, columns, pivot_keys(options.pivot, rows), folded)
        ways = [direction(column.path[0], table.directions) for column in columns]
    else:
        columns += [column for column in COST if options.cost and column not in columns]
        ways = [None if c.field else direction(c.name, table.directions) for c in columns]
        is_wanted = by_parameter or (not table.headings and has_long_names(rows))
        if is_wanted and not any(row.label for row in rows if not row.members):
            own = parameter_columns(rows, folded)
            if own and (by_parameter or are_narrower(own, rows)):
                own += [Column(("name",), "", "", align="<", meta="later")] * bool(table.later)
                meta = [new for c in meta for new in (own if c.meta == "name" else [c])]
    columns = [_with_best(c, rows, way) for c, way in zip(columns, ways, strict=True)]
    return Arranged([*rows, *table.later][: options.top], meta + columns, problems)


def _compared(columns: list[Column], table: Table) -> list[Column]:
    """For a pivot: the metric that the options name, or else those that have a best."""
    named = matching(table.options.sort or table.options.best or "", [c.name for c in columns])
    directed = [column for column in columns if direction(column.name, table.directions)]
    return [column for column in columns if column.name in named] or directed or columns


def _with_best(column: Column, rows: Sequence[Row], way: str | None) -> Column:
    if not way:
        return column
    values = {row.index: number_in(column.value(row)) for row in rows if row.may_be_best}
    numbers = [value for value in values.values() if value is not None]
    best = (min if way == "min" else max)(itertools.filterfalse(math.isnan, numbers), default=None)
    shown = (row for row in rows if column.value(row) is not None)
    if best is None or len(list(itertools.islice(shown, 2))) < 2:
        return column  # One value alone is not the best of anything.
    return replace(column, best={row for row, value in values.items() if value == best})


def _sorted(rows: Sequence[Row], word: str, metrics: dict[str, Column], table: Table) -> list[Row]:
    """The best first, where there is a best. Rows without a value go last either way."""
    if not matching(word, [*metrics, *parameter_names(rows)]):
        metrics = ON_REQUEST | metrics
    names = metrics if matching(word, metrics) else {**parameter_names(rows), **metrics}
    name = the_one(word, names)
    descending = name in metrics and direction(name, table.directions) == "max"
    valued: list[tuple[Any, Row]] = []
    rest = []
    for row in rows:
        value = metrics[name].value(row) if name in metrics else row.parameters.get(name)
        number = number_in(value)
        if value is None or (number is not None and math.isnan(number)):
            rest.append(row)
        else:
            valued.append(((1, str(value)) if number is None else (0, number), row))
    valued.sort(key=lambda item: item[0], reverse=descending != table.options.reverse)
    return [row for _, row in valued] + rest
