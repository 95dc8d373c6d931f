"""A table for a spreadsheet, a page or a paper. Users' text stays text in each."""

import csv
import io
import itertools
import json
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

from ..errors import unknown
from ..experiment.tags import REPETITION
from ..experiment.values import plain, unwrap
from ..ranking.configs import varied_keys
from ..ranking.statistics import Estimate
from ..tables.arrange.arrange import Arranged, arrange
from ..tables.columns import PARAMETER, group_spans
from ..tables.row import Row
from ..tables.table import Table
from ..text import one_line

FORMATS = ("csv", "markdown", "latex")
_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
}


def export(table: Table, format: str) -> str:
    if format not in FORMATS:
        raise unknown("format", format, FORMATS)
    if format == "csv":
        return _csv(records(table))
    arranged = _for_readers(arrange(table, strict=True, by_parameter=format == "latex"))
    return _latex(arranged) if format == "latex" else _markdown(arranged)


def records(table: Table, every_parameter: bool = False) -> list[dict[str, Any]]:
    """A dict a row, with values in full. A parameter with a taken name gets `config.` before it."""
    arranged, options = arrange(table, strict=True), table.options
    members = [member for row in arranged.rows for member in row.members or [row]]
    metrics = [column for column in arranged.columns if not column.meta]
    keys: Iterable[str] = varied_keys(members)
    if every_parameter or options.pivot:
        keys = dict.fromkeys(key for row in members for key in row.parameters)
    means = [row.members for row in arranged.rows if row.members]
    folded = {
        k for k in keys for runs in means if len({repr(m.parameters.get(k)) for m in runs}) > 1
    }
    keys = [key for key in keys if key not in folded and not (means and key == REPETITION)]
    taken = {"row", "sig", "name", "state", "n", "of", *(column.name for column in metrics)}
    flags = {"stale": "stale", "superseded": "is_superseded"}
    flags = {
        name: field for name, field in flags.items() if any(getattr(r, field) for r in members)
    }
    if table.code_warnings():
        flags |= {"mixed_code": "is_mixed"} if means else {"code": "code"}
    flags |= {"grid": "grid"} if members and members[0].grid and not means else {}
    result, taken = [], taken.union(flags)
    for row in arranged.rows:
        identity = _identity(row, bool(means)) | {
            k: getattr(row, field) for k, field in flags.items()
        }
        identity = {} if options.pivot else identity
        record = identity | {
            f"config.{k}" if k in taken else k: row.parameters.get(k) for k in keys
        }
        for column in metrics:
            value = column.value(row)
            is_taken = column.name in identity and not column.field
            name = f"metric.{column.name}" if is_taken else column.name
            record[name] = value.mean if isinstance(value, Estimate) else unwrap(value)
            if options.over and not column.field:
                alone = None, int(value is not None)
                spread = value[1:] if isinstance(value, Estimate) else alone
                record[f"{name}.{options.spread or 'ci95'}"], record[f"{name}.n"] = spread
        result.append(record)
    return result


def _identity(row: Row, has_means: bool) -> dict[str, Any]:
    if has_means:
        return {"name": row.short_name, "n": row.completed, "of": len(row.members) or 1}
    return {"row": row.index, "sig": row.sig, "name": row.short_name, "state": row.state.value}


def _csv(rows: list[dict[str, Any]]) -> str:
    def cell(value: Any) -> Any:
        if value is None or isinstance(value, int | float):
            return value
        text = one_line(value)
        return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text

    output = io.StringIO()
    lines = [list(rows[0]), *(list(row.values()) for row in rows)] if rows else []
    csv.writer(output, lineterminator="\n").writerows([map(cell, line) for line in lines])
    return output.getvalue()


def _for_readers(arranged: Arranged) -> Arranged:
    """Without signatures and jobs, and without states when all has completed."""
    whole = all(not row.members and row.state_text == "completed" for row in arranged.rows)
    wanted = (None, "main", "grid", "name", PARAMETER, None if whole else "state")
    return arranged._replace(columns=[c for c in arranged.columns if c.meta in wanted])


def _markdown(arranged: Arranged) -> str:
    rows, columns, *_ = arranged

    def text(cell: str, bold: bool = False) -> str:
        without_html = cell.replace("&", "&amp;").replace("<", "&lt;")
        escaped = re.sub(r"([\\`*_\[\]|~$!#])", r"\\\1", without_html)
        return f"**{escaped}**" if bold else escaped

    lines = [[text(f"{column.group} {column.title}".strip()) for column in columns]]
    lines.append(["---:" if column.align == ">" else "---" for column in columns])
    lines += [[text(c.cell(row), c.is_best(row)) for c in columns] for row in rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _latex(arranged: Arranged) -> str:
    rows, columns, *_ = arranged

    def text(cell: str, bold: bool = False) -> str:
        escaped = "".join(_LATEX.get(character, character) for character in cell)
        return rf"\textbf{{{escaped}}}" if bold else escaped

    def line(cells: Iterable[str]) -> str:
        return " & ".join(cells) + r" \\"

    alignments = "".join("r" if column.align == ">" else "l" for column in columns)
    lines = [rf"\begin{{tabular}}{{{alignments}}}", r"\toprule"]
    groups = group_spans(columns)
    if any(title for title, _ in groups):
        lines.append(line(rf"\multicolumn{{{n}}}{{c}}{{{text(title)}}}" for title, n in groups))
        ends = itertools.accumulate(n for _, n in groups)
        spans = [(end - n + 1, end) for (title, n), end in zip(groups, ends, strict=True) if title]
        lines.append(" ".join(rf"\cmidrule(lr){{{first}-{last}}}" for first, last in spans))
    lines += [line(text(column.title) for column in columns), r"\midrule"]
    lines += [line(text(c.cell(row), c.is_best(row)) for c in columns) for row in rows]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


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
