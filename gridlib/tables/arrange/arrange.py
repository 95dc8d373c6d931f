"""From a Table to the rows and columns that a view shows: folded, sorted, marked and cut."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ...errors import UsageError, unknown
from ...metrics.names import matching, the_one
from ...ranking.configs import fitting_over, parameter_names
from ...ranking.objective import direction_of, objective_for
from ...ranking.statistics import number_in
from ...text import short_floats
from ..columns import COST, ON_REQUEST, USAGE, Column, found_in, meta_column
from ..row import Row
from ..table import Table
from .folding import folded_rows, refuse_wrong_means
from .marks import with_marks
from .parameter_columns import are_narrower, has_long_names, parameter_columns
from .pivot import pivot_keys, pivoted
from .winners import MAY_LACK_SEEDS, best_first

_OF_ONE_XP = ("index", "date", "tags", "sig", "sid")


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
    if strict:
        table = table._replace(later=())
    if table.options.pivot and table.rows:
        keys = set(pivot_keys(table.options.pivot, table.rows))
        rows = [row for row in table.rows if keys <= row.parameters.keys()]
        table = table._replace(rows=rows, later=(), headings={})
    refuse_wrong_means(table, table.options.over)
    whole = _arranged(_with_metrics_of_all_mains(table), by_parameter)
    if whole.problems and strict:
        raise UsageError(whole.problems[0])
    if table.options.over and table.row_filter.by_state:
        whole.problems.append(MAY_LACK_SEEDS)
    if not table.headings:
        return whole
    blocks = []
    best: dict[str, set[int]] = defaultdict(set)
    for main, heading in table.headings.items():
        block = _arranged(block_of(table, main))
        if block.rows:
            blocks.append((short_floats(heading), block))
        for column in block.columns:
            best[column.name].update(column.best)
    rows = [row for _, block in blocks for row in block.rows]
    columns = [replace(column, best=best[column.name]) for column in whole.columns]
    return Arranged(rows, [meta_column("main"), *columns], whole.problems, blocks)


def block_of(table: Table, main: str) -> Table:
    """One main's part, with the options and columns that fit it."""
    rows = [row for row in table.rows if row.main == main]
    later = [row for row in table.later if row.main == main]
    metrics = [c for c in table.metrics if any(c.value(row) is not None for row in rows)]
    block = table._replace(rows=rows, later=later, metrics=metrics, headings={})
    return block.with_options(over=fitting_over(table.options.over, rows))


def _with_metrics_of_all_mains(table: Table) -> Table:
    """The explorer's columns may be for one main, and must not hide what the others measure."""
    if not (table.metrics and table.headings):
        return table
    blocks = [block_of(table, main) for main in table.headings]
    others = [column for block in blocks if not block.metrics for column in found_in(block.rows)]
    metrics = {column.name: column for column in (*others, *table.metrics)}
    return table._replace(metrics=list(metrics.values()))


def _arranged(table: Table, by_parameter: bool = False) -> Arranged:
    options = table.options
    problems = []
    rows = unsorted = folded_rows(table, options.over)
    columns = [replace(c, digits=options.digits) for c in table.metrics or found_in(rows)]
    metrics = {column.name: column for column in columns}
    if options.sort and rows:
        try:
            rows = _sorted(table, rows, options.sort, metrics)
        except UsageError as error:
            problems.append(str(error))
    if options.columns:
        found = {w: matching(w, metrics) or matching(w, ON_REQUEST) for w in options.columns}
        problems += [str(unknown("metric", word, metrics)) for word in found if not found[word]]
        chosen = dict.fromkeys(name for names in found.values() for name in names)
        columns = [(ON_REQUEST | metrics)[name] for name in chosen]
    if table.problem:
        problems.append(table.problem)
    if options.pivot and rows:
        columns = columns if options.columns else _compared(table, columns)
        rows, columns = pivoted(table, rows, columns)
    else:
        if options.cost:
            columns += [column for column in COST if column not in columns]
        if options.usage:  # They come first, or a narrow screen would have no room for them.
            measured = [c for c in USAGE if any(c.value(row) is not None for row in rows)]
            columns = list(dict.fromkeys([*measured, *columns]))
        columns = with_marks(table, unsorted, columns)
        columns = _leading_columns(table, rows, by_parameter) + columns
    return Arranged([*rows, *table.later][: options.top], columns, problems)


def _leading_columns(table: Table, rows: Sequence[Row], by_parameter: bool) -> list[Column]:
    leading = table.meta
    if table.options.over:
        leading = [c for c in leading if c.meta not in _OF_ONE_XP]
        leading = [replace(c, title="n", align=">") if c.meta == "state" else c for c in leading]
    is_wanted = by_parameter or (not table.headings and has_long_names(rows))
    if not is_wanted or any(row.label for row in rows if not row.members):
        return leading
    parameters = parameter_columns(rows, table.options.over)
    if not (parameters and (by_parameter or are_narrower(parameters, rows))):
        return leading
    if table.later:
        parameters.append(Column(("name",), "", "", align="<", meta="later"))
    return [new for c in leading for new in (parameters if c.meta == "name" else [c])]


def _compared(table: Table, columns: list[Column]) -> list[Column]:
    """For a pivot: the metric that the options name, or else those that have a best."""
    named = matching(table.options.sort or table.options.best or "", [c.name for c in columns])
    directed = [column for column in columns if direction_of(column.name, table.objectives)]
    return [column for column in columns if column.name in named] or directed or columns


def _sorted(table: Table, rows: list[Row], word: str, metrics: Mapping[str, Column]) -> list[Row]:
    """The best first, where there is a best. Rows without a value go last either way."""
    parameters = parameter_names(rows)
    if not matching(word, [*metrics, *parameters]):
        metrics = {**ON_REQUEST, **metrics}
    name = the_one(word, metrics if matching(word, metrics) else {**parameters, **metrics})
    objective = objective_for(name, table.objectives)
    if name in metrics and objective:
        return best_first(table, rows, metrics[name], objective)
    keys: dict[Row, tuple[bool, Any]] = {}
    for row in rows:
        value = metrics[name].value(row) if name in metrics else row.parameters.get(name)
        number = number_in(value)
        if number is None and value is not None:
            keys[row] = True, str(value)  # Text comes after numbers.
        elif number is not None and not math.isnan(number):
            keys[row] = False, number
    ordered = sorted(keys, key=keys.__getitem__, reverse=table.options.reverse)
    return ordered + [row for row in rows if row not in keys]
