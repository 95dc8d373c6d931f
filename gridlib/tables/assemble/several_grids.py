"""One table from those of several grids."""

from collections.abc import Sequence
from dataclasses import replace

from ...experiment.inputs import Described
from ..columns import Column
from ..row import Row
from ..table import Table
from .row_names import names_of


def joined(tables: Sequence[Table]) -> Table:
    """Rows are numbered and named anew. An XP that several grids hold is there once."""
    rows: dict[str, Row] = {}
    grids: dict[str, dict[str, None]] = {}
    for table in tables:
        for row in table.rows:
            rows.setdefault(row.folder, row)
            grids.setdefault(row.folder, {})[table.name] = None
    names = names_of(
        [
            Described(r.sig, r.stage, r.label, r.repetition, r.delta, r.parameters, [*r.input_keys])
            for r in rows.values()
        ]
    )
    first, grid = tables[0], Column(("grid",), "", "grid", align="<", meta="grid")
    metrics = {column.name: column for table in tables for column in table.metrics}
    return first._replace(
        name=" + ".join(dict.fromkeys(table.name for table in tables)),
        shared=names.shared,
        rows=[
            replace(row, index=index, short_name=name, grid=", ".join(grids[row.folder]))
            for index, (row, name) in enumerate(zip(rows.values(), names.short, strict=True))
        ],
        meta=[*first.meta[:1], grid, *first.meta[1:]],
        metrics=list(metrics.values()) if all(table.metrics for table in tables) else [],
        directions={name: way for table in tables for name, way in table.directions.items()},
        warning=next(filter(None, (table.warning for table in tables)), ""),
        problem=next(filter(None, (table.problem for table in tables)), ""),
        headings=names.headings if len(names.headings) > 1 else {},
        later=(),
        notes=[f"{table.name}: {note}" for table in tables for note in table.notes],
        savings=[f"{table.name}: {note}" for table in tables for note in table.savings],
        faults=[f"{table.name}: {fault}" for table in tables for fault in table.faults],
        versions={code: files for table in tables for code, files in table.versions.items()},
        time_left="; ".join(
            f"{table.name}: {table.time_left}" for table in tables if table.time_left
        ),
    )
