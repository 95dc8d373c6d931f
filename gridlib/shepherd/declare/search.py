"""Answering `launcher.search`: logged proposals that still fit, and new ones if there is room.

New proposals are only noted here. `apply` logs them, before it launches their XPs.
"""

import copy
import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from ...errors import UsageError
from ...experiment.attempt.outcome import Outcome
from ...experiment.state import FAILURES, HALTED, State
from ...explore.declaration import Declaration, Found, Search
from ...metrics.names import matching
from ...ranking.objective import BEST, Objective
from ...search.sampling import CRASHED, TrialResult, proposals
from ...search.space import Point
from ...status.refresh import refresh_to_show
from ...status.status import Status
from ...status.workspace import Workspace
from ...store.searches import Proposals
from ...tables.measure.metrics import metrics_of
from ...text import count, some, summarize
from .known_trials import KnownTrial, Log, log_of, others_in_the_space

FAILURES_TO_STOP = 5
USED_UP = "used up"


class ObservedTrial(NamedTuple):
    trial: KnownTrial
    status: Status
    metrics: Mapping[str, Any]


class Searcher:
    """It serves one run of an explorer."""

    def __init__(self, unfinished: Collection[str], replayed: Proposals | None) -> None:
        """The XPs in `unfinished` are running, or will run again.

        With `replayed`, searches declare its trials and end as they did there, and propose nothing.
        """
        self._unfinished = unfinished
        self._replayed = replayed
        self._taken: set[int] = set()

    def __call__(self, declaration: Declaration, search: Search) -> Found:
        if not declaration.proposals:
            declaration.proposals = copy.deepcopy(self._replayed) or _stored_proposals(declaration)
        logs = declaration.proposals.searches
        declaration.outlook.directions[search.objective.metric] = search.objective.direction
        place, trials = log_of(declaration, search, logs, self._taken)
        self._taken.add(place)
        trials = trials[: search.trials]
        found = Found([])
        if len(trials) < search.trials:
            found = self._extend(declaration, search, logs[place], trials)
        declaration.searches.append(([trial.xp.sig for trial in trials], search.parallel))
        return found._replace(points=[trial.point.values for trial in trials])

    def _extend(
        self, declaration: Declaration, search: Search, log: Log, trials: list[KnownTrial]
    ) -> Found:
        """Add to `log` and `trials`, and tell the outlook what the search waits for."""
        metric, outlook = search.objective.metric, declaration.outlook
        known = [*trials, *others_in_the_space(declaration, search, trials)]
        observed = self._observed(declaration, search.objective, known)
        statuses = [seen.status for seen in observed[: len(trials)]]
        busy = [s.xp.sig for s in statuses if not (s.is_done or s.state in HALTED)]
        room = min(search.parallel - len(busy), search.trials - len(trials))
        fault = _why_hopeless(metric, observed[: len(trials)])
        if room > 0 and not (fault or self._replayed):
            new, log["ending"] = _proposed(search, observed, trials, room)
            busy += [declaration.settle(trial.xp) for trial in new]
            log["trials"] += [trial.as_logged() for trial in new]
            trials += new
        if log.get("ending") == USED_UP:
            outlook.notes.append(f"The space is used up, after {count(len(trials), 'trial')}.")
            return Found([])
        fault = fault or log.get("ending")
        if fault:
            outlook.problems.append(f"The search for {metric} proposes no more: {fault}")
        to_come = search.trials - len(trials)
        if to_come and (busy or not fault):
            outlook.searches.append(busy if fault or len(busy) >= search.parallel else [])
            return Found([], to_come, "waits for earlier trials to end")
        return Found([], to_come, "the search has stopped", is_blocked=True)

    def _observed(
        self, declaration: Declaration, objective: Objective, known: Sequence[KnownTrial]
    ) -> list[ObservedTrial]:
        statuses = [Status(trial.xp, row) for row, trial in enumerate(known)]
        statuses = refresh_to_show(Workspace(declaration.store, declaration.settings), statuses)[0]
        statuses = [Status(s.xp, s.row) if s.xp.sig in self._unfinished else s for s in statuses]
        metrics = metrics_of(statuses, declaration.explorer)
        if objective.at == BEST:  # A run that had only NaN has no best entry, and keeps its last.
            at_best = metrics_of(statuses, declaration.explorer, objective)
            metrics = [best or last for last, best in zip(metrics, at_best, strict=True)]
        return list(map(ObservedTrial, known, statuses, metrics))


def _stored_proposals(declaration: Declaration) -> Proposals:
    if declaration.grid is None:
        return Proposals()
    return declaration.store.read_proposals(declaration.grid)


def _why_hopeless(metric: str, trials: Sequence[ObservedTrial]) -> str | None:
    faults = []
    for _, status, metrics in trials:
        if status.state is State.COMPLETED and not matching(metric, metrics):
            faults.append(f"it has no {metric}, only {some(sorted(metrics), 30, ', ')}")
        elif status.state in (*FAILURES, State.BLOCKED):
            faults.append(status.note or status.state.value)
        elif status.state in (State.COMPLETED, *HALTED) or len(faults) < FAILURES_TO_STOP:
            return None
    if len(faults) < FAILURES_TO_STOP:
        return None
    first = f"XP {trials[0].status.xp.sig}: {faults[0].rstrip('.')}"
    if trials[0].status.state is State.COMPLETED:
        return f"its first {FAILURES_TO_STOP} trials have no result. {first}."
    return f"its first {FAILURES_TO_STOP} trials all failed. {first}. Mend that, then --retry."


def _result(objective: Objective, observed: ObservedTrial) -> TrialResult:
    trial, status, metrics = observed
    value = objective.value_in(metrics)
    score = None if value is None else objective.score(value)
    if status.state is State.COMPLETED and score is not None:
        return TrialResult(trial.point, "COMPLETE", score, memo=trial.memo)
    if status.state in HALTED:
        step = status.facts.halt.step if status.facts.halt else 0
        return TrialResult(trial.point, "PRUNED", score, step, trial.memo)
    if has_crashed(status):
        return TrialResult(trial.point, CRASHED, memo=trial.memo)
    return TrialResult(trial.point, "FAIL" if status.is_done else "RUNNING", memo=trial.memo)


def has_crashed(status: Status) -> bool:
    """Whether its own program failed, or ran out of memory or time. A lost node tells nothing."""
    attempt = status.facts.fresh_attempt
    if not (status.state is State.FAILED and attempt):
        return False
    return bool(status.limit or (attempt.outcome == Outcome.FAILED and attempt.exit_code))


def _proposed(
    search: Search, observed: Sequence[ObservedTrial], trials: Sequence[KnownTrial], room: int
) -> tuple[list[KnownTrial], str]:
    """New trials, and why they are fewer than `room` if they are."""
    new: list[KnownTrial] = []
    digests = {trial.xp.digest for trial in trials}

    def is_new(point: Point) -> bool:
        """Two points are one XP if they differ only in what the signature leaves out."""
        return search.build(point.values).digest not in digests

    try:
        results = [_result(search.objective, seen) for seen in observed]
        points = proposals(search.space, search.sampler, search.seed, results, is_new)
        for point, memo in itertools.islice(points, room):
            new.append(KnownTrial(point, search.build(point.values), memo))
            digests.add(new[-1].xp.digest)
    except Exception as error:  # The user's own code: what it has proposed so far still runs.
        if not (trials or new):
            raise
        is_ours = isinstance(error, UsageError)
        return new, str(error) if is_ours else f"its sampler or space raised {summarize(error)}"
    return new, "" if len(new) == room else USED_UP
