"""Recorded curves through gridlib's own rule and Optuna's own pruners. Each step takes a tick."""

import collections
import functools
import statistics
from typing import NamedTuple

import optuna

from gridlib.ranking.objective import MIN, Objective
from gridlib.stopping.contest import Boards, Contest, Racer
from gridlib.stopping.scoreboard import Scoreboard
from gridlib.stopping.scorecard import Scorecard
from gridlib.stopping.terms import usual_terms

from .tasks import full_length, regret, score

WORKERS = 16


class Race:
    def __init__(self, curves, first=None, **options):
        steps = full_length(curves)
        first = first and max(1, round(first * steps))
        terms = usual_terms(Objective("loss", MIN), steps, first=first, **options)
        boards = Boards(lambda level: b"")
        boards[0] = Scoreboard.of([], len(curves))
        self._contest = Contest(terms, terms.built_in_rule(), boards, self._racer)
        self._curves = {str(i): Scorecard(terms) for i in range(len(curves))}
        self._complete, self._paused = set(), set()

    def goes_on(self, run, step, value, is_last):
        """What its supervisor does."""
        curve = self._curves[sig := str(run)]
        before = len(curve.marks)
        curve.extend([{"loss": value}])
        self._complete.update([sig] * is_last)
        is_due = is_last or len(curve.marks) > before
        verdict = is_due and self._judge([sig]).get(sig)
        if verdict and not (verdict.is_final or is_last):
            self._paused.add(sig)
        return not verdict

    def resumed(self):
        """What a pass does."""
        verdicts = self._judge(self._curves) if self._paused else {}
        going = sorted(self._paused - verdicts.keys())
        self._paused = {sig for sig in self._paused if sig in verdicts}
        return list(map(int, going))

    def _judge(self, sigs):
        return self._contest.judge([[sig] for sig in sigs])

    def _racer(self, sig):
        return Racer(lambda: self._curves[sig], sig in self._complete)


class Pruner:
    def __init__(self, make, curves):
        pruner, sampler = make(full_length(curves)), optuna.samplers.RandomSampler()
        study = optuna.create_study(study_name="replay", pruner=pruner, sampler=sampler)
        self._study, self._trials = study, collections.defaultdict(study.ask)

    def goes_on(self, run, step, value, is_last):
        (trial := self._trials[run]).report(value, step)
        if is_last:
            self._study.tell(trial, value)
        elif trial.should_prune():
            self._study.tell(trial, state=optuna.trial.TrialState.PRUNED)
            return False
        return True

    def resumed(self):
        return []


class Result(NamedTuple):
    share: float
    regret: float
    resumes: int
    kept: float


def replay(curves, rule, workers=WORKERS):
    queue, running = collections.deque(range(len(curves))), []
    reached, resumes = [0] * len(curves), 0
    while queue or running:
        running += [queue.popleft() for _ in range(min(len(queue), workers - len(running)))]
        count = len(running)
        for run in running[:]:
            reached[run] += 1
            is_last, value = reached[run] == len(curves[run]), curves[run][reached[run] - 1]
            if not rule.goes_on(run, reached[run], value, is_last) or is_last:
                running.remove(run)
        if len(running) < count:
            queue += (going := rule.resumed())
            resumes += len(going)
    kept = min(score(c) for c, steps in zip(curves, reached, strict=True) if steps == len(c))
    return Result(sum(reached) / sum(map(len, curves)), regret(kept, curves), resumes, kept)


def _of_optuna(make):
    return functools.partial(Pruner, make)


pruners = optuna.pruners
RULES = {
    "gridlib's default": Race,
    "`keep=0.5`": functools.partial(Race, keep=0.5),
    "`pause=True`": functools.partial(Race, pause=True),
    "`pause=True`, `first` at 4%, `keep=0.25`, `growth=3`": functools.partial(
        Race, pause=True, first=0.04, keep=0.25, growth=3
    ),
    "Optuna's `MedianPruner()`": _of_optuna(lambda _: pruners.MedianPruner()),
    "Optuna's `SuccessiveHalvingPruner()`": _of_optuna(lambda _: pruners.SuccessiveHalvingPruner()),
    "Optuna's halving, first rung 6%, factor 3": _of_optuna(
        lambda steps: pruners.SuccessiveHalvingPruner(max(1, round(0.06 * steps)), 3)
    ),
    "Optuna's Hyperband, first rung 2%": _of_optuna(
        lambda steps: pruners.HyperbandPruner(max(1, round(0.02 * steps)), steps)
    ),
}


def rules(tasks, folder, options):
    yield "Rule", "Steps spent", "Regret", "Kept the best", "Resumes", "Worst task's regret"
    grids = [[task.draw(seed) for seed in range(options.draws)] for task in tasks]
    for name, rule in RULES.items():
        by_task = [[replay(curves, rule(curves)) for curves in own] for own in grids]
        results = [result for own in by_task for result in own]
        share, mean, resumes, _ = map(statistics.mean, zip(*results, strict=True))
        best = statistics.mean(result.regret == 0 for result in results)
        regrets = [statistics.mean(result.regret for result in own) for own in by_task]
        worst = f"{max(regrets):.1%}, {tasks[regrets.index(max(regrets))].name}"
        yield name, f"{share:.1%}", f"{mean:.1%}", f"{best:.0%}", f"{resumes:.0f}", worst
    same = [
        len({replay(curves, Race(curves, pause=True), n).kept for n in (1, 4, WORKERS)}) == 1
        for own in grids
        for curves in own
    ]
    name = "`pause=True` has one winner for 1, 4 and 16 workers"
    yield name, "", "", f"in {sum(same)} of {len(same)} grids", "", ""
