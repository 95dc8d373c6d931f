"""The dashboard's Controls, on the machine that has the store."""

import contextlib
import math
from collections.abc import Sequence
from typing import Any

from ..shepherd.lookup import stored_grid
from ..shepherd.passes import raise_refusals, run_pass
from ..shepherd.request import Action, Request, Selection, SubmitRules
from ..status.status import Status
from ..store.files import read_tail, stamp
from ..store.xp.history import STEP, HistoryTail, dora_wrote_last
from ..tables.details import details_of
from ..tables.measure.histories import has_own_history
from ..tables.measure.long_histories import Sketch
from ..tables.row import Row
from ..text import count
from ..views.details import brief
from .live_table import LiveTable


class StoreControls:
    def __init__(self, live: LiveTable) -> None:
        self._live = live
        self._follower = live.follower
        self._store = live.follower.workspace.store
        self.table = live.table()
        self._sketch = Sketch()
        self._sketched: Row | str | None = None
        """The signature whose file is followed, or the row whose history was read whole."""

    def refresh(self) -> float:
        self._follower.observe()
        if self._follower.advances:
            self._follower.advance()
        self.table = self._live.table()
        return self._follower.pause_s()

    def details(self, sig: str, metric: int) -> dict[str, Any]:
        shown = next((row for row in self.table.rows if row.sig == sig), None)
        if not shown:
            return {"log": "It has no signature yet.", "facts": "", "metric": "", "values": []}
        status = next(status for status in self._follower.statuses if status.xp.sig == sig)
        names = self._sketch_of(status, shown)
        name = names[metric % len(names)] if names else ""
        values = list(filter(math.isfinite, self._sketch.values(name))) if name else []
        log = read_tail(shown.log, 1 << 15) if shown.log else "No log yet."
        facts = brief(details_of(status, shown))
        return {"log": log, "facts": facts, "metric": name, "values": values}

    def _sketch_of(self, status: Status, row: Row) -> list[str]:
        """Bring the sketch up to date, and return its metrics. Only what was added is read."""
        files = status.xp.files
        sketch = self._sketch
        if has_own_history(status.xp) or dora_wrote_last(files) or not stamp(files.history_file):
            if self._sketched is not row:
                self._sketched = row
                sketch.restart()
                sketch.add(self._live.builder.history(status).entries)
        else:
            if self._sketched != row.sig:
                self._sketched = row.sig
                self._tail = HistoryTail(files)
                sketch.restart()
            with contextlib.suppress(OSError):  # Its row says that it is unreadable.
                for piece in self._tail.read(sketch.restart):
                    sketch.add(piece.entries)
        by_step = files.read_history_state().has_steps
        return [name for name in sketch.names() if not (by_step and name == STEP)]

    def question(self, action: str, sigs: Sequence[str]) -> tuple[str, list[str]]:
        wanted = set(sigs)
        shown = (status for status in self._follower.statuses if status.xp.sig in wanted)
        due = [s for s in shown if (s.is_cancellable if action == "cancel" else s.is_retriable)]
        holders = self._store.holders((status.xp.sig for status in due), self.table.name)
        others = sorted({name for names in holders.values() for name in names})
        what = f"XP {due[0].xp.sig}" if len(due) == 1 else count(len(due))
        also = f" Also in: {', '.join(others)}." if others else ""
        return f"{action.capitalize()} {what}?{also}", [status.xp.sig for status in due]

    def act(self, action: str, sigs: Sequence[str]) -> None:
        if action == "archive":  # All of the grid, whatever the patterns show.
            whole = Selection(self.table.name, stored_grid(self._store, self.table.name))
            run_pass(self._follower.workspace, whole, Request(Action.ARCHIVE))
        elif action == "cancel":
            self._follower.run(Request(Action.CANCEL), set(sigs))
        else:
            retry = Request(Action.LAUNCH, SubmitRules(retry=True))
            raise_refusals(self._follower.run(retry, set(sigs)))
