"""A grid in a full-screen terminal app, on Textual.

Only the rows in view are drawn and only the end of a log is read, whatever their sizes. All that
asks the store or the scheduler runs in one background thread.
"""

import contextlib
import queue
import threading
import time
from collections.abc import Callable
from typing import Any, ClassVar, Literal

from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Footer, Input, Sparkline, Static

from ..errors import GridlibError
from ..experiment.state import FAILURES
from ..tables.arrange.arrange import Arranged, arrange
from ..tables.row import Row, row_numbers
from ..tables.selection import select_rows
from ..tables.table import Table
from ..text import one_line, without_escapes
from .controls import Controls
from .terminal import render_window

DETAIL_S = 1
AFTER_AN_ERROR_S = 30


class Confirmation(ModalScreen[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [("y", "dismiss(True)"), ("n,escape", "dismiss(False)")]

    def __init__(self, text: str) -> None:
        super().__init__()
        self._text = text

    def compose(self) -> ComposeResult:
        yield Static(Text(f"{self._text}\n\ny: yes    n: no"), id="question")


class Dashboard(App[None]):
    CSS = """
    #table { height: 1fr; }
    #detail { height: 1fr; }
    #log, #about, #curve { border: round $secondary; }
    #log { width: 3fr; height: 100%; }
    #side { width: 2fr; }
    #curve { height: 6; }
    #filter { display: none; }
    #head, #note { height: 1; }
    Confirmation { align: center middle; }
    #question { width: 60; padding: 1 2; border: thick $warning; background: $surface; }
    """
    AUTO_FOCUS = None
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)", show=False),
        Binding("down,j", "move(1)", show=False),
        Binding("pageup", "move(-10)", show=False),
        Binding("pagedown", "move(10)", show=False),
        Binding("home", "move(-10000000)", show=False),
        Binding("end", "move(10000000)", show=False),
        Binding("escape", "unfilter", show=False),
        Binding("slash", "filter", "filter"),
        Binding("n", "next_crash", "next crash"),
        Binding("m", "next_metric", "curve"),
        Binding("c", "ask('cancel', False)", "cancel", key_display="c/C"),
        Binding("C", "ask('cancel', True)", show=False),
        Binding("r", "ask('retry', False)", "retry", key_display="r/R"),
        Binding("R", "ask('retry', True)", show=False),
        Binding("a", "archive", "archive"),
        Binding("q,ctrl+c", "quit", "leave"),
    ]

    def __init__(self, controls: Controls, say: Callable[[str], None]) -> None:
        """`say` reaches the user whether or not the dashboard is still open."""
        super().__init__()
        self.is_open = True
        self.was_left = False
        self._unfinished = 0
        self._controls = controls
        self._table = controls.table
        self._say = say
        self._arranged = Arranged([], [], [])
        self._patterns: list[str] = []
        self._chosen: set[str] | None = None
        """The signatures that match the patterns, if there are any."""
        self._rows: list[Row] = []
        self._cursor = self._first = self._metric = 0
        self._orders: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        """For the background thread. After one that returns True, the table is refreshed."""
        self._fatal: Exception | None = None
        self._background = threading.Thread(target=self._work, daemon=True)

    def compose(self) -> ComposeResult:
        yield Static(id="head")
        yield Input(placeholder="Patterns, as in: lr<0.01 !seed=0", id="filter", disabled=True)
        yield Static(id="table")
        yield Static(id="note")
        with Horizontal(id="detail"):
            yield Static(id="log")
            with Vertical(id="side"):
                yield Sparkline([], id="curve")
                with VerticalScroll(id="about", can_focus=False):
                    yield Static(id="facts")
        yield Footer()

    def on_mount(self) -> None:
        self._parts = {part.id: part for part in self.query(Static)}
        self._spark = self.query_one(Sparkline)
        self._filter = self.query_one(Input)
        self._background.start()

    def run_to_the_end(self) -> None:
        """A cancel or retry that was confirmed is carried out, however soon the user leaves."""
        try:
            self.run()
        finally:
            self.is_open = False
            self.was_left = not self._fatal
        self._orders.put(lambda: None)
        if self._background.is_alive():
            self._background.join()
        try:
            if self._fatal:
                raise self._fatal
            while not self._orders.empty():
                self._orders.get()()
        finally:
            if self._unfinished:
                self._say("What you last confirmed may not have been carried out.")
        self._controls.refresh()

    def tell(self, message: str, severity: Literal["information", "error"] = "information") -> None:
        if self.is_open:
            self.notify(without_escapes(message), severity=severity, markup=False)
        else:
            self._say(message)

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw)

    @property
    def _selected(self) -> Row | None:
        rows = self._rows
        return rows[max(0, min(self._cursor, len(rows) - 1))] if rows else None

    def _work(self) -> None:
        self._on_screen(self._show_table, self._table, arrange(self._table))
        due = 0.0
        while self.is_open:
            try:
                if time.monotonic() >= due:
                    due = time.monotonic() + AFTER_AN_ERROR_S
                    due = self._controls.refresh() + time.monotonic()
                    table = self._controls.table
                    self._on_screen(self._show_table, table, arrange(table))
                row = self._selected
                if row and self._orders.empty():
                    details = self._controls.details(row.sig, self._metric)
                    self._on_screen(self._show_details, row, details)
                if self._orders.get(timeout=DETAIL_S)():
                    due = 0
            except queue.Empty:
                continue
            except (GridlibError, OSError) as error:
                self.tell(str(error), "error")
                time.sleep(DETAIL_S)
            except Exception as error:  # A table that no longer changes must not look alive.
                self._fatal = error
                self._on_screen(self.exit)
                return

    def _on_screen(self, function: Callable[..., object], *arguments: object) -> None:
        if self.is_open:
            self.call_later(function, *arguments)

    def _show_table(self, table: Table, arranged: Arranged) -> None:
        if self._patterns and len(table.rows) > len(self._table.rows):
            with contextlib.suppress(GridlibError):  # A new XP's keys can make one ambiguous.
                self._chosen = select_rows(table, self._patterns)
        selected = self._selected
        self._table = table
        self._arranged = arranged
        self._rows = [r for r in arranged.rows if self._chosen is None or r.sig in self._chosen]
        sig = selected.sig if selected else ""
        positions = (i for i, row in enumerate(self._rows) if sig and row.sig == sig)
        self._cursor = next(positions, self._cursor)
        self._draw()

    def _draw(self) -> None:
        rows = self._rows
        area = self._parts["table"]
        room = max(1, area.size.height - 2)
        self._cursor = max(0, min(self._cursor, len(rows) - 1))
        self._first = min(max(self._first, self._cursor - room + 1), self._cursor)
        window = self._arranged._replace(rows=rows[self._first : self._first + room])
        lines = render_window(self._table, window, area.size.width or 80) if rows else ["No XP."]
        texts = [Text.from_ansi(line, no_wrap=True) for line in lines]
        if rows:
            texts[len(texts) - len(window.rows) + self._cursor - self._first].stylize("reverse")
        area.update(Text("\n").join(texts))
        table = self._table
        shown = self._chosen is not None and f"({len(rows):,} shown)"
        silent = [row for row in table.rows if row.silence]
        faults = [table.warning, *table.faults, silent and f"{row_numbers(silent)} silent"]
        parts = [table.name, table.standing(), shown, *faults, table.cost(), *table.code_warnings()]
        head = "  ".join(str(part) for part in parts if part)
        self._parts["head"].update(Text(one_line(head), "bold"))

    def _show_details(self, row: Row, details: dict[str, Any]) -> None:
        pane = self._parts["log"]
        log = without_escapes(details["log"])
        # A progress bar redraws its line, of which the last state counts.
        last = (line.rstrip("\r").rpartition("\r")[2] for line in log.split("\n")[-200:])
        lines = Text("\n".join(last).rstrip())
        wrapped = lines.wrap(self.console, max(10, pane.size.width))
        pane.update(Text("\n").join(wrapped[-max(1, pane.size.height) :]))
        pane.border_title = Text(f"log of {row.sig}" if row.sig else "log")
        self._parts["facts"].update(Text(without_escapes(details["facts"])))
        note = one_line(without_escapes(row.silence or row.note))
        self._parts["note"].update(Text(note, "red" if row.state in FAILURES else "dim"))
        name = details["metric"]
        values = details["values"]
        span = f": {values[0]:.4g} to {values[-1]:.4g}" if values else "no curve yet"
        self._spark.data = values if values[1:] else []  # One point would fill the pane.
        self._spark.border_title = Text(one_line(name) + span)

    def action_move(self, step: int) -> None:
        self._cursor += step
        self._draw()
        self._orders.put(lambda: None)

    def action_next_metric(self) -> None:
        self._metric += 1
        self._orders.put(lambda: None)

    def action_next_crash(self) -> None:
        crashes = [i for i, row in enumerate(self._rows) if row.state in FAILURES]
        if not crashes:
            return self.tell("No XP here has failed.")
        following = next((i for i in crashes if i > self._cursor), crashes[0])
        return self.action_move(following - self._cursor)

    def action_filter(self) -> None:
        self._filter.disabled = False
        self._filter.display = True
        self._filter.focus()

    def action_unfilter(self) -> None:
        self._filter.value = ""
        self.on_input_submitted()

    def on_input_submitted(self) -> None:
        patterns = self._filter.value.split()
        try:
            chosen = select_rows(self._table, patterns)
        except GridlibError as error:
            self.tell(str(error), "error")
            return
        self._patterns = patterns
        self._chosen = chosen if patterns else None
        self._show_table(self._table, self._arranged)
        self._filter.disabled = True
        self._filter.display = bool(patterns)
        self.call_after_refresh(self.action_move, -self._cursor)

    def action_ask(self, action: str, everything: bool) -> None:
        shown = [row.sig for row in (self._rows if everything else [self._selected]) if row]

        def prepare() -> None:
            question, sigs = self._controls.question(action, shown)
            if sigs:
                self._on_screen(self._confirm, question, action, sigs)
            else:
                self._on_screen(self.tell, f"There is nothing to {action} here.")

        self._orders.put(prepare)

    def action_archive(self) -> None:
        question = f"Cancel what is under way in {self._table.name}, and hide the grid?"
        self._confirm(f"{question} Its results stay.", "archive", [])

    def _confirm(self, question: str, action: str, sigs: list[str]) -> None:
        def act() -> bool:
            try:
                self._controls.act(action, sigs)
                if action == "archive":
                    self._on_screen(self.exit)
            except GridlibError as error:
                self.tell(str(error), "error")
            self._unfinished -= 1
            return True

        def answered(yes: bool | None) -> None:
            if yes:
                self.tell("Working on it.")
                self._unfinished += 1
                self._orders.put(act)

        self.push_screen(Confirmation(one_line(question)), answered)
