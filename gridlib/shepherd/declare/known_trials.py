"""A search's trials: those of its log that still fit, and new ones if there is room."""

import contextlib
import hashlib
import itertools
import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ...errors import UsageError
from ...experiment.attempt.outcome import Outcome
from ...experiment.core import Experiment
from ...experiment.state import FAILURES, HALTED, State
from ...explore.declaration import Declaration, Found, Search
from ...metrics.names import matching
from ...ranking.objective import BEST
from ...search.given import given_point
from ...search.sampling import CRASHED, TrialResult, proposals
from ...search.space import Point, Range, as_stored, example_of, point_at
from ...status.refresh import refresh_to_show
from ...status.status import Status, stored
from ...status.workspace import Workspace
from ...tables.measure.metrics import metrics_of
from ...text import count, some, summarize

PROBES = 5
"""A log is of another search once so many of its points give other XPs, and none gives its own."""
FAILURES_TO_STOP = 5
USED_UP = "used up"

Log = dict[str, Any]
Observed = tuple[Status, Mapping[str, Any]]
"""With its metrics."""


class KnownTrial(NamedTuple):
    point: Point
    xp: Experiment
    memo: Mapping[str, Any] = {}
    is_exact: bool = True
    """False for a trial of gridlib 0.2, which rounded even the values that a sampler was given."""

    def as_logged(self) -> dict[str, Any]:
        entry = {
            "sig": self.xp.sig,
            "digest": self.xp.digest,
            "params": as_stored(self.point.params),
            "is_exact": self.is_exact,
        }
        return entry | ({"memo": self.memo} if self.memo else {})


