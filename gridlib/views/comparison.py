"""A comparison as text, as a table in a notebook, and in each format."""

import re
from dataclasses import replace
from html import escape
from typing import Any

from ..errors import refuse_unknown
from ..tables.columns import Column
from ..tables.compare.captions import METHOD, directions
from ..tables.compare.findings import Findings
from .export import FORMATS, csv_text, markdown_table, markdown_text, strict_json
from .latex import captioned, tabular
from .notebook import html_block
from .terminal import render_findings

_LEGEND = "A * marks the best, and each that cannot be told from it."


class ComparisonTable:
    """What `Results.compare` returns. Print it, or let a notebook draw it."""

    def __init__(self, findings: Findings) -> None:
        self._findings = findings

    @property
    def cells(self) -> list[dict[str, Any]]:
        """Each has `row`, `column`, `mean`, `low`, `high`, `n`, `bold`, `p` and more."""
        return [cell.as_json() for cell in self._findings.cells]

    @property
    def sentences(self) -> list[str]:
        """For each column: which is ahead, or that these seeds cannot tell."""
        return list(self._findings.sentences)

    @property
    def notes(self) -> list[str]:
        """What else a reader must know, such as that a cell's seeds also chose its config."""
        return [*self._findings.caveats, *self._findings.notes]

    def export(self, format: str) -> str:
        """As `csv`, `markdown`, `latex` or `json`."""
        refuse_unknown("format", [format], [*FORMATS, "json"])
        findings = self._findings
        if format == "json":
            words = {"sentences": self.sentences, "notes": self.notes, "caption": self._caption()}
            return strict_json({"grid": findings.table.name, "cells": self.cells, **words}) + "\n"
        if format == "csv":
            return csv_text([{k: cell[k] for k in cell if k != "sigs"} for cell in self.cells])
        lines = findings.arranged.rows
        columns = list(map(_with_readable_title, findings.arranged.columns))
        if format == "latex":
            return captioned(tabular(lines, columns), self._caption())
        return f"{markdown_table(lines, columns)}\n{markdown_text(self._caption())}\n"

    def _caption(self) -> str:
        findings = self._findings
        what = f"{_capitalized(directions(findings.metrics, _readable))}: {findings.summary}."
        return " ".join([what, METHOD, *findings.caveats])

    def _repr_html_(self) -> str:
        findings = self._findings
        plain = "".join(f"<div>{escape(text)}</div>" for text in self.sentences)
        gray = [self._caption(), *findings.notes]
        return (
            f'<div class="tex2jax_ignore mathjax_ignore">{html_block("", findings.arranged)}{plain}'
            f'<div style="color:gray">{"<br>".join(map(escape, gray))}</div></div>'
        )

    def __repr__(self) -> str:
        return terminal_text(self, None, False)


def terminal_text(comparison: ComparisonTable, width: int | None, color: bool) -> str:
    findings = comparison._findings
    if any(cell.is_bold for cell in findings.cells):
        findings = findings._replace(notes=[*findings.notes, _LEGEND])
    return render_findings(findings, f"{findings.table.name}: {findings.summary}", width, color)


def _with_readable_title(column: Column) -> Column:
    """Only names change. A parameter's value is the user's text."""
    if column.group:
        return replace(column, group=_capitalized(_readable(column.group)))
    return replace(column, title=_capitalized(_readable(column.title)))


def _readable(name: str) -> str:
    """`test.top1_accuracy` is `test top1 accuracy`."""
    return re.sub(r"_|(?<!\d)\.|\.(?!\d)|/(?!s$)", " ", name).strip()


def _capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]
