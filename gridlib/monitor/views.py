"""Where a board is shown: a terminal, a pipe, a JSON reader or nowhere."""

from __future__ import annotations

import json
import math
import os
import shutil
import sys
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ..errors import UsageError, import_extra
from ..experiment.text import progress_line, without_escapes
from ..experiment.values import plain
from .arranging import arrange
from .export import export
from .rows import Board, Row
from .table import render
from .table_options import TableOptions

if TYPE_CHECKING:
    from .dashboard import Dashboard
    from .desk import Desk

PLAIN_TABLE_S = 60
"""A pipe gets a whole table at most this often, unless an interval was asked for."""


class View:
    """Shows nothing."""

    text = ""
    """What is left for the command to print on standard output."""
    _dashboard: Dashboard | None = None

    @property
    def dashboard_was_left(self) -> bool:
        return bool(self._dashboard and self._dashboard.was_left)

    def say(self, message: str) -> None:
        if self._dashboard and self._dashboard.is_open:
            self._dashboard.tell(message)
        else:
            self.progress("", 0, 0)
            self._print(without_escapes(message))

    def progress(self, label: str, done: int, total: int) -> None: ...

    def show(self, board: Board) -> None:
        """While watching."""

    def finish(self, board: Board) -> None:
        """Once, at the end."""

    def close(self) -> None:
        """Give the screen back."""

    def check_dashboard(self, options: TableOptions) -> None:
        import_extra("textual", "dashboard")
        if options.over:
            raise UsageError("The dashboard shows single XPs. Leave out --over.")
        if not (sys.stdin.isatty() and sys.stdout.isatty()):
            raise UsageError("The dashboard needs a terminal. Without one: gridlib status GRID")

    def open_dashboard(self, desk: Desk) -> None:
        from .dashboard import Dashboard

        self._dashboard = Dashboard(desk, self.say)
        self._dashboard.run_to_the_end()

    def _print(self, message: str) -> None: ...


class TextView(View):
    """Messages are printed, and progress is a bar on standard error if that is a terminal."""

    _has_bar = False

    def progress(self, label: str, done: int, total: int) -> None:
        if (label or self._has_bar) and sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
            self._has_bar = bool(label)
            line = progress_line(label, done, total)[: shutil.get_terminal_size().columns - 1]
            print(f"\r{line}\x1b[K\r", end="", file=sys.stderr, flush=True)

    def _print(self, message: str) -> None:
        print(message, flush=True)


class PlainView(TextView):
    def __init__(self, every_refresh: bool = False) -> None:
        self._pause_s = 0 if every_refresh else PLAIN_TABLE_S
        self._table_at = -math.inf
        self._table = self._summary = ""

    def show(self, board: Board) -> None:
        summary = " ".join(filter(None, [board.summary(), board.warning]))
        if time.monotonic() - self._table_at >= self._pause_s and self._print_table(board):
            self._table_at = time.monotonic()
        elif summary != self._summary:
            self.say(summary)
        self._summary = summary

    def finish(self, board: Board) -> None:
        self._print_table(board)

    def _print_table(self, board: Board) -> bool:
        table = render(board, shutil.get_terminal_size().columns if sys.stdout.isatty() else None)
        if table == self._table:
            return False
        self.progress("", 0, 0)
        print("\n" * bool(self._table) + table, flush=True)
        self._table = table
        return True


class LiveView(PlainView):
    """Redraws in place what fits the screen, and leaves the whole table behind."""

    def __init__(self) -> None:
        self._live: Any = None

    def show(self, board: Board) -> None:
        from rich.live import Live
        from rich.text import Text

        if self._live is None:
            self._live = Live(auto_refresh=False, transient=True)
            self._live.start()
        width, height = shutil.get_terminal_size()
        text = Text.from_ansi(render(board, width, height - 1, color=True), no_wrap=True)
        self._live.update(text, refresh=True)

    def finish(self, board: Board) -> None:
        self.close()
        width, height = shutil.get_terminal_size()
        # Someone who has just left the dashboard has seen the rows.
        table = render(board, width, height - 2 if self._dashboard else None, color=True)
        self.progress("", 0, 0)
        print(table, flush=True)

    def close(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None


class ExportView(TextView):
    """One text at the end: in a format, or else JSON. Messages go to standard error."""

    def __init__(self, format: str | None) -> None:
        self._format = format

    def _print(self, message: str) -> None:
        print(message, file=sys.stderr, flush=True)

    def finish(self, board: Board) -> None:
        if self._format:
            self.text = export(board, self._format)
        else:
            rows = arrange(board).rows if board.options.sort or board.options.top else board.rows
            self.text = strict_json({"grid": board.name, "xps": list(map(row_data, rows))}) + "\n"


def terminal_view(every_refresh: bool = False) -> View:
    plain_text = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return LiveView() if sys.stdout.isatty() and not plain_text else PlainView(every_refresh)


def row_data(row: Row) -> dict[str, Any]:
    sheep, xp = row.sheep, row.sheep.xp
    return {
        "index": row.index,
        "sig": xp.sig,
        "name": xp.name,
        "state": sheep._state.value,
        "job_id": sheep.job_id,
        "folder": xp.folder,
        "argv": xp.argv,
        "config": row.as_run,
        "metrics": row.metrics,
        "note": "; ".join(filter(None, [sheep.note, *row.remarks])),
        "log": sheep.log,
        "label": xp._label,
        "repetition": xp.repetition,
    }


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
