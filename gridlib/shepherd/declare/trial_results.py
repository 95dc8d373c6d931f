"""How a search's trials stand, and what they have cost. A trial is judged by all of its seeds."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from ...experiment.attempt.outcome import Outcome
from ...experiment.state import FAILURES, HALTED, State
from ...explore.declaration import Declaration
from ...metrics.names import matching
from ...ranking.objective import BEST, Objective
from ...ranking.statistics import mean
from ...search.study import CRASHED, TrialResult
from ...status.refresh import refresh_to_show
from ...status.status import Status
from ...status.workspace import Workspace
from ...tables.assemble.cost import attempts_of, spent_by
from ...tables.measure.metrics import metrics_of
from ...text import some
from .known_trials import KnownTrial

FAILURES_TO_STOP = 5


class ObservedTrial(NamedTuple):
    trial: KnownTrial
    statuses: Sequence[Status]
    metrics: Sequence[Mapping[str, Any]]

    @property
    def under_way(self) -> list[str]:
        """The signatures of its XPs that have a job, or wait for one."""
        return [s.xp.sig for s in self.statuses if not (s.is_done or s.state in HALTED)]

    @property
    def ended_at(self) -> float:
        attempts = [status.facts.attempt for status in self.statuses]
        return max((each.ended or each.started for each in attempts if each), default=0)

    @property
    def gpu_hours(self) -> float:
        """So far. An attempt whose length is not known counts for nothing."""
        spent = (spent_by(s, [attempt]) for s in self.statuses for attempt in attempts_of(s))
        return sum(hours or 0 for _, hours in spent)

    def mean(self, objective: Objective) -> float | None:
        """None unless each seed has a number."""
        values = [objective.value_in(metrics) for metrics in self.metrics]
        numbers = [value for value in values if value is not None]
        return mean(numbers) if len(numbers) == len(values) else None

    def result(self, objective: Objective) -> TrialResult:
        result = TrialResult(self.trial.point, "FAIL", notes=self.trial.notes)
        value = self.mean(objective)
        score = None if value is None else objective.score(value)
        others = [status for status in self.statuses if status.state is not State.COMPLETED]
        if any(map(has_crashed, others)):
            return result._replace(state=CRASHED)
        if not others and score is not None:
            return result._replace(state="COMPLETE", score=score)
        if others and all(status.state in HALTED for status in others):
            step = min(status.facts.halt.step if status.facts.halt else 0 for status in others)
            return result._replace(state="PRUNED", score=score, step=step)
        return result._replace(state="RUNNING") if self.under_way else result

    def fault(self, metric: str) -> tuple[Status, str] | None:
        """The first of its XPs that has failed or lacks the metric, and why."""
        for status, metrics in zip(self.statuses, self.metrics, strict=True):
            if status.state is State.COMPLETED and not matching(metric, metrics):
                return status, f"it has no {metric}, only {some(sorted(metrics), 30, ', ')}"
            if status.state in (*FAILURES, State.BLOCKED):
                return status, status.note or status.state.value
        return None


def observe_trials(
    declaration: Declaration,
    objective: Objective,
    trials: Sequence[KnownTrial],
    unfinished: Collection[str],
) -> list[ObservedTrial]:
    xps = [xp for trial in trials for xp in trial.xps]
    statuses = [Status(xp, row) for row, xp in enumerate(xps)]
    statuses = refresh_to_show(Workspace(declaration.store, declaration.settings), statuses)[0]
    # What such an XP has spent still counts, so it keeps its facts.
    statuses = [Status(s.xp, s.row, s.facts) if _is_redone(s, unfinished) else s for s in statuses]
    metrics = metrics_of(statuses, declaration.explorer)
    if objective.at == BEST:  # A run with only NaN has no best entry.
        at_best = metrics_of(statuses, declaration.explorer, objective)
        metrics = [best or last for last, best in zip(metrics, at_best, strict=True)]
    observed = []
    for number, trial in enumerate(trials):
        rows = slice(number * len(trial.xps), (number + 1) * len(trial.xps))
        observed.append(ObservedTrial(trial, statuses[rows], metrics[rows]))
    return observed


def _is_redone(status: Status, unfinished: Collection[str]) -> bool:
    return status.xp.sig in unfinished and status.state is not State.RUNNING


def means_so_far(trials: Sequence[ObservedTrial], objective: Objective) -> list[float | None]:
    """Of the trials that have a verdict, as they ended. A crashed or stopped one has None."""
    means = []
    for trial in sorted(trials, key=lambda trial: trial.ended_at):
        state = trial.result(objective).state
        if state == "COMPLETE":
            means.append(trial.mean(objective))
        elif state in (CRASHED, "PRUNED") and all(status.is_done for status in trial.statuses):
            means.append(None)
    return means


def why_hopeless(metric: str, trials: Sequence[ObservedTrial]) -> str | None:
    faults = []
    for trial in trials:
        fault = trial.fault(metric)
        has_result = all(status.state in (State.COMPLETED, *HALTED) for status in trial.statuses)
        if fault:
            faults.append(fault)
        elif has_result or len(faults) < FAILURES_TO_STOP:
            return None
    if len(faults) < FAILURES_TO_STOP:
        return None
    status, cause = faults[0]
    first = f"XP {status.xp.sig}: {cause.rstrip('.')}"
    if status.state is State.COMPLETED:
        return f"its first {FAILURES_TO_STOP} trials have no result. {first}."
    return f"its first {FAILURES_TO_STOP} trials all failed. {first}. Mend that, then --retry."


def has_crashed(status: Status) -> bool:
    """Whether its own program failed, or ran out of memory or time. A lost node tells nothing."""
    attempt = status.facts.fresh_attempt
    if not (status.state is State.FAILED and attempt):
        return False
    return bool(status.limit or (attempt.outcome == Outcome.FAILED and attempt.exit_code))
