"""What the dashboard asks of the store and the scheduler, apart from how it looks."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from ..shepherd.farm import Farm
from ..shepherd.planner import is_cancellable
from ..shepherd.relaunch import is_retriable, retry
from ..shepherd.wording import count
from ..store.files import read_tail
from .curves import curve, flat_history, own_axis
from .details import brief, gather
from .rows import Board
from .watch import Pace


class Desk(Protocol):
    """Arguments and answers are plain data, so that the desk can be on another machine."""

    board: Board

    def refresh(self) -> float:
        """Bring the board up to date. Returns the seconds until that is next due."""

    def details(self, row: int, metric: int) -> dict[str, Any]:
        """An XP's `log` and `facts`, and the `values` of the curve of one `metric`."""

    def question(self, action: str, rows: Sequence[int]) -> tuple[str, list[int]]:
        """What to ask before a `cancel` or `retry`, and the rows that it would apply to."""

    def act(self, action: str, rows: Sequence[int]) -> str:
        """`cancel`, `retry` or `archive`. Returns what to tell the user."""


class StoreDesk:
    def __init__(
        self,
        farm: Farm,
        board: Board,
        interval_s: float | None,
        top_up: Callable[[], object] = bool,
    ) -> None:
        self.board = board
        self._farm = farm
        self._top_up = top_up
        self._pace = Pace(interval_s)
        self._rows = {row.index: row for row in board.rows}
        self._curve: tuple[object, dict[str, Any]] = (None, {})

    def refresh(self) -> float:
        begun, sheeps = time.monotonic(), [row.sheep for row in self.board.rows]
        self.board.warning = self._farm.observe_to_show(sheeps)
        if not self.board.warning:
            self._top_up()
        self.board.update()
        return self._pace.pause_s([s for s in sheeps if s._alive], time.monotonic() - begun)

    def details(self, row: int, metric: int) -> dict[str, Any]:
        chosen = self._rows[row]
        if self._curve[0] != (key := (row, chosen.computed_for, metric)):
            entries = flat_history(chosen)
            axis = own_axis(chosen, entries)
            names = dict.fromkeys(name for entry in entries for name in entry if name != axis)
            curves = [(name, points) for name in names if (points := curve(entries, name, axis))]
            name, points = curves[metric % len(curves)] if curves else ("", [])
            values = [y for _, y in points if math.isfinite(y)]
            # A pane has some hundred columns at most.
            thinned = values[: -1 : len(values) // 500 + 1] + values[-1:]
            self._curve = key, {"metric": name, "values": thinned}
        log = read_tail(path, 1 << 15) if (path := chosen.sheep.log) else "No log yet."
        return {"log": log, "facts": brief(gather(chosen)), **self._curve[1]}

    def question(self, action: str, rows: Sequence[int]) -> tuple[str, list[int]]:
        fits = is_cancellable if action == "cancel" else is_retriable
        sigs = {row: self._rows[row].sheep.xp.sig for row in rows if fits(self._rows[row].sheep)}
        holders = self._farm.store.holders(sigs.values(), self.board.name)
        others = sorted({name for names in holders.values() for name in names})
        what = f"XP {next(iter(sigs.values()))}" if len(sigs) == 1 else count(len(sigs))
        also = f" Also in: {', '.join(others)}." if others else ""
        return f"{action.capitalize()} {what}?{also}", list(sigs)

    def act(self, action: str, rows: Sequence[int]) -> str:
        sheeps = [self._rows[row].sheep for row in rows]
        if action == "archive":
            return self._farm.archive(self.board.name)
        if action == "cancel":
            return self._farm.cancel_now(sheeps)
        return f"Retried {count(retry(self._farm, sheeps))}."
