"""Looking after XPs while they are watched."""

import time
from collections import defaultdict
from collections.abc import Collection, Sequence

from ..experiment.state import FAILURES, State
from .farm import Farm
from .planner import is_cancellable
from .sheep import Sheep
from .submitter import Submitter
from .wording import count

TOP_UP_S = 60
"""How often a full queue is tried again when none of the watched XPs has ended."""


class Flock:
    def __init__(
        self,
        farm: Farm,
        submitter: Submitter,
        grid: str | None,
        sheeps: Sequence[Sheep],
        old_failures: Collection[str],
    ) -> None:
        """`old_failures` had failed before this command, which has left them so."""
        self.sheeps = sheeps
        self._farm = farm
        self._submitter = submitter
        self._grid = grid
        self._old_failures = old_failures
        self._last_top_up = (time.monotonic(), 0)

    def has_new_failure(self) -> bool:
        return any(s._state in FAILURES and s.xp.sig not in self._old_failures for s in self.sheeps)

    def top_up(self) -> bool:
        """Submit XPs that the site had no room for. False once none is left to wait for."""
        if self._submitter.refusals or not (waiting := list(filter(_is_held, self.sheeps))):
            return False
        ended = sum(sheep.is_done() for sheep in self.sheeps)
        then, ended_then = self._last_top_up
        if ended > ended_then or time.monotonic() - then > TOP_UP_S:
            self._last_top_up = (time.monotonic(), ended)
            with self._farm.lock():
                self._farm.observer.reread(waiting)
                self._submit(list(filter(_is_held, waiting)), room=max(1, ended - ended_then))
            self._farm.observer.reread(waiting)
        return True

    def cancel_the_rest(self) -> None:
        """Cancel the XPs that have not ended, unless another grid holds them."""
        with self._farm.lock():
            self._farm.observe_to_act(self.sheeps, thorough=False)
            holders = self._farm.store.holders((s.xp.sig for s in self.sheeps), self._grid)
            rest = [s for s in self.sheeps if is_cancellable(s) and s.xp.sig not in holders]
            self._farm.cancel(rest)
            self._farm.await_gone(rest)
        self._farm.say(f"An XP failed, so --fail-fast cancelled {count(len(rest))}.")

    def _submit(self, waiting: Sequence[Sheep], room: int) -> None:
        busy = [sheep._batch.resources for sheep in self.sheeps if sheep._alive and sheep._batch]
        by_token = defaultdict(list)
        for sheep in waiting:
            by_token[sheep._batch and sheep._batch.token].append(sheep)
        for sheeps in by_token.values():
            batch = sheeps[0]._batch
            assert batch
            # A second array would double what `array_parallelism` allows.
            if not (batch.resources.get("array_parallelism") and batch.resources in busy):
                busy.append(batch.resources)
                self._submitter.top_up(batch, sheeps, room)


def _is_held(sheep: Sheep) -> bool:
    return sheep._state is State.WAITING and bool(sheep._batch and sheep._batch.held)
