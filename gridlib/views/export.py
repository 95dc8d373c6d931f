"""A table for a spreadsheet, a page or a paper. Users' text stays text in each."""

import csv
import io
import json
import math
import re
from collections.abc import Mapping
from typing import Any

from ..errors import unknown
from ..experiment.tags import REPETITION
from ..experiment.values import plain, unwrap
from ..ranking.configs import parameter_names, varied_keys, varies
from ..ranking.statistics import Estimate
from ..tables.arrange.arrange import arrange
from ..tables.columns import PARAMETER, Column
from ..tables.options import TableOptions
from ..tables.row import Row, annotation_kinds, total
from ..tables.table import Table
from ..text import one_line
from .latex import tabular

FORMATS = ("csv", "markdown", "latex")


def export(table: Table, format: str) -> str:
    if format not in FORMATS:
        raise unknown("format", format, FORMATS)
    if format == "csv":
        return csv_text(records(table))
    rows, columns, *_ = arrange(table, strict=True, by_parameter=format == "latex")
    # Readers need no signatures and jobs, and no states when all has completed.
    wanted = [None, "main", "grid", "date", "tags", "name", PARAMETER]
    if any(row.members or row.is_fresh or row.state_text != "completed" for row in rows):
        wanted.append("state")
    columns = [column for column in columns if column.meta in wanted]
    return tabular(rows, columns) if format == "latex" else markdown_table(rows, columns)


def table_as_json(table: Table) -> dict[str, Any]:
    options = table.options
    is_folded = options.over or options.pivot
    rows = table.all_rows if is_folded or options == TableOptions() else arrange(table).rows
    if not options.sort:  # An arrangement groups them by main.
        rows = sorted(rows, key=lambda row: row.index)
    data: dict[str, Any] = {"grid": table.name, "xps": [row.as_json() for row in rows]}
    if is_folded:
        data["rows"] = records(table)
    for name in ("elapsed_s", "gpu_hours"):
        data[name] = total([getattr(row, name) for row in table.rows])
    if options.usage:
        data["usage"] = table.fits
    data["problems"] = list(filter(None, [table.warning, *table.faults, *table.code_warnings()]))
    data["notes"] = [*table.savings, *table.notes, *table.checks]
    return data


def records(table: Table, every_parameter: bool = False) -> list[dict[str, Any]]:
    """A dict a row, with values in full. A parameter with a taken name gets `config.` before it."""
    options = table.options
    rows, columns, *_ = arrange(table, strict=True)
    runs = [run for row in rows for run in row.runs]
    means = [row.members for row in rows if row.members]
    keys = [*parameter_names(runs)] if every_parameter or options.pivot else varied_keys(runs)
    if means:
        keys = [k for k in keys if k != REPETITION and not any(varies(k, mean) for mean in means)]
    fields = {"fresh": "is_fresh", "stale": "stale", "superseded": "is_superseded"}
    fields = {name: field for name, field in fields.items() if any(getattr(r, field) for r in runs)}
    if table.code_warnings():
        fields |= {"mixed_code": "is_mixed"} if means else {"code": "code"}
    if runs and runs[0].grids is not None:
        fields["grid"] = "grid"
    dates = [column for column in columns if column.meta == "date"]
    annotated = annotation_kinds(runs)
    metrics = [column for column in columns if not column.meta]
    taken = {"row", "sig", "name", "state", "n", "of", *fields, *annotated}
    taken |= {column.name for column in (*dates, *metrics)}
    result = []
    for row in rows:
        about: dict[str, Any] = {}
        if not options.pivot:
            about = _identity(row, bool(means)) | {k: getattr(row, fields[k]) for k in fields}
            about |= {column.name: column.cell(row) for column in dates}
            about |= {name: _annotations(row, name) for name in annotated}
        record = about | {f"config.{k}" if k in taken else k: row.parameters.get(k) for k in keys}
        for column in metrics:
            value = column.value(row)
            is_taken = column.name in about and not column.field
            name = f"metric.{column.name}" if is_taken else column.name
            if not isinstance(value, Estimate):
                value = Estimate(unwrap(value), None, int(value is not None))
            record[name] = value.mean
            if options.over and not column.field:
                record[f"{name}.{options.spread or 'ci95'}"] = value.margin
                record[f"{name}.n"] = value.n
            if any("fresh" in remark for remark in column.remarks.values()):
                record[f"{name}.fresh"] = "fresh" in column.remarks.get(row.index, "")
        result.append(record)
    return result


def _identity(row: Row, has_means: bool) -> dict[str, Any]:
    if has_means:
        return {"name": row.short_name, "n": row.completed, "of": len(row.runs)}
    return {"row": row.index, "sig": row.sig, "name": row.short_name, "state": row.state.value}


def _annotations(row: Row, name: str) -> str:
    """The tags or the notes of all its XPs."""
    texts = dict.fromkeys(text for run in row.runs for text in getattr(run, name))
    return (", " if name == "tags" else "\n").join(texts)


def csv_text(rows: list[dict[str, Any]]) -> str:
    def cell(value: Any) -> Any:
        if value is None or isinstance(value, int | float):
            return value
        text = one_line(value)
        return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text

    output = io.StringIO()
    lines = [list(rows[0]), *(list(row.values()) for row in rows)] if rows else []
    csv.writer(output, lineterminator="\n").writerows([map(cell, line) for line in lines])
    return output.getvalue()


def markdown_text(text: str, bold: bool = False) -> str:
    without_html = text.replace("&", "&amp;").replace("<", "&lt;")
    escaped = re.sub(r"([\\`*_\[\]|~$!#])", r"\\\1", without_html)
    return f"**{escaped}**" if bold else escaped


def markdown_table(rows: list[Row], columns: list[Column]) -> str:
    lines = [[markdown_text(f"{column.group} {column.title}".strip()) for column in columns]]
    lines.append(["---:" if column.align == ">" else "---" for column in columns])
    lines += [[markdown_text(c.cell(row), c.is_best(row)) for c in columns] for row in rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def strict_json(data: Any) -> str:
    """JSON that every reader takes: NaN and infinities become text."""
    return json.dumps(_strict(data), allow_nan=False)


def _strict(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    try:
        simple = plain(value)
    except TypeError:
        return str(value)
    return simple if simple is value else _strict(simple)
