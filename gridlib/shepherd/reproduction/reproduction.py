"""Running a completed XP again in a scratch store, and telling how the two runs compare."""

import contextlib
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ...code.packages import differing_packages
from ...errors import SchedulerError
from ...experiment.state import ENDED, State
from ...status.data import changed_files
from ...status.refresh import read_records
from ...status.status import Status, stored
from ...status.workspace import Workspace
from ...store.batches import new_token
from ...store.caches.digests import Contents
from ...store.layout import Store
from ...store.xp.attempts import Attempt
from ...store.xp.history import read_history
from ...tables.agreement import Agreement, agreement, metrics_to_compare, series_of
from ...tables.assemble.builder import lone_row
from ...text import some
from ..passes import run_pass
from ..request import Action, Request, Selection
from .original import Original


class Reproduced(NamedTuple):
    matches: bool
    failure: str
    """Why the second run did not complete, if it did not."""
    metrics: list[Agreement]
    not_compared: list[str]
    packages: dict[str, tuple[str | None, str | None]] | None
    """The two versions of each that differs. None if the first run has not recorded any."""
    doubts: list[str]
    """What else was not as in the first run."""


class Reproduction:
    def __init__(self, workspace: Workspace, status: Status, metrics: Sequence[str]) -> None:
        """It refuses what could not be run or compared, before anything is made."""
        self._workspace = workspace
        self._original = Original(status)
        self._before = series_of(read_history(status.xp.files).entries)
        store = workspace.store
        grids = store.holders([status.xp.sig]).get(status.xp.sig, [])
        ranked_by = [one["metric"] for grid in grids for one in store.grid(grid).read().objectives]
        self._names = metrics_to_compare(self._before, metrics, ranked_by)
        inputs = [sig for sig in status.stale if sig not in changed_files(status)]
        self._doubts = [f"Its input {sig} has changed since it ran." for sig in inputs]
        if lone_row(status).earlier_code:
            self._doubts.append("It went on from results of other code. Only its last code runs.")

    @contextlib.contextmanager
    def submitted(
        self, place: Path | None, asked: Mapping[str, Any], keep: bool
    ) -> Iterator[tuple[Workspace, Status]]:
        """By default the scratch store lies beside the real one, where the nodes can reach it."""
        real = self._workspace
        root = (place or real.store.root.parent).resolve() / f".reproduce-{new_token()}"
        scratch = Workspace(Store(root), real.settings, real.say)
        sig = self._original.record.sig
        try:
            self._doubts += self._original.copy_to(scratch, asked)
            chosen = Selection(None, [stored(scratch.store, sig)])
            try:
                (status,) = run_pass(scratch, chosen, Request(Action.RELEASE)).statuses
                if not status.alive:
                    raise SchedulerError(f"It could not be submitted: {status.note}")
                yield scratch, status
            finally:
                if read_records(scratch, chosen.statuses[0]).state not in ENDED:
                    run_pass(scratch, chosen, Request(Action.CANCEL))
        finally:
            if not keep:
                shutil.rmtree(root, ignore_errors=True)

    def verdict(self, again: Status, tolerance: float) -> Reproduced:
        original = self._original
        attempt = again.facts.attempt
        sources = again.xp.files.read_sources(attempt.number) if attempt else None
        then = original.sources and original.sources.packages
        packages = differing_packages(then, sources.packages) if then and sources else None
        ignored = [name for name in self._before if name not in self._names]
        if again.state is not State.COMPLETED:
            failure = ": ".join(filter(None, [again.state.value, again.note]))
            doubts = [*self._doubts, *self._hidden()]
            return Reproduced(False, failure, [], ignored, packages, doubts)
        assert attempt
        now = series_of(read_history(again.xp.files).entries)
        was_resumed = bool(original.attempt.continues or attempt.continues)
        found = [agreement(name, self._before, now, tolerance, was_resumed) for name in self._names]
        doubts = [*self._doubts, *self._data_remarks(attempt)]
        if attempt.python != original.attempt.python:
            doubts.append(f"Python was {original.attempt.python}, and is {attempt.python}.")
        if original.attempt.gpus is not None and bool(attempt.gpus) != bool(original.attempt.gpus):
            doubts.append("Only one of the runs had a GPU.")
        matches = all(one.matches for one in found)
        if not matches:
            doubts += self._hidden()
        return Reproduced(matches, "", found, ignored, packages, doubts)

    def _hidden(self) -> Iterator[str]:
        files = list(map(str, self._original.hidden))
        if files:
            yield f"It did not see what the first run may have saved: {some(files, 3, ', ')}"

    def _data_remarks(self, again: Attempt) -> Iterator[str]:
        """A data file that git tracks is part of the code, and so is as it was."""
        for path in changed_files(self._original.status):
            then = Contents(*self._original.attempt.data[path])
            if path in again.data and then.is_like(Contents(*again.data[path])):
                yield f"{path} has changed since, but this run read it as it was, with the code."
            else:
                yield f"{path} has changed since, and this run read its present contents."
