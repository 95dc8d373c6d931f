"""A column for each varied parameter, in place of long names."""

from collections.abc import Sequence
from dataclasses import replace

from ...experiment.names import name_of
from ...ranking.configs import by_main, folded_keys, varied_keys
from ...text import one_line, short_floats
from ..columns import PARAMETER, Column
from ..row import Row

LONG_NAME = 32


def parameter_columns(rows: Sequence[Row], over: Sequence[str] = ()) -> list[Column]:
    """Floats get three digits, or as many as it takes for no two rows to look the same."""
    varied = (varied_keys(stage, folded_keys(over, stage)) for stage in by_main(rows))
    keys = dict.fromkeys(key for of_stage in varied for key in of_stage)
    columns = [parameter_column(key, rows) for key in keys]
    distinct = _distinct_rows(columns, rows)
    for digits in (4, 6, 9, 17):
        if distinct == len(rows):
            break
        finer = [replace(column, digits=digits) for column in columns]
        if _distinct_rows(finer, rows) > distinct:
            columns = finer
            distinct = _distinct_rows(finer, rows)
    return columns


def parameter_column(key: str, rows: Sequence[Row]) -> Column:
    is_numeric = all(type(row.parameters.get(key, 0)) in (int, float) for row in rows)
    inputs = {name for row in rows for name in row.input_keys}
    title = key if len(key) <= 16 else name_of([(key, True)], inputs)
    align = ">" if is_numeric else "<"
    return Column((key,), "", one_line(title.removeprefix("@")), align=align, meta=PARAMETER)


def _distinct_rows(columns: Sequence[Column], rows: Sequence[Row]) -> int:
    return len({(row.main, *(column.cell(row) for column in columns)) for row in rows})


def has_long_names(rows: Sequence[Row]) -> bool:
    longest = max((row.short_name for row in rows), key=len, default="")
    return len(longest) > LONG_NAME or short_floats(longest) != longest


def are_narrower(columns: Sequence[Column], rows: Sequence[Row]) -> bool:
    """Than the names. They are not if each XP changes another parameter."""
    widths = (max(len(c.title), *(len(c.cell(row)) for row in rows[:50])) + 2 for c in columns)
    return sum(widths) <= max(len(row.short_name) for row in rows) + 4
