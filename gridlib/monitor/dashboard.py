"""A grid in a full-screen terminal app, on Textual.

Only the rows in view are drawn and only the end of a log is read, whatever their sizes. All that
asks the store or the scheduler runs in one background thread.
"""

from __future__ import annotations

import math
import queue
import threading
import time
from collections.abc import Callable
from typing import ClassVar

from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Footer, Input, Sparkline, Static

from ..errors import GridlibError
from ..experiment.state import FAILURES
from ..experiment.values import flatten
from ..explore.patterns import select
from ..shepherd.fold import Fold
from ..shepherd.planner import is_cancellable
from ..shepherd.relaunch import is_retriable, retry
from ..shepherd.sheep import Sheep
from ..shepherd.wording import count
from ..store.files import read_tail
from ..store.history import read_history
from .arranging import Arranged, arrange
from .curves import curve
from .details import brief, gather
from .rows import Board, Row
from .table import render_window
from .text import one_line, without_escapes
from .watch import refresh_interval_s

DETAIL_S = 1


class Question(ModalScreen[bool]):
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
    Question { align: center middle; }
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
        Binding("c", "cancel(False)", "cancel", key_display="c/C"),
        Binding("C", "cancel(True)", show=False),
        Binding("r", "retry(False)", "retry", key_display="r/R"),
        Binding("R", "retry(True)", show=False),
        Binding("a", "archive", "archive"),
        Binding("q,ctrl+c", "quit", "leave"),
    ]

    def __init__(
        self, fold: Fold, board: Board, interval_s: float | None, top_up: Callable[[], object]
    ) -> None:
        super().__init__()
        self._fold, self._board, self._interval_s, self._top_up = fold, board, interval_s, top_up
        self._sheeps = [row.sheep for row in board.rows]
        self._table = Arranged([], [], [])
        self._chosen: set[int] | None = None
        self._cursor = self._first = self._metric = 0
        self._orders: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self._curve_for: object = None
        self._left = False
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
        self._spark, self._filter = self.query_one(Sparkline), self.query_one(Input)
        self._fold.say = self._tell
        self._background.start()

    def run_to_the_end(self) -> None:
        """A cancel or retry that was confirmed is carried out, however soon the user leaves."""
        say = self._fold.say
        try:
            self.run()
        finally:
            self._fold.say, self._left = say, True
        self._orders.put(lambda: None)
        if self._background.is_alive():
            self._background.join()
        while not self._orders.empty():
            self._orders.get()()
        self._board.warning = self._fold.observe_to_show(self._sheeps)

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw)

    @property
    def _rows(self) -> list[Row]:
        return [r for r in self._table.rows if self._chosen is None or r.index in self._chosen]

    @property
    def _selected(self) -> Sheep | None:
        rows = self._rows
        return rows[min(self._cursor, len(rows) - 1)].sheep if rows else None

    def _work(self) -> None:
        self._on_screen(self._show_table, arrange(self._board))
        started, due = time.monotonic(), 0.0
        while not self._left:
            try:
                if (begun := time.monotonic()) >= due:
                    due = begun + refresh_interval_s([], math.inf)
                    self._refresh_states()
                    alive = [sheep for sheep in self._sheeps if sheep._alive]
                    pause_s = self._interval_s or refresh_interval_s(alive, begun - started)
                    due = time.monotonic() + max(pause_s, 3 * (time.monotonic() - begun))
                self._read_details()
                if self._orders.get(timeout=DETAIL_S)():
                    due = 0
            except queue.Empty:
                continue
            except (GridlibError, OSError) as error:
                self._tell(str(error), grave=True)
                time.sleep(DETAIL_S)

    def _refresh_states(self) -> None:
        self._board.warning = self._fold.observe_to_show(self._sheeps)
        if not self._board.warning:
            self._top_up()
        self._board.update()
        self._on_screen(self._show_table, arrange(self._board))

    def _read_details(self) -> None:
        if sheep := self._selected:
            log = (
                without_escapes(read_tail(path, 1 << 15)) if (path := sheep.log) else "No log yet."
            )
            row = next(row for row in self._board.rows if row.sheep is sheep)
            self._on_screen(self._show_details, sheep, log, brief(gather(row)))
            if self._curve_for != (key := (sheep, row.computed_for, self._metric)):
                self._curve_for = key
                entries = list(map(flatten, read_history(sheep.xp._files).entries))
                names = dict.fromkeys(name for entry in entries for name in entry)
                curves = [(n, points) for n in names if (points := curve(entries, n, None))]
                name, points = curves[self._metric % len(curves)] if curves else ("", [])
                self._on_screen(self._show_curve, name, [y for _, y in points if math.isfinite(y)])

    def _on_screen(self, function: Callable[..., object], *arguments: object) -> None:
        if not self._left:
            self.call_later(function, *arguments)

    def _tell(self, message: str, grave: bool = False) -> None:
        if self._left:
            return self._fold.say(message)
        severity = "error" if grave else "information"
        return self.notify(without_escapes(message), severity=severity, markup=False)  # type: ignore[arg-type]

    def _show_table(self, table: Arranged) -> None:
        selected, self._table = self._selected, table
        positions = (i for i, row in enumerate(self._rows) if row.sheep is selected)
        self._cursor = next(positions, self._cursor)
        self._draw()

    def _draw(self) -> None:
        rows, area = self._rows, self._parts["table"]
        room = max(1, area.size.height - 2)
        self._cursor = max(0, min(self._cursor, len(rows) - 1))
        self._first = min(max(self._first, self._cursor - room + 1), self._cursor)
        window = self._table._replace(rows=rows[self._first : self._first + room])
        lines = render_window(self._board, window, area.size.width or 80) if rows else ["No XP."]
        texts = [Text.from_ansi(line, no_wrap=True) for line in lines]
        if rows:
            texts[len(texts) - len(window.rows) + self._cursor - self._first].stylize("reverse")
        area.update(Text("\n").join(texts))
        shown = f"  ({len(rows):,} shown)" if self._chosen is not None else ""
        head = f"{self._board.name}  {self._board.summary()}{shown}  {self._board.warning}"
        self._parts["head"].update(Text(one_line(head), "bold"))

    def _show_details(self, sheep: Sheep, log: str, facts: str) -> None:
        pane = self._parts["log"]
        # A progress bar redraws its line, of which the last state counts.
        lines = Text(
            "\n".join(
                line.rstrip("\r").rpartition("\r")[2] for line in log.split("\n")[-200:]
            ).rstrip()
        )
        wrapped = lines.wrap(self.console, max(10, pane.size.width))
        pane.update(Text("\n").join(wrapped[-max(1, pane.size.height) :]))
        pane.border_title = Text(f"log of {sheep.xp.sig}")
        self._parts["facts"].update(Text(facts))
        note = one_line(without_escapes(sheep.note))
        self._parts["note"].update(Text(note, "red" if sheep._state in FAILURES else "dim"))

    def _show_curve(self, name: str, values: list[float]) -> None:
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
        crashes = [i for i, row in enumerate(self._rows) if row.sheep._state in FAILURES]
        if not crashes:
            return self._tell("No XP here has failed.")
        return self.action_move(
            next((i for i in crashes if i > self._cursor), crashes[0]) - self._cursor
        )

    def action_filter(self) -> None:
        self._filter.disabled, self._filter.display = False, True
        self._filter.focus()

    def action_unfilter(self) -> None:
        self._filter.value = ""
        self.on_input_submitted()

    def on_input_submitted(self) -> None:
        patterns = self._filter.value.split()
        try:
            chosen = select({row.index: row.sheep.xp for row in self._board.rows}, patterns)
        except GridlibError as error:
            self._tell(str(error), grave=True)
            return
        self._chosen = set(chosen) if patterns else None
        self._filter.disabled, self._filter.display = True, bool(patterns)
        self.call_after_refresh(self.action_move, -self._cursor)

    def action_cancel(self, everything: bool) -> None:
        sheeps = self._targets(everything, is_cancellable)
        self._ask("Cancel", sheeps, lambda: self._tell(self._fold.cancel_now(sheeps)))

    def action_retry(self, everything: bool) -> None:
        sheeps = self._targets(everything, is_retriable)
        self._ask("Retry", sheeps, lambda: retry(self._fold, sheeps))

    def action_archive(self) -> None:
        def archive() -> None:
            self._tell(self._fold.archive(self._board.name))
            self._on_screen(self.exit)

        question = f"Cancel what is under way in {one_line(self._board.name)}, and hide the grid?"
        self._confirm(f"{question} Its results stay.", archive)

    def _targets(self, everything: bool, fits: Callable[[Sheep], bool]) -> list[Sheep]:
        sheeps = [row.sheep for row in self._rows] if everything else [self._selected]
        return [sheep for sheep in sheeps if sheep and fits(sheep)]

    def _ask(self, verb: str, sheeps: list[Sheep], act: Callable[[], object]) -> None:
        if not sheeps:
            return self._tell(f"There is nothing to {verb.lower()} here.")
        holders = self._fold.store.holders((sheep.xp.sig for sheep in sheeps), self._board.name)
        others = sorted({name for names in holders.values() for name in names})
        what = count(len(sheeps)) if sheeps[1:] else f"XP {sheeps[0].xp.sig}"
        return self._confirm(
            f"{verb} {what}?" + f" Also in: {', '.join(others)}." * bool(others), act
        )

    def _confirm(self, question: str, act: Callable[[], object]) -> None:
        def answered(yes: bool | None) -> None:
            if yes:
                self._tell("Working on it.")
                self._orders.put(lambda: (act(), True))

        self.push_screen(Question(question), answered)
