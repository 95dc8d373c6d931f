"""Which cells of a column are bold."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from ..columns import Column
from ..row import Row
from ..table import Table
from .winners import marked


def with_marks(table: Table, rows: Sequence[Row], column: Column) -> Column:
    values = (column.value(row) for row in rows)
    shown = (value for value in values if value is not None)
    if len(list(itertools.islice(shown, 2))) < 2:
        return column  # One value alone is not the best of anything.
    return replace(column, best={row.index for row in marked(table, rows, column)})
