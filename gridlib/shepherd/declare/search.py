"""Answering `launcher.search`: logged proposals that still fit, and new ones if there is room.

New proposals are only noted here. `apply` logs them, before it launches their XPs.
"""

import copy
import functools
import itertools
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from ...errors import UsageError
from ...experiment.state import FAILURES, HALTED, State
from ...experiment.values import flatten
from ...explore.declaration import Declaration, Found, Search
from ...metrics.names import matching, the_one
from ...ranking.statistics import number_in
from ...search.sampling import Result, proposals
from ...search.space import Point
from ...status.refresh import refresh_to_show
from ...status.status import Status
from ...status.workspace import Workspace
from ...store.searches import Proposals
from ...tables.assemble.builder import TableBuilder
from ...tables.options import TableOptions
from ...text import count, some, summarize
from .known_trials import Known, Log, log_of, others_in_the_space

FAILURES_TO_STOP = 5
USED_UP = "used up"


class Searcher:
    """It serves one run of an explorer."""

    def __init__(self, unfinished: Collection[str], replayed: Proposals | None) -> None:
        """The XPs in `unfinished` are running, or will run again.

        With `replayed`, searches declare its trials and end as they did there, and propose nothing.
        """
        self._unfinished, self._replayed = unfinished, replayed
        self._taken: set[int] = set()

    def __call__(self, declaration: Declaration, search: Search) -> Found:
        if not declaration.proposals:
            grid, store = declaration.grid, declaration.store
            own = self._replayed or (Proposals() if grid is None else store.read_proposals(grid))
            declaration.proposals = copy.deepcopy(own)
        logs = declaration.proposals.searches
        declaration.outlook.directions[search.metric] = "min" if search.sign > 0 else "max"
        place, trials = log_of(declaration, search, logs, self._taken)
        self._taken.add(place)
        found = Found([])
        if len(trials := trials[: search.trials]) < search.trials:
            found = self._extend(declaration, search, logs[place], trials)
        declaration.searches.append(([trial.xp.sig for trial in trials], search.parallel))
        return found._replace(points=[trial.point.values for trial in trials])

    def _extend(
        self, declaration: Declaration, search: Search, log: Log, trials: list[Known]
    ) -> Found:
        """Add to `log` and `trials`, and tell the outlook what the search waits for."""
        known = [*trials, *others_in_the_space(declaration, search, trials)]
        statuses, metrics = self._observed(declaration, known)
        if search.by_best_value:
            at_best = _metrics(declaration, statuses, TableOptions(best=search.metric))
            metrics = [last | best for last, best in zip(metrics, at_best, strict=True)]
        own, outlook = statuses[: len(trials)], declaration.outlook
        busy = [status.xp.sig for status in own if not (status.is_done or status.state in HALTED)]
        room = min(search.parallel - len(busy), search.trials - len(trials))
        fault = _why_hopeless(search, own, metrics)
        if room > 0 and not (fault or self._replayed):
            results = functools.partial(_results, search, known, statuses, metrics)
            new, log["ending"] = _proposed(search, results, trials, room)
            busy += [declaration.settle(trial.xp) for trial in new]
            log["trials"] += [trial.as_logged() for trial in new]
            trials += new
        if log.get("ending") == USED_UP:
            outlook.notes.append(f"The space is used up, after {count(len(trials), 'trial')}.")
            return Found([])
        if fault := fault or log.get("ending"):
            outlook.problems.append(f"The search for {search.metric} proposes no more: {fault}")
        to_come = search.trials - len(trials)
        if to_come and (busy or not fault):
            outlook.searches.append(busy if fault or len(busy) >= search.parallel else [])
            return Found([], to_come, "waits for earlier trials to end")
        return Found([], to_come, "the search has stopped", is_blocked=True)

    def _observed(
        self, declaration: Declaration, known: Sequence[Known]
    ) -> tuple[list[Status], list[dict[str, Any]]]:
        """With each one's metrics, as a table would show them."""
        statuses = [Status(trial.xp, row) for row, trial in enumerate(known)]
        statuses = refresh_to_show(Workspace(declaration.store, declaration.settings), statuses)[0]
        statuses = [Status(s.xp, s.row) if s.xp.sig in self._unfinished else s for s in statuses]
        return statuses, _metrics(declaration, statuses, TableOptions())


def _metrics(
    declaration: Declaration, statuses: Sequence[Status], options: TableOptions
) -> list[dict[str, Any]]:
    rows = TableBuilder("", statuses, declaration.explorer).table(statuses, options).rows
    return [flatten(row.metrics) for row in rows]


def _why_hopeless(
    search: Search, statuses: Sequence[Status], metrics: Sequence[Mapping[str, Any]]
) -> str | None:
    faults = []
    for status, own in zip(statuses, metrics, strict=False):
        if status.state is State.COMPLETED and not matching(search.metric, own):
            faults.append(f"it has no {search.metric}, only {some(sorted(own), 30, ', ')}")
        elif status.state in (*FAILURES, State.BLOCKED):
            faults.append(status.note or status.state.value)
        elif status.state in (State.COMPLETED, *HALTED) or len(faults) < FAILURES_TO_STOP:
            return None
    if len(faults) < FAILURES_TO_STOP:
        return None
    first = f"XP {statuses[0].xp.sig}: {faults[0].rstrip('.')}"
    if statuses[0].state is State.COMPLETED:
        return f"its first {FAILURES_TO_STOP} trials have no result. {first}."
    return f"its first {FAILURES_TO_STOP} trials all failed. {first}. Mend that, then --retry."


def _results(
    search: Search,
    known: Sequence[Known],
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


def _proposed(
    search: Search, results: Callable[[], list[Result]], trials: Sequence[Known], room: int
) -> tuple[list[Known], str]:
    """New trials, and why they are fewer than `room` if they are."""
    new, digests = list[Known](), {trial.xp.digest for trial in trials}

    def is_new(point: Point) -> bool:
        """Two points are one XP if they differ only in what the signature leaves out."""
        return search.build(point.values).digest not in digests

    try:
        points = proposals(search.space, search.sampler, search.seed, results(), is_new)
        for point, memo in itertools.islice(points, room):
            new.append(Known(point, search.build(point.values), memo))
            digests.add(new[-1].xp.digest)
    except Exception as error:  # The user's own code: what it has proposed so far still runs.
        if not (trials or new):
            raise
        is_ours = isinstance(error, UsageError)
        return new, str(error) if is_ours else f"its sampler or space raised {summarize(error)}"
    return new, "" if len(new) == room else USED_UP
