"""One table from those of several grids."""

from collections.abc import Sequence
from dataclasses import replace

from ...errors import UsageError
from ...experiment.describing import Described
from ...ranking.objective import Objective, refuse_conflict
from ...text import count
from ..columns import meta_column
from ..row import Row
from ..table import RowFilter, Table
from .row_names import names_of


def joined(tables: Sequence[Table]) -> Table:
    """Rows are numbered and named anew. An XP that several grids hold is there once."""
    first = tables[0]
    if len(tables) == 1:
        return first
    for table in tables:
        if table.best != first.best:
            metric = table.best or first.best
            raise UsageError(
                f"Only some of these grids rank their XPs at their best {metric}. To compare them, "
                f"give --best {metric} or --last."
            )
    rows: dict[str, Row] = {}
    grids: dict[str, dict[str, None]] = {}
    objectives: list[Objective] = []
    for table in tables:
        for objective in table.objectives:
            refuse_conflict(objective, objectives)
        objectives += table.objectives
        for row in table.rows:
            rows.setdefault(row.folder, row)
            grids.setdefault(row.folder, {})[table.name] = None
    names = names_of(
        [
            Described(r.sig, r.stage, r.label, r.repetition, r.delta, r.parameters, [*r.input_keys])
            for r in rows.values()
        ]
    )
    metrics = {column.name: column for table in tables for column in table.metrics}
    filters = (table.row_filter for table in tables)
    return first._replace(
        name=" + ".join(dict.fromkeys(table.name for table in tables)),
        shared=names.shared,
        rows=[
            replace(row, index=index, short_name=name, grids=list(grids[row.folder]))
            for index, (row, name) in enumerate(zip(rows.values(), names.short, strict=True))
        ],
        meta=[*first.meta[:1], meta_column("grid"), *first.meta[1:]],
        metrics=list(metrics.values()) if all(table.metrics for table in tables) else [],
        objectives=objectives,
        row_filter=next(filter(any, filters), RowFilter()),
        warning=next(filter(None, (table.warning for table in tables)), ""),
        problem=next(filter(None, (table.problem for table in tables)), ""),
        headings=names.headings if len(names.headings) > 1 else {},
        later=(),
        notes=[f"{table.name}: {note}" for table in tables for note in table.notes],
        choices=[choice for table in tables for choice in table.choices],
        checks=[f"{table.name}: {check}" for table in tables for check in table.checks],
        savings=[f"{table.name}: {note}" for table in tables for note in table.savings],
        faults=[f"{table.name}: {fault}" for table in tables for fault in table.faults],
        versions={code: files for table in tables for code, files in table.versions.items()},
        fits=[
            fit | {"rows": f"{table.name}: {count(len(fit['sigs']))}"}
            for table in tables
            for fit in table.fits
        ],
        time_left="; ".join(
            f"{table.name}: {table.time_left}" for table in tables if table.time_left
        ),
    )
