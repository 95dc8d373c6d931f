"""From a Table to the rows and columns that a view shows: folded, sorted, marked and cut."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ...errors import UsageError, unknown
from ...experiment.names import name_of
from ...experiment.state import State
from ...metrics.names import matching, the_one
from ...ranking.configs import by_main, fitting_over, folded_keys, parameter_names, varied_keys
from ...ranking.objective import direction_of, objective_for
from ...ranking.statistics import number_in
from ...text import one_line, short_floats
from ..columns import COST, ON_REQUEST, PARAMETER, Column, found_in, meta_column
from ..row import Row
from ..table import Table
from .comparing import MAY_LACK_SEEDS, best_first, folded_rows, refuse_wrong_means, with_marks

LONG_NAME = 32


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
        keys = [the_one(w, parameter_names(table.rows), "parameter") for w in table.options.pivot]
        rows = [row for row in table.rows if set(keys) <= row.parameters.keys()]
        table = table._replace(rows=rows, later=(), headings={}).with_options(pivot=keys)
    refuse_wrong_means(table, table.options.over)
    parts = {main: block_of(table, main) for main in table.headings}
    if table.metrics:  # The explorer's may be for one main, and must not hide the others'.
        others = [c for part in parts.values() if not part.metrics for c in found_in(part.rows)]
        metrics = {column.name: column for column in (*others, *table.metrics)}
        table = table._replace(metrics=list(metrics.values()))
    whole = _arranged(table, by_parameter)
    if whole.problems and strict:
        raise UsageError(whole.problems[0])
    if table.options.over and table.row_filter.by_state:
        whole.problems.append(MAY_LACK_SEEDS)
    if not table.headings:
        return whole
    blocks = []
    best: dict[str, set[int]] = defaultdict(set)
    for main, heading in table.headings.items():
        block = _arranged(parts[main])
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
        rows, columns = _pivoted(table, rows, columns)
    else:
        if options.cost:
            columns += [column for column in COST if column not in columns]
        columns = [with_marks(table, unsorted, column) for column in columns]
        columns = _leading_columns(table, rows, by_parameter) + columns
    return Arranged([*rows, *table.later][: options.top], columns, problems)


def _leading_columns(table: Table, rows: Sequence[Row], by_parameter: bool) -> list[Column]:
    leading = table.meta
    if table.options.over:
        leading = [c for c in leading if c.meta not in ("index", "grid", "sig", "sid")]
        leading = [replace(c, title="n", align=">") if c.meta == "state" else c for c in leading]
    longest = max((row.short_name for row in rows), key=len, default="")
    is_long = len(longest) > LONG_NAME or short_floats(longest) != longest
    is_wanted = by_parameter or (is_long and not table.headings)
    if not is_wanted or any(row.label for row in rows if not row.members):
        return leading
    parameters = parameter_columns(rows, table.options.over)
    # They are wider than the names if each XP changes another parameter.
    widths = (max(len(c.title), *(len(c.cell(row)) for row in rows[:50])) + 2 for c in parameters)
    if not (parameters and (by_parameter or sum(widths) <= len(longest) + 4)):
        return leading
    if table.later:
        parameters.append(Column(("name",), "", "", align="<", meta="later"))
    return [new for c in leading for new in (parameters if c.meta == "name" else [c])]


def parameter_columns(rows: Sequence[Row], over: Sequence[str]) -> list[Column]:
    """Floats get three digits, or as many as it takes for no two rows to look the same."""

    def distinct_rows(columns: Sequence[Column]) -> int:
        return len({(row.main, *(column.cell(row) for column in columns)) for row in rows})

    varied = (varied_keys(stage, folded_keys(over, stage)) for stage in by_main(rows))
    keys = dict.fromkeys(key for of_stage in varied for key in of_stage)
    columns = [_parameter_column(key, rows) for key in keys]
    for digits in (4, 6, 9, 17):
        if distinct_rows(columns) == len(rows):
            break
        columns = max(columns, [replace(c, digits=digits) for c in columns], key=distinct_rows)
    return columns


def _parameter_column(key: str, rows: Sequence[Row]) -> Column:
    is_numeric = all(type(row.parameters.get(key, 0)) in (int, float) for row in rows)
    inputs = {name for row in rows for name in row.input_keys}
    title = key if len(key) <= 16 else name_of([(key, True)], inputs)
    align = ">" if is_numeric else "<"
    return Column((key,), "", one_line(title.removeprefix("@")), align=align, meta=PARAMETER)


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


def _pivoted(
    table: Table, rows: list[Row], metrics: list[Column]
) -> tuple[list[Row], list[Column]]:
    """Its lines and its columns: those of the side, and one for each metric and value.

    Whatever else varies is added to the side, so a cell is never of two different configs.
    """
    down, across = keys = table.options.pivot
    folded = folded_keys(table.options.over, rows)
    for key in set(keys).intersection(folded):
        raise UsageError(f"{key} is averaged over, so it cannot be a side of the pivot.")
    if not table.options.columns:
        named = matching(table.options.sort or table.options.best or "", [c.name for c in metrics])
        directed = [column for column in metrics if direction_of(column.name, table.objectives)]
        metrics = [column for column in metrics if column.name in named] or directed or metrics
    if any(column.field for column in metrics):
        raise UsageError("A pivot shows metrics, and not cost or code. Name one with --columns.")
    others = varied_keys(rows, besides=[down, across, *folded])
    # One that has a single value in each cell, as a tuned learning rate does, adds nothing.
    side = [down, *(key for key in others if _cells([*keys, key], rows) > _cells(keys, rows))]
    lines: dict[str, Row] = {}
    below = defaultdict(list)  # For each title, its rows under the numbers of their lines.
    for row in rows:
        values = {key: row.parameters[key] for key in side if key in row.parameters}
        name = name_of(values.items(), row.input_keys)
        new = Row(len(lines), name, State.COMPLETED, is_done=True, sig=row.sig, config=values)
        line = lines.setdefault(repr(values), new)
        top = name_of([(across, str(row.parameters[across]))], row.input_keys)
        below[top].append(replace(row, index=line.index))
        was_stopped = any(run.state is State.STOPPED for run in row.runs)
        if row.completed and not (was_stopped or row.is_superseded):
            for column in metrics:
                line.metrics.setdefault(column.name, {})[top] = column.value(row)
    most = max(len(row.members) for row in rows)
    cells = [
        replace(
            with_marks(table, below[top], column),
            path=(column.name, top),
            group=one_line(column.name),
            title=one_line(short_floats(top)),
            full_n=most,
        )
        for column in metrics
        for top in below
    ]
    return list(lines.values()), [_parameter_column(key, rows) for key in side] + cells


def _cells(keys: Sequence[str], rows: Sequence[Row]) -> int:
    return len({repr([row.parameters.get(key) for key in keys]) for row in rows})
