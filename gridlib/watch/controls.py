"""The dashboard's Controls, on the machine that has the store."""

import math
from collections.abc import Sequence
from typing import Any

from ..experiment.text import count
from ..results.builder import TableBuilder
from ..results.curves import curve, flat
from ..results.details import details_of
from ..results.options import TableOptions
from ..shepherd.follower import Follower
from ..shepherd.lookup import stored_grid
from ..shepherd.passes import raise_refusals, run_pass
from ..shepherd.request import Action, Request, Selection, SubmitRules
from ..store.files import read_tail
from ..store.history import STEP
from ..views.details import brief


class StoreControls:
    def __init__(self, follower: Follower, builder: TableBuilder, options: TableOptions) -> None:
        self._follower, self._builder, self._store = follower, builder, follower.workspace.store
        self.table = builder.table(follower.statuses, options)
        self._curve: tuple[object, dict[str, Any]] = (None, {})

    def refresh(self) -> float:
        (follower := self._follower).observe()
        follower.advance()
        self.table = self._builder.table(follower.statuses, self.table.options, follower.warning)
        return follower.pause_s()

    def details(self, sig: str, metric: int) -> dict[str, Any]:
        shown = next((own for own in self.table.rows if own.sig == sig), None)
        if not shown:
            return {"log": "It has no signature yet.", "facts": "", "metric": "", "values": []}
        status = next(own for own in self._follower.statuses if own.xp.sig == sig)
        if self._curve[0] != (shown, metric):
            entries = flat(history := self._builder.history(status))
            axis = STEP if history.by_step else None
            names = dict.fromkeys(name for entry in entries for name in entry if name != axis)
            curves = [(name, points) for name in names if (points := curve(entries, name, axis))]
            name, points = curves[metric % len(curves)] if curves else ("", [])
            values = [y for _, y in points if math.isfinite(y)]
            # A pane has some hundred columns at most.
            thinned = values[: -1 : len(values) // 500 + 1] + values[-1:]
            self._curve = (shown, metric), {"metric": name, "values": thinned}
        log = read_tail(shown.log, 1 << 15) if shown.log else "No log yet."
        return {"log": log, "facts": brief(details_of(status, shown)), **self._curve[1]}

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
