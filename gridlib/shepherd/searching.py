"""Answering `launcher.search`: logged proposals that still fit, and new ones if there is room.

New proposals are only noted here. `apply` logs them, before it launches their XPs.
"""

import copy
import itertools
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..errors import UsageError
from ..experiment.core import Experiment
from ..experiment.metrics import matching, the_one
from ..experiment.state import FAILURES, HALTED, State
from ..experiment.text import count, some, summarize
from ..experiment.values import flatten
from ..explore.declaration import Declaration, Found, Search
from ..results.builder import TableBuilder
from ..results.options import TableOptions
from ..results.statistics import number_in
from ..results.status import Status
from ..search.sampling import Result, proposals
from ..search.space import Point, as_stored, point_at
from ..store.records import Proposals
from .lookup import stored
from .refresh import refresh_to_show
from .workspace import Workspace

FAILURES_TO_STOP = 5
PROBES = 5
"""A log is another search's once so many of its points give other XPs, and none gives its own."""


class _Trial(NamedTuple):
    point: Point
    xp: Experiment
    memo: Mapping[str, Any] = {}


class Searcher:
    """It serves one run of an explorer."""

    def __init__(self, unfinished: Collection[str], log: Proposals | None) -> None:
        """The XPs in `unfinished` are running, or will run again. A `log` is not added to."""
        self._unfinished, self._log = unfinished, log
        self._taken: set[int] = set()

    def __call__(self, declaration: Declaration, search: Search) -> Found:
        if not declaration.proposals:
            grid, store = declaration.grid, declaration.store
            log = self._log or (Proposals() if grid is None else store.read_proposals(grid))
            declaration.proposals = copy.deepcopy(log)
        logged, trials = self._logged(declaration, search, declaration.proposals.searches)
        found = Found([])
        if len(trials := trials[: search.trials]) < search.trials:
            found = self._extend(declaration, search, logged, trials)
        declaration.searches.append(([trial.xp.sig for trial in trials], search.parallel))
        return found._replace(points=[trial.point.values for trial in trials])

    def _logged(
        self, declaration: Declaration, search: Search, searches: list[dict[str, Any]]
    ) -> tuple[list[Any], list[_Trial]]:
        """A search has no name. Its log is the one with the most points that it would declare."""
        own = (i for i, log in enumerate(searches) if log["seed"] == search.seed)
        fits = {i: _fitting(declaration, search, searches[i]) for i in own if i not in self._taken}
        best = max(fits, key=lambda i: len(fits[i]), default=None)
        if best is None or not fits[best]:
            best, fits[len(searches)] = len(searches), []
            searches.append({"seed": search.seed, "trials": []})
        self._taken.add(best)
        return searches[best]["trials"], fits[best]

    def _extend(
        self, declaration: Declaration, search: Search, logged: list[Any], trials: list[_Trial]
    ) -> Found:
        """Add to `logged` and `trials`, and tell the outlook what the search waits for."""
        known, outlook = [*trials, *_others(declaration, search, trials)], declaration.outlook
        statuses = [Status(trial.xp, row) for row, trial in enumerate(known)]
        statuses = refresh_to_show(Workspace(declaration.store, declaration.settings), statuses)[0]
        statuses = [Status(s.xp, s.row) if s.xp.sig in self._unfinished else s for s in statuses]
        rows = TableBuilder("", statuses, declaration.explorer).table(statuses, TableOptions()).rows
        metrics = [flatten(row.metrics) for row in rows]
        busy = [s.xp.sig for s in statuses[: len(trials)] if not (s.is_done or s.state in HALTED)]
        room, fault = min(search.parallel - len(busy), search.trials - len(trials)), ""
        try:
            _refuse_hopeless(search, statuses[: len(trials)], metrics)
            if room > 0 and not self._log:
                results = _results(search, known, statuses, metrics)
                for trial in itertools.islice(_proposed(search, results, trials), room):
                    identity = {"sig": declaration.settle(trial.xp), "digest": trial.xp.digest}
                    logged.append(identity | {"params": as_stored(trial.point.params)})
                    logged[-1] |= {"memo": trial.memo} if trial.memo else {}
                    trials.append(trial)
                    busy.append(trial.xp.sig)
                    room -= 1
                if room:
                    outlook.notes.append(
                        f"The space is used up, after {count(len(trials), 'trial')}."
                    )
                    return Found([])
        except Exception as error:  # The user's sampler: what it has proposed so far still runs.
            if not trials:
                raise
            fault = (
                str(error)
                if isinstance(error, UsageError)
                else f"its sampler raised {summarize(error)}"
            )
            outlook.problems.append(f"The search for {search.metric} proposes no more: {fault}")
        to_come = search.trials - len(trials)
        if to_come and (busy or not fault):
            outlook.searches.append(busy if fault or room <= 0 else [])
            return Found([], to_come, "each is proposed when an earlier trial ends")
        return Found([], to_come, "the search has stopped", is_blocked=True)


