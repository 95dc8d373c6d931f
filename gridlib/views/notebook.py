"""A Table as HTML that updates in place."""

import sys
from html import escape
from typing import Any

from ..tables.arrange.arrange import Arranged, arrange
from ..tables.columns import Column, group_spans
from ..tables.row import Row
from ..tables.table import Table
from ..tables.usage import fit_lines
from ..text import one_line, progress_line
from .notes import notes_of
from .terminal import BOLD_RED, CYAN, GREEN, RED, YELLOW, render, state_color
from .view import TextView

_COLORS = {RED: "#d33", BOLD_RED: "#d33", GREEN: "#2a9d4a", YELLOW: "#b58900", CYAN: "#1e88c7"}
_ALIGNMENTS = {"<": "left", ">": "right", "=": "center"}


def _shell() -> Any:
    ipython = sys.modules.get("IPython")
    return ipython.get_ipython() if ipython else None


def in_notebook() -> bool:
    return hasattr(_shell(), "kernel")


def render_html(table: Table) -> str:
    arranged = arrange(table)
    blocks = "".join(html_block(*block) for block in arranged.blocks or [("", arranged)])
    notes = "".join(
        f'<div style="color:{_COLORS[RED] if note.grave else "gray"}">{escape(note.text)}'
        f"{f'<br><small>log: {escape(one_line(note.log))}</small>' if note.log else ''}</div>"
        for note in notes_of(table, arranged.problems)
    )
    if table.options.usage:
        text = "\n".join(fit_lines(table.fits))
        notes += f"<pre>{escape(text)}</pre>"
    ended = sum(row.is_done for row in table.all_rows)
    # The classes keep MathJax from reading a value such as $x$ as a formula.
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"<b>{escape(one_line(table.title()))}</b>"
        f'{blocks}{notes}<div style="color:gray">{table.cost()}</div>'
        f'<div><progress value="{ended}" max="{len(table.all_rows)}"></progress> '
        f"{escape(table.standing())}</div></div>"
    )


def html_block(heading: str, arranged: Arranged) -> str:
    columns = arranged.columns
    head = "".join(f'<th style="{_style(c)}">{escape(c.title)}</th>' for c in columns)
    if any(column.group for column in columns):
        cell = '<th colspan="{}" style="text-align:center">{}</th>'
        groups = "".join(cell.format(span, escape(group)) for group, span in group_spans(columns))
        head = f"{groups}</tr><tr>{head}"
    body = "".join(f"<tr>{''.join(_cell(c, row) for c in columns)}</tr>" for row in arranged.rows)
    title = heading and f"<div><b>{escape(one_line(heading))}</b></div>"
    return (
        f'{title}<div style="max-height:32em;overflow:auto"><table>'
        f"<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>"
    )


def _style(column: Column) -> str:
    return f"padding:0 .5em;text-align:{_ALIGNMENTS[column.align]}"


def _cell(column: Column, row: Row) -> str:
    style = _style(column)
    if column.meta == "state":
        style += f";color:{_COLORS.get(state_color(row), 'inherit')}"
    if column.is_best(row):
        style += ";font-weight:bold"
    return f'<td style="{style}">{escape(column.cell(row))}</td>'


class NotebookView(TextView):
    _handle: Any = None

    def progress(self, label: str, done: int, total: int) -> None:
        if label or self._has_bar:
            self._has_bar = bool(label)
            self._display({"text/plain": progress_line(label, done, total)})

    def show(self, table: Table) -> None:
        self._display({"text/html": render_html(table), "text/plain": render(table)})
        self._has_bar = False

    def _display(self, bundle: dict[str, str]) -> None:
        if self._handle:
            self._handle.update(bundle, raw=True)
        else:
            display = sys.modules["IPython"].display.display
            self._handle = display(bundle, raw=True, display_id=True)
            self._cell = _shell().execution_count

    finish = show

    def give_way(self) -> None:
        """The returned list is about to draw the same table, in the same cell."""
        if self._handle and self._cell == _shell().execution_count:
            self._handle.update({"text/plain": ""}, raw=True)
