"""Recorded curves through gridlib's own rule and Optuna's own pruners. Each step takes a tick."""

import collections
from dataclasses import replace
from typing import NamedTuple

import optuna

from gridlib.ranking.objective import LAST
from gridlib.ranking.rank import rank
from gridlib.stopping.contest import Boards, Contest, Racer
from gridlib.stopping.scoreboard import Scoreboard
from gridlib.stopping.scorecard import Scorecard
from gridlib.stopping.terms import usual_terms

from .tasks import LOSS, full_length, value_at

WORKERS = 16


class Race:
    """It takes the options of `launcher.race`, but `first` is a share of the steps."""

    def __init__(self, curves, at=LAST, first=None, **options):
        steps = full_length(curves)
        first = first and max(1, round(first * steps))
        terms = usual_terms(replace(LOSS, at=at), steps, first=first, **options)
        boards = Boards(lambda level: b"")
        boards[0] = Scoreboard.of([], len(curves))
        self._contest = Contest(terms, terms.built_in_rule(), boards, self._racer)
        self._scorecards = {str(run): Scorecard(terms) for run in range(len(curves))}
        self._complete = set()
        self._paused = set()

    def goes_on(self, run, step, value, is_last):
        """What its supervisor does."""
        sig = str(run)
        scorecard = self._scorecards[sig]
        rungs_before = len(scorecard.marks)
        scorecard.extend([{LOSS.metric: value}])
        if is_last:
            self._complete.add(sig)
        elif len(scorecard.marks) == rungs_before:
            return True
        ruling = self._judge([sig]).get(sig)
        if ruling and not (ruling.is_final or is_last):
            self._paused.add(sig)
        return not ruling

    def resumed(self):
        """What a pass does."""
        if not self._paused:
            return []
        going = self._paused.difference(self._judge(self._scorecards))
        self._paused -= going
        return [int(sig) for sig in sorted(going)]

    def _judge(self, sigs):
        return self._contest.judge([[sig] for sig in sigs])

    def _racer(self, sig):
        return Racer(lambda: self._scorecards[sig], sig in self._complete)


class Pruner:
    def __init__(self, pruner):
        sampler = optuna.samplers.RandomSampler()
        self._study = optuna.create_study(study_name="replay", pruner=pruner, sampler=sampler)
        self._trials = collections.defaultdict(self._study.ask)

    def goes_on(self, run, step, value, is_last):
        trial = self._trials[run]
        trial.report(value, step)
        if is_last:
            self._study.tell(trial, value)
        elif trial.should_prune():
            self._study.tell(trial, state=optuna.trial.TrialState.PRUNED)
            return False
        return True

    def resumed(self):
        return []


class Replay(NamedTuple):
    curves: list
    reached: list
    """How many steps each run has taken."""
    resumes: int

    @property
    def share(self):
        return sum(self.reached) / sum(map(len, self.curves))

    def winner(self, at):
        """The run that `race.best()` returns, if any. It has completed, and has a number."""
        results = [
            [value_at(curve, at) if steps == len(curve) else None]
            for curve, steps in zip(self.curves, self.reached, strict=True)
        ]
        return next(iter(rank(results, LOSS).order), None)


def replay(curves, rule, workers=WORKERS):
    """A run stops at once when it is told to, so none runs on after losing."""
    queue = collections.deque(range(len(curves)))
    running = []
    reached = [0] * len(curves)
    resumes = 0
    while queue or running:
        while queue and len(running) < workers:
            running.append(queue.popleft())
        busy = len(running)
        for run in running[:]:
            value = curves[run][reached[run]]
            reached[run] += 1
            is_last = reached[run] == len(curves[run])
            if not rule.goes_on(run, reached[run], value, is_last) or is_last:
                running.remove(run)
        if len(running) < busy:
            going = rule.resumed()
            queue += going
            resumes += len(going)
    return Replay(curves, reached, resumes)