def _fitting(declaration: Declaration, search: Search, log: Mapping[str, Any]) -> list[_Trial]:
    trials, misses = list[_Trial](), 0
    for entry in log["trials"]:
        if not (point := point_at(search.space, entry["params"])):
            # The space may have a new axis, on which the XP's default lies.
            record = declaration.store.xp(entry["sig"]).record_if_readable()
            point = point_at(search.space, record.config | entry["params"]) if record else None
        if point and (xp := _xp_at(search, point, entry["digest"])):
            declaration.settle(xp)
            trials.append(_Trial(point, xp, entry.get("memo", {})))
        elif point and not trials and (misses := misses + 1) == PROBES:
            break
    return trials


def _others(declaration: Declaration, search: Search, trials: list[_Trial]) -> Iterator[_Trial]:
    """The grid's further XPs that lie in the space."""
    store, xps = declaration.store, {d: own.xp for d, own in declaration.xps.items()}
    links = store.grid(declaration.grid).links() if declaration.grid else set()
    for sig in sorted(links.difference(trial.xp.sig for trial in trials)):
        xps.setdefault((xp := stored(store, sig).xp).digest, xp)
    for digest in sorted(xps.keys() - {trial.xp.digest for trial in trials}):
        point = point_at(search.space, dict(xps[digest].delta) | xps[digest].config)
        if point and (own := _xp_at(search, point, digest)):
            declaration.settle(own)
            yield _Trial(point, own)


def _xp_at(search: Search, point: Point, digest: str) -> Experiment | None:
    xp = search.build(point.values)
    return xp if xp.digest == digest else None


def _refuse_hopeless(
    search: Search, statuses: Sequence[Status], metrics: Sequence[Mapping[str, Any]]
) -> None:
    faults = []
    for status, own in zip(statuses, metrics, strict=False):
        if status.state is State.COMPLETED and not matching(search.metric, own):
            faults.append(f"it has no {search.metric}, only {some(sorted(own), 30, ', ')}")
        elif status.state in (*FAILURES, State.BLOCKED):
            faults.append(status.note or status.state.value)
        elif status.state in (State.COMPLETED, *HALTED) or len(faults) < FAILURES_TO_STOP:
            return
    if len(faults) >= FAILURES_TO_STOP:
        raise UsageError(
            f"its first {FAILURES_TO_STOP} trials all failed. XP {statuses[0].xp.sig}: "
            f"{faults[0].rstrip('.')}. Mend that, and launch with --retry."
        )


def _results(
    search: Search,
    known: Sequence[_Trial],
    statuses: Sequence[Status],
    metrics: Sequence[Mapping[str, Any]],
) -> list[Result]:
    results = []
    for trial, status, own in zip(known, statuses, metrics, strict=True):
        has_it = matching(search.metric, own)
        value = number_in(own[the_one(search.metric, own)]) if has_it else None
        score = value and (math.inf if math.isnan(value) else search.sign * value)
        if status.state is State.COMPLETED and score is not None:
            results.append(Result(trial.point, "COMPLETE", score, memo=trial.memo))
        elif status.state in HALTED:
            step = status.facts.halt.step if status.facts.halt else 0
            results.append(Result(trial.point, "PRUNED", score, step, trial.memo))
        else:
            state = "FAIL" if status.is_done else "RUNNING"
            results.append(Result(trial.point, state, memo=trial.memo))
    return results


def _proposed(search: Search, results: list[Result], trials: list[_Trial]) -> Iterator[_Trial]:
    def is_new(point: Point) -> bool:
        """Two points are one XP if they differ only in what the signature leaves out."""
        return search.build(point.values).digest not in {trial.xp.digest for trial in trials}

    for point, memo in proposals(search.space, search.sampler, search.seed, results, is_new):
        yield _Trial(point, search.build(point.values), memo)
