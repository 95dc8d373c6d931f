"""Where a Table is shown: a terminal, a pipe, a JSON reader or nowhere."""

from __future__ import annotations

import math
import os
import shutil
import sys
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TextIO

from ..errors import UsageError, import_extra
from ..tables.options import TableOptions
from ..tables.table import Table, summary
from ..text import accept_any_text, progress_line, without_escapes
from .export import export, table_as_json
from .terminal import render

if TYPE_CHECKING:
    from .controls import Controls
    from .dashboard import Dashboard

PLAIN_TABLE_S = 60
"""A pipe gets a whole table at most this often, unless an interval was asked for."""


class View:
    """Shows nothing."""

    text = ""
    """What is left for the command to print on standard output."""
    data: Mapping[str, Any] = {}
    """The same, for `--json`."""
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

    def report(self, fields: Mapping[str, Any]) -> None:
        """Add to the one object that `--json` prints in the end."""

    def show(self, table: Table) -> None:
        """While watching."""

    def finish(self, table: Table) -> None:
        """Once, at the end."""

    def close(self) -> None:
        """Give the screen back."""

    def check_dashboard(self, options: TableOptions) -> None:
        import_extra("textual", "dashboard")
        if options.over or options.pivot:
            flag = "--over" if options.over else "--pivot"
            raise UsageError(f"The dashboard shows single XPs. Leave out {flag}.")
        if not (sys.stdin.isatty() and sys.stdout.isatty()):
            raise UsageError("The dashboard needs a terminal. Without one: gridlib status GRID")

    def open_dashboard(self, controls: Controls) -> None:
        from .dashboard import Dashboard

        self._dashboard = Dashboard(controls, self.say)
        self._dashboard.run_to_the_end()

    def _print(self, message: str) -> None: ...


class TextView(View):
    """Messages are printed, and progress is a bar on standard error if that is a terminal."""

    _has_bar = False

    def progress(self, label: str, done: int, total: int) -> None:
        if (label or self._has_bar) and takes_escapes(sys.stderr):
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

    def show(self, table: Table) -> None:
        line = " ".join(filter(None, [summary(table.all_rows), table.warning]))
        if time.monotonic() - self._table_at >= self._pause_s and self._print_table(table):
            self._table_at = time.monotonic()
        elif line != self._summary:
            self.say("; ".join(filter(None, [line, table.time_left])))
        self._summary = line

    def finish(self, table: Table) -> None:
        self._print_table(table)

    def _print_table(self, table: Table) -> bool:
        text = render(table, shutil.get_terminal_size().columns if sys.stdout.isatty() else None)
        if text == self._table:
            return False
        self.progress("", 0, 0)
        print(f"\n{text}" if self._table else text, flush=True)
        self._table = text
        return True


class LiveView(TextView):
    """Redraws in place what fits the screen, and leaves the whole table behind."""

    _live: Any = None

    def show(self, table: Table) -> None:
        from rich.live import Live
        from rich.text import Text

        if self._live is None:
            self._live = Live(auto_refresh=False, transient=True)
            self._live.start()
        width, height = shutil.get_terminal_size()
        text = Text.from_ansi(render(table, width, height - 2, color=True), no_wrap=True)
        self._live.update(text, refresh=True)

    def finish(self, table: Table) -> None:
        self.close()
        width, height = shutil.get_terminal_size()
        # Someone who has just left the dashboard has seen the rows.
        text = render(table, width, height - 3 if self._dashboard else None, color=True)
        self.progress("", 0, 0)
        print(text, flush=True)

    def close(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None


class ExportView(TextView):
    """It keeps a text in a format, or else data for JSON. Messages go to standard error."""

    def __init__(self, format: str | None) -> None:
        self._format = format
        self.data: dict[str, Any] = {}

    def _print(self, message: str) -> None:
        print(message, file=sys.stderr, flush=True)

    def report(self, fields: Mapping[str, Any]) -> None:
        self.data |= fields

    def finish(self, table: Table) -> None:
        for warning in table.code_warnings():
            self.say(warning)
        if self._format:
            self.text = export(table, self._format)
        else:
            self.report(table_as_json(table))


def terminal_view(every_refresh: bool = False) -> View:
    accept_any_text()
    return LiveView() if takes_escapes(sys.stdout) else PlainView(every_refresh)


def takes_escapes(stream: TextIO) -> bool:
    return stream.isatty() and not (os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb")
