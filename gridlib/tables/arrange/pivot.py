"""A table with one parameter's values down its side, and another's across its top."""

from collections.abc import Sequence
from dataclasses import replace

from ...errors import UsageError
from ...experiment.names import name_of
from ...experiment.state import State
from ...metrics.names import the_one
from ...text import one_line, short_floats
from ..columns import Column
from ..row import Row
from .folding import parameter_names, varied_keys
from .parameter_columns import parameter_column


def pivot_keys(words: Sequence[str], rows: Sequence[Row]) -> list[str]:
    return [the_one(word, parameter_names(rows), "parameter") for word in words]


def pivoted(
    rows: Sequence[Row], metrics: Sequence[Column], keys: Sequence[str], folded: Sequence[str]
) -> tuple[list[Row], list[Column], list[Column]]:
    """The rows, their leading columns, and a column for each metric and value.

    Whatever else varies is added to the side, so a cell is never of two different configs.
    """
    down, across = keys
    if both := set(keys).intersection(folded):
        raise UsageError(f"{min(both)} is averaged over, so it cannot be a side of the pivot.")
    if any(column.field for column in metrics):
        raise UsageError("A pivot shows metrics, and not cost or code. Name one with --columns.")
    others = varied_keys(rows, [down, across, *folded])
    side = [down, *(key for key in others if not _follows(key, keys, rows))]
    lines: dict[str, Row] = {}
    tops: dict[str, None] = {}
    for row in rows:
        values = {key: row.parameters[key] for key in side if key in row.parameters}
        if (line := lines.get(repr(values))) is None:
            line = replace(row, index=len(lines), delta=[], config=values, of_inputs={}, metrics={})
            line.short_name, line.members = name_of(values.items(), row.input_keys), ()
            line.state, line.is_superseded = State.COMPLETED, False
            lines[repr(values)] = line
        top = name_of([(across, str(row.parameters[across]))], row.input_keys)
        tops[top] = None
        for column in metrics if row.completed and row.may_be_best else ():
            line.metrics.setdefault(column.name, {})[top] = column.value(row)
    most = max(len(row.members) for row in rows)
    cells = [
        replace(
            c,
            path=(c.name, top),
            group=one_line(c.name),
            title=one_line(short_floats(top)),
            full_n=most,
        )
        for c in metrics
        for top in tops
    ]
    return list(lines.values()), [parameter_column(key, rows) for key in side], cells


def _follows(key: str, keys: Sequence[str], rows: Sequence[Row]) -> bool:
    """Whether each cell has one value of it, as with a learning rate that is tuned for each."""
    cells = {repr([row.parameters.get(own) for own in keys]) for row in rows}
    with_it = {repr([row.parameters.get(own) for own in (*keys, key)]) for row in rows}
    return len(with_it) == len(cells)
