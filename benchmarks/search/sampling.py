"""Searches in recorded tasks. A forest that is fitted to a task's runs scores each point."""

import functools
import random
import statistics

import numpy as np
import optuna
from sklearn.ensemble import RandomForestRegressor

from gridlib.ranking.statistics import estimate
from gridlib.search.sampling import proposals
from gridlib.search.space import as_space, drawn_point, point_of
from gridlib.search.study import TrialResult

from .tasks import as_axis, score

SEEDS, TRIALS = 20, 64


def objective_of(task):
    """It predicts the share of the recorded runs that are better."""

    def place(config):
        return [np.log(config[k]) if axis["log"] else config[k] for k, axis in task.space.items()]

    scores = np.array(list(map(score, task.curves)))
    ranks = np.sort(scores).searchsorted(scores) / len(scores)
    forest = RandomForestRegressor(20, random_state=0).fit(list(map(place, task.configs)), ranks)
    return lambda point: float(forest.predict([place(point)])[0])


def ours(parallel):
    def search(space, objective, seed):
        """As passes do it: the study is built anew whenever the oldest trial ends."""
        known = []
        state = {}
        for ended in range(TRIALS):
            new = proposals(space, None, seed, known[:], lambda _: True, state)
            while len(known) < min(TRIALS, ended + parallel):
                point, notes, state = next(new)
                known.append(TrialResult(point, "RUNNING", notes=notes))
            own = known[ended]
            known[ended] = own._replace(state="COMPLETE", score=objective(own.point.values))
        return min(own.score for own in known)

    return search


def optunas(rounds):
    def pick(trial, name, axis):
        suggest = trial.suggest_int if axis.is_whole else trial.suggest_float
        value = suggest(name, axis.low, axis.high, log=axis.log)
        return axis.rounded(value) if rounds else value

    def search(space, objective, seed):
        def run(trial):
            return objective(point_of(space, functools.partial(pick, trial)).values)

        study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
        study.optimize(run, n_trials=TRIALS)
        return study.best_value

    return search


def at_random(space, objective, seed):
    source = random.Random(seed)
    return min(objective(drawn_point(space, source).values) for _ in range(TRIALS))


SEARCHES = {
    "gridlib, `parallel=1`": ours(1),
    "gridlib, `parallel=8`": ours(8),
    "Optuna's `study.optimize`, one at a time": optunas(rounds=False),
    "The same, on values rounded as gridlib's are": optunas(rounds=True),
    "Random": at_random,
}


def searches(tasks, folder, options):
    tasks = [t for t in tasks if t.space and all("low" in axis for axis in t.space.values())]
    yield f"{TRIALS} trials, {len(tasks)} tasks, {SEEDS} seeds", "Mean", "Median", "Worst"
    spaces = [as_space({name: as_axis(axis) for name, axis in t.space.items()}) for t in tasks]
    problems = list(zip(spaces, map(objective_of, tasks), strict=True))
    for name, search in SEARCHES.items():
        # Tasks with the same space would begin with the same points, if they shared a seed.
        found = [search(*problem, seed) for seed, problem in enumerate(problems * SEEDS)]
        (mean, margin, _), median = estimate(found), statistics.median(found)
        yield name, f"{mean:.1%} ± {margin:.1%}", f"{median:.1%}", f"{max(found):.1%}"
