"""Following XPs to their end: further passes, whenever their states call for one."""

import time
from collections.abc import Collection, Sequence
from typing import NamedTuple

from ..errors import SchedulerError
from ..experiment.state import FAILURES, State
from ..store.locks import is_held
from .cancel import await_gone
from .passes import run_pass
from .refresh import read_records, refresh_to_show
from .request import Action, Request, Selection
from .status import Status
from .workspace import Workspace

TOP_UP_S = 60
"""How often a full queue is tried again when none of the XPs has ended."""
PEEK_S = 0.2
LONGEST_BACK_OFF_S = 300


class Duties(NamedTuple):
    """What the watch of a launch does besides looking. It submits what waits for room."""

    refusals: Sequence[str]
    """After a refusal for another reason than room, nothing more is submitted."""
    old_failures: Collection[str] | None
    """If it is set, as by --fail-fast, a failure of any other XP cancels the rest."""


class Follower:
    """Call `advance`, `sleep` and `observe` in turn. It draws nothing."""

    def __init__(
        self,
        workspace: Workspace,
        grid: str | None,
        statuses: Sequence[Status],
        interval_s: float | None,
        duties: Duties | None = None,
    ) -> None:
        self.workspace, self.grid, self.statuses = workspace, grid, statuses
        self.warning = ""
        self.refusals = list(duties.refusals if duties else ())
        self._tops_up, self._old_failures = bool(duties), duties.old_failures if duties else None
        self._interval_s = interval_s
        self._started = self._answered = self._busy_since = time.monotonic()
        self._last_top_up = (self._started, 0)
        self._misses = 0

    def observe(self) -> None:
        self._busy_since = time.monotonic()
        self.statuses, warning = refresh_to_show(self.workspace, self.statuses)
        self._note(warning)

    def advance(self) -> bool:
        """Run the pass that is due, if one is. False once there is nothing left to wait for."""
        old = self._old_failures
        if old is not None and failed_sigs(self.statuses).difference(old):
            self.workspace.say("An XP failed, so --fail-fast cancels the others.")
            self._old_failures = None
            self.run(Request(Action.CANCEL_OWN))
            await_gone(self.workspace, [s for s in self.statuses if s.state is State.CANCELLED])
            self.observe()
            return False
        waits = self._tops_up and not self.refusals and any(s.awaits_room for s in self.statuses)
        if waits and not self._misses:
            self._top_up()
        is_busy = waits or self._misses or any(status.is_under_way for status in self.statuses)
        return bool(is_busy) or self._is_being_relaunched()

    def run(self, request: Request, rows: Collection[int] | None = None) -> list[str]:
        """A pass over these rows, or over all. Returns the scheduler's refusals."""
        chosen = [status for status in self.statuses if rows is None or status.row in rows]
        applied = run_pass(self.workspace, Selection(self.grid, chosen), request)
        now = {status.row: status for status in applied.statuses}
        self.statuses = [now.get(status.row, status) for status in self.statuses]
        return applied.refusals

    def pause_s(self) -> float:
        """Until the next `observe`. Watching a huge grid must leave the machine to its XPs."""
        backends = {status.facts.backend for status in self.statuses if status.is_under_way}
        known = filter(None, backends) if backends else self.workspace.backends.values()
        first_s, last_s = max((backend.interval_s for backend in known), default=(0.5, 0.5))
        now = time.monotonic()
        usual_s = min(max(first_s, (now - self._started) / 20), last_s)
        spent_s = 0 if self._misses else now - self._busy_since
        pause_s = self._interval_s or max(usual_s, 3 * spent_s)
        return float(max(pause_s, min(pause_s * 2**self._misses, LONGEST_BACK_OFF_S)))

    def sleep(self) -> None:
        """For `pause_s`, or only until the last outcome is recorded. One XP is read at a time."""
        active = [status for status in self.statuses if status.is_under_way]
        deadline, awaits_outcomes = time.monotonic() + self.pause_s(), bool(active)
        while (left_s := deadline - time.monotonic()) > 0 and (active or not awaits_outcomes):
            time.sleep(min(PEEK_S, left_s))
            while active and read_records(self.workspace, active[-1]).is_done:
                active.pop()

    def _top_up(self) -> None:
        ended, (then, ended_then) = sum(s.is_done for s in self.statuses), self._last_top_up
        if ended > ended_then or time.monotonic() - then > TOP_UP_S:
            self._last_top_up = (time.monotonic(), ended)
            try:
                self.refusals += self.run(Request(Action.TOP_UP, room=max(1, ended - ended_then)))
            except SchedulerError as error:
                self._note(str(error))
            self._busy_since = time.monotonic()  # Waiting for Slurm is no load on this machine.

    def _note(self, warning: str) -> None:
        if warning:
            age_s = time.monotonic() - self._answered
            self._misses = min(self._misses + 1, 16)
            self.warning = f"These states are {age_s:.0f} s old. {warning}"
        else:
            self._misses, self.warning, self._answered = 0, "", time.monotonic()

    def _is_being_relaunched(self) -> bool:
        """Whether another command may be between stopping some of these XPs and submitting them."""
        states = (State.WAITING, State.CANCELLED, State.LOST)
        between = any(status.state in states for status in self.statuses)
        return between and bool(is_held(self.workspace.store.lock_file))


def failed_sigs(statuses: Sequence[Status]) -> set[str]:
    return {status.xp.sig for status in statuses if status.state in FAILURES}