class KnownTrials:
    def __init__(
        self, declaration: Declaration, search: Search, logs: list[Log], taken: set[int]
    ) -> None:
        """It takes one of the `logs`, whose place it adds to `taken`."""
        self._declaration = declaration
        self._search = search
        place, trials = self._find_log(logs, taken)
        taken.add(place)
        self._log = logs[place]
        self.trials = trials[: search.trials]

    def extend(self, unfinished: Collection[str], may_propose: bool) -> Found:
        """Add to the log and the trials, and tell the outlook what the search waits for."""
        search = self._search
        outlook = self._declaration.outlook
        known = [*self.trials, *self._others_in_the_space()]
        observed = self._observed(known, unfinished)
        tried = observed[: len(self.trials)]
        busy = [s.xp.sig for s, _ in tried if not (s.is_done or s.state in HALTED)]
        room = min(search.parallel - len(busy), search.trials - len(tried))
        fault = _why_hopeless(search.objective.metric, tried)
        if room > 0 and may_propose and not fault:
            self._log["ending"] = self._propose(map(self._result, known, observed), room)
            busy += [trial.xp.sig for trial in self.trials[len(tried) :]]
        if self._log.get("ending") == USED_UP:
            outlook.notes.append(f"The space is used up, after {count(len(self.trials), 'trial')}.")
            return Found([])
        fault = fault or self._log.get("ending")
        if fault:
            metric = search.objective.metric
            outlook.problems.append(f"The search for {metric} proposes no more: {fault}")
        to_come = search.trials - len(self.trials)
        if to_come and (busy or not fault):
            outlook.searches.append(busy if fault or len(busy) >= search.parallel else [])
            return Found([], to_come, "waits for earlier trials to end")
        return Found([], to_come, "the search has stopped", is_blocked=True)

    def _find_log(self, logs: list[Log], taken: set[int]) -> tuple[int, list[KnownTrial]]:
        """Its place, and those of its trials that still fit.

        A search has no name, so it is known by its seed, its axes and the XP of one point. If those
        have changed, a new log begins with a copy of what fits from the nearest other one.
        """
        seed = self._search.seed
        example = example_of(self._search.space)
        axes = [
            (name, repr(axis) if isinstance(axis, Range) else callable(axis) or as_stored(axis))
            for name, axis in sorted(example.axes.items())
        ]
        text = json.dumps([self._search.build(example.values).digest, axes])
        key = hashlib.sha1(text.encode()).hexdigest()
        free = [i for i, log in enumerate(logs) if log["seed"] == seed and i not in taken]
        alike = [place for place in free if logs[place]["key"] == key]
        # Searches that differ only in what their samplers fix have one key.
        for place in sorted(alike, key=lambda place: not logs[place]["trials"]):
            trials = self._fitting(logs[place])
            if trials or not logs[place]["trials"]:
                return place, trials
        trials = max((self._fitting(logs[place]) for place in reversed(free)), key=len, default=[])
        logs.append({"seed": seed, "key": key, "trials": [trial.as_logged() for trial in trials]})
        return len(logs) - 1, trials

    def _fitting(self, log: Log) -> list[KnownTrial]:
        space = self._search.space
        trials = []
        misses = 0
        for entry in log["trials"]:
            is_exact = entry.get("is_exact", False)
            sampler = self._search.sampler if is_exact else None
            point = given_point(space, sampler, entry["params"])
            if not point:  # The space may have a new axis, on which the XP's default lies.
                record = self._declaration.store.xp(entry["sig"]).record_if_readable()
                values = _by_any_spelling(record.config) | entry["params"] if record else {}
                point = given_point(space, sampler, values)
            if not point:
                continue
            xp = self._search.build(point.values)
            if xp.digest == entry["digest"]:
                trials.append(KnownTrial(point, xp, entry.get("memo", {}), is_exact))
                continue
            misses += 1
            if misses == PROBES and not trials:
                break
        return trials

    def _others_in_the_space(self) -> Iterator[KnownTrial]:
        store = self._declaration.store
        grid = self._declaration.grid
        xps = {digest: declared.xp for digest, declared in self._declaration.xps.items()}
        links = store.grid(grid).links() if grid else set()
        for sig in sorted(links.difference(trial.xp.sig for trial in self.trials)):
            xp = stored(store, sig).xp
            xps.setdefault(xp.digest, xp)
        for digest in sorted(xps.keys() - {trial.xp.digest for trial in self.trials}):
            # The space's function was not written for the values of just any XP.
            with contextlib.suppress(Exception):
                values = _by_any_spelling(dict(xps[digest].delta) | xps[digest].config)
                point = point_at(self._search.space, values)
                if point and (xp := self._search.build(point.values)).digest == digest:
                    yield KnownTrial(point, xp)

    def _observed(self, known: Sequence[KnownTrial], unfinished: Collection[str]) -> list[Observed]:
        declaration = self._declaration
        statuses = [Status(trial.xp, row) for row, trial in enumerate(known)]
        statuses = refresh_to_show(Workspace(declaration.store, declaration.settings), statuses)[0]
        statuses = [Status(s.xp, s.row) if s.xp.sig in unfinished else s for s in statuses]
        metrics = metrics_of(statuses, declaration.explorer)
        if self._search.objective.at == BEST:  # A run with only NaN has no best entry.
            at_best = metrics_of(statuses, declaration.explorer, self._search.objective)
            metrics = [best or last for last, best in zip(metrics, at_best, strict=True)]
        return list(zip(statuses, metrics, strict=True))

    def _result(self, trial: KnownTrial, observed: Observed) -> TrialResult:
        status, metrics = observed
        value = self._search.objective.value_in(metrics)
        score = None if value is None else self._search.objective.score(value)
        if status.state is State.COMPLETED and score is not None:
            return TrialResult(trial.point, "COMPLETE", score, memo=trial.memo)
        if status.state in HALTED:
            step = status.facts.halt.step if status.facts.halt else 0
            return TrialResult(trial.point, "PRUNED", score, step, trial.memo)
        if has_crashed(status):
            return TrialResult(trial.point, CRASHED, memo=trial.memo)
        return TrialResult(trial.point, "FAIL" if status.is_done else "RUNNING", memo=trial.memo)

    def _propose(self, results: Iterator[TrialResult], room: int) -> str:
        """Returns why the new trials are fewer than `room`, if they are."""
        search = self._search
        digests = {trial.xp.digest for trial in self.trials}
        wanted = len(self.trials) + room

        def is_new(point: Point) -> bool:
            """Two points are one XP if they differ only in what the signature leaves out."""
            return search.build(point.values).digest not in digests

        try:
            points = proposals(search.space, search.sampler, search.seed, list(results), is_new)
            for point, memo in itertools.islice(points, room):
                trial = KnownTrial(point, search.build(point.values), memo)
                self.trials.append(trial)
                self._log["trials"].append(trial.as_logged())
                digests.add(trial.xp.digest)
        except Exception as error:  # The user's own code: what it has proposed so far still runs.
            if not self.trials:
                raise
            is_ours = isinstance(error, UsageError)
            return str(error) if is_ours else f"its sampler or space raised {summarize(error)}"
        return "" if len(self.trials) == wanted else USED_UP


def _why_hopeless(metric: str, trials: Sequence[Observed]) -> str | None:
    faults = []
    for status, metrics in trials:
        if status.state is State.COMPLETED and not matching(metric, metrics):
            faults.append(f"it has no {metric}, only {some(sorted(metrics), 30, ', ')}")
        elif status.state in (*FAILURES, State.BLOCKED):
            faults.append(status.note or status.state.value)
        elif status.state in (State.COMPLETED, *HALTED) or len(faults) < FAILURES_TO_STOP:
            return None
    if len(faults) < FAILURES_TO_STOP:
        return None
    status, _ = trials[0]
    first = f"XP {status.xp.sig}: {faults[0].rstrip('.')}"
    if status.state is State.COMPLETED:
        return f"its first {FAILURES_TO_STOP} trials have no result. {first}."
    return f"its first {FAILURES_TO_STOP} trials all failed. {first}. Mend that, then --retry."


def has_crashed(status: Status) -> bool:
    """Whether its own program failed, or ran out of memory or time. A lost node tells nothing."""
    attempt = status.facts.fresh_attempt
    if not (status.state is State.FAILED and attempt):
        return False
    return bool(status.limit or (attempt.outcome == Outcome.FAILED and attempt.exit_code))


def _by_any_spelling(config: Mapping[str, Any]) -> dict[str, Any]:
    """An axis may be named like a flag: `--batch-size`, where the config has `batch_size`."""
    flags = {key.replace("_", "-"): value for key, value in config.items()}
    return {f"--{key}": value for key, value in flags.items()} | flags | dict(config)
