"""From a board to the rows and columns that a view shows: folded, sorted, cut and marked."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..errors import UsageError, unknown
from .columns import Column, columns_of
from .folding import fold_rows, parameter_names
from .metrics import direction, matching, the_one
from .rows import Board, Row
from .statistics import number_in


class Arranged(NamedTuple):
    rows: list[Row]
    columns: list[Column]
    problems: list[str]
    """Names that fit nothing. While XPs run, such a metric may be yet to come."""


def arrange(board: Board, strict: bool = False) -> Arranged:
    options, directions, problems = board.options, board.directions, []
    rows = fold_rows(board.rows, options.over) if options.over else list(board.rows)
    columns = columns_of(board, rows)
    metrics = {column.name: column for column in columns if not column.meta}
    if options.over:
        columns = [column for column in columns if column.meta not in ("index", "sig", "sid")]
    for name, column in metrics.items():
        if way := direction(name, directions):
            column.best = _best_rows({row.index: number_in(column.value(row)) for row in rows}, way)
    if options.sort and rows:
        try:
            rows = _sorted(rows, options.sort, metrics, board)
        except UsageError as error:
            problems.append(str(error))
    if options.columns:
        problems += [
            str(unknown("metric", w, metrics)) for w in options.columns if not matching(w, metrics)
        ]
        chosen = dict.fromkeys(name for word in options.columns for name in matching(word, metrics))
        columns = [column for column in columns if column.meta] + [metrics[name] for name in chosen]
    problems += [board.best_problem] if board.best_problem else []
    if problems and strict:
        raise UsageError(problems[0])
    return Arranged(rows[: options.top], columns, problems)


def _best_rows(values: Mapping[int, float | None], way: str) -> set[int]:
    """One value alone is not the best of anything."""
    numbers = [value for value in values.values() if value is not None]
    best = (min if way == "min" else max)(itertools.filterfalse(math.isnan, numbers), default=None)
    if best is None or len(numbers) < 2:
        return set()
    return {row for row, value in values.items() if value == best}


def _sorted(rows: Sequence[Row], word: str, metrics: dict[str, Column], board: Board) -> list[Row]:
    """The best first, where there is a best. Rows without a value go last either way."""
    name = the_one(
        word, metrics if matching(word, metrics) else {**parameter_names(rows), **metrics}
    )
    descending = name in metrics and direction(name, board.directions) == "max"
    valued: list[tuple[Any, Row]] = []
    rest = []
    for row in rows:
        value = metrics[name].value(row) if name in metrics else row.config.get(name)
        number = number_in(value)
        if value is None or (number is not None and math.isnan(number)):
            rest.append(row)
        else:
            valued.append(((1, str(value)) if number is None else (0, number), row))
    valued.sort(key=lambda item: item[0], reverse=descending != board.options.reverse)
    return [row for _, row in valued] + rest
