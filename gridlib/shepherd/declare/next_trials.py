"""Whether a search goes on, and with which new trials."""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ...errors import UsageError
from ...experiment.state import State
from ...explore.declaration import Declaration, Found, Search
from ...search.limits import NO_LIMITS, Limits
from ...search.sampling import proposals
from ...search.space import Point
from ...store.searches import Log, Proposals
from ...text import count, summarize
from .known_trials import KnownTrial, others_in_the_space, trial_at
from .trial_results import ObservedTrial, means_so_far, observe_trials, why_hopeless

USED_UP = "used up"
NO_GPU = (
    "its trials have run without a GPU, so `gpu_hours` would never end it. Give `trials` too, or "
    "--clear them where there are GPUs."
)


@dataclass
class NextTrials:
    declaration: Declaration
    search: Search
    proposals: Proposals
    log: Log
    trials: list[KnownTrial]
    """The new ones are added here, and to the log."""

    def extend(self, unfinished: Collection[str], may_propose: bool) -> Found:
        """Tell the outlook what the search waits for, or why it has ended."""
        search = self.search
        if self.log.get("limit_reached"):
            return self._ended(search.limits.why_ended(self.log["limit_reached"]))
        if len(self.trials) == search.most_trials:
            return self._with_all_its_trials()
        known = [*self.trials, *others_in_the_space(self.declaration, search, self.trials)]
        observed = observe_trials(self.declaration, search.objective, known, unfinished)
        tried = observed[: len(self.trials)]
        limit = self._limit_reached(tried) if may_propose else ""
        if limit:
            self.log["limit_reached"] = limit
            self.proposals.is_changed = True
            return self._ended(search.limits.why_ended(limit))
        # A trial makes room only when all its XPs have ended, so it is enough to wait for one.
        busy = [trial.under_way[-1] for trial in tried if trial.under_way]
        room = min(search.parallel - len(busy), search.most_trials - len(tried))
        fault = why_hopeless(search.objective.metric, tried) or self._why_endless(tried)
        if room > 0 and may_propose and not fault:
            self.log["ending"] = self._propose(observed, room)
            busy += [trial.xps[-1].sig for trial in self.trials[len(tried) :]]
        if self.log.get("ending") == USED_UP:
            return self._noting(f"The space is used up, after {count(len(self.trials), 'trial')}.")
        if len(self.trials) == search.most_trials:
            return self._with_all_its_trials()
        return self._waiting(busy, fault or self.log.get("ending"))

    def _limit_reached(self, tried: Sequence[ObservedTrial]) -> str:
        limits = self.search.limits
        objective = self.search.objective
        if limits == NO_LIMITS:
            return ""
        spent = sum(trial.gpu_hours for trial in tried) if limits.gpu_hours else 0
        return limits.reached(objective, means_so_far(tried, objective), spent)

    def _why_endless(self, tried: Sequence[ObservedTrial]) -> str | None:
        """The local queue runs XPs even on a machine that lacks the GPUs that they ask for."""
        limits = self.search.limits
        if self.search.trials or limits != Limits(gpu_hours=limits.gpu_hours):
            return None
        statuses = (status for trial in tried for status in trial.statuses)
        attempts = [s.facts.attempt for s in statuses if s.state is State.COMPLETED]
        return NO_GPU if attempts and not any(each and each.gpus for each in attempts) else None

    def _propose(self, observed: Sequence[ObservedTrial], room: int) -> str:
        """Returns why the new trials are fewer than `room`, if they are."""
        search = self.search
        digests = {trial.digest for trial in self.trials}
        keys = {trial.point.key for trial in self.trials}  # Building an XP may be slow.
        wanted = len(self.trials) + room

        def is_new(point: Point) -> bool:
            """Two points are one XP if they differ only in what the signature leaves out."""
            return point.key not in keys and trial_at(point, search).digest not in digests

        try:
            known = [trial.result(search.objective) for trial in observed]
            state = self.log.get("state", {})
            new = proposals(search.space, search.sampler, search.seed, known, is_new, state)
            for proposal in itertools.islice(new, room):
                trial = trial_at(proposal.point, search)._replace(notes=proposal.notes)
                self.trials.append(trial)
                self.log["trials"].append(trial.as_logged(search))
                self.log["state"] = proposal.state
                self.proposals.is_changed = True
                digests.add(trial.digest)
        except Exception as error:  # The user's own code: what it has proposed so far still runs.
            if not self.trials:
                raise
            is_ours = isinstance(error, UsageError)
            return str(error) if is_ours else f"its sampler or space raised {summarize(error)}"
        return "" if len(self.trials) == wanted else USED_UP

    def _waiting(self, busy: list[str], fault: str | None) -> Found:
        outlook = self.declaration.outlook
        to_come = self.search.most_trials - len(self.trials)
        if fault:
            metric = self.search.objective.metric
            outlook.problems.append(f"The search for {metric} proposes no more: {fault}")
        if fault and not busy:
            return Found([], to_come, "the search has stopped", is_blocked=True)
        outlook.searches.append(busy if fault or len(busy) >= self.search.parallel else [])
        return Found([], to_come, "waits for earlier trials to end")

    def _with_all_its_trials(self) -> Found:
        """That needs no word, unless something else might have ended it."""
        if self.search.limits == NO_LIMITS:
            return Found([])
        return self._ended(f"it has reached trials={self.search.most_trials}")

    def _ended(self, why: str) -> Found:
        trials = count(len(self.trials), "trial")
        metric = self.search.objective.metric
        return self._noting(f"The search for {metric} ends with {trials}: {why}.")

    def _noting(self, note: str) -> Found:
        if note not in self.declaration.outlook.notes:
            self.declaration.outlook.notes.append(note)
        return Found([])
