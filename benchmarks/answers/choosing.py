"""Ways to choose one of a draw's configs. gridlib's use the functions that a launch calls."""

import collections
import functools
import itertools
import statistics
from typing import NamedTuple

import optuna

from gridlib.explore.fresh import FRESH_SEEDS
from gridlib.ranking.objective import MAX, Objective
from gridlib.ranking.rank import rank
from gridlib.ranking.statistics import estimate
from gridlib.search.playoff import FEWEST_RUNS, play_off

from ..search.replay import Race, replay
from .tasks import CONFIGS, STEPS, draws_of

REWARD = Objective("reward", MAX)
ALL_RUNS = 107
RUNS_WITH_A_RACE = 64
FRESH_RUNS = 5


class Choice(NamedTuple):
    config: int
    runs: float
    """Its cost, in full runs."""
    mean: float
    """Of the runs by which it was chosen."""


def by_seeds(seeds, draw):
    values = [draw.values(config, range(seeds)) for config in range(CONFIGS)]
    winner = rank(values, REWARD).order[0]
    return Choice(winner, CONFIGS * seeds, statistics.fmean(values[winner]))


def by_playoff(draw, runs=ALL_RUNS - CONFIGS, completed=range(CONFIGS), spent=CONFIGS):
    further = collections.Counter()

    def run(configs, seeds):
        for config in configs:
            further[config] = max(further[config], seeds)
        return [draw.values(config, range(1 + seeds)) for config in configs]

    first = [draw.values(c, [0]) if c in completed else [None] for c in range(CONFIGS)]
    winner = play_off(first, runs, REWARD, run).order[0]
    mean = statistics.fmean(draw.values(winner, range(1 + further[winner])))
    return Choice(winner, spent + further.total(), mean)


def raced(draw, **options):
    """The configs that completed, and the cost."""
    losses = [[-value for value in draw.curve(config, 0)] for config in range(CONFIGS)]
    reached = replay(losses, Race(losses, **options)).reached
    return [config for config in range(CONFIGS) if reached[config] == STEPS], sum(reached) / STEPS


def by_race(draw):
    completed, spent = raced(draw)
    values = [draw.values(config, [0]) for config in completed]
    place = rank(values, REWARD).order[0]
    return Choice(completed[place], spent, values[place][0])


def by_race_and_playoff(draw, **options):
    """The playoff gets what the race has left."""
    completed, spent = raced(draw, **options)
    return by_playoff(draw, max(FEWEST_RUNS, int(RUNS_WITH_A_RACE - spent)), completed, spent)


def by_optunas_sampler(runs, draw):
    """Each trial is one run, on its config's next seed."""
    seeds = collections.defaultdict(itertools.count)

    def objective(trial):
        config = trial.suggest_categorical("config", range(CONFIGS))
        return draw.curve(config, next(seeds[config]))[-1]

    sampler = optuna.samplers.TPESampler(seed=draw.number)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.optimize(objective, n_trials=runs)
    return Choice(study.best_params["config"], runs, study.best_value)


def by_optunas_pruner(runs, draw):
    """Each trial is one config, and its steps are up to five seeds, until the runs are spent."""
    pruner = optuna.pruners.SuccessiveHalvingPruner(min_resource=1)
    sampler = optuna.samplers.RandomSampler()
    study = optuna.create_study(direction="maximize", pruner=pruner, sampler=sampler)
    spent = 0
    for config in range(CONFIGS):
        trial = study.ask()
        for seeds in range(1, min(5, runs - spent) + 1):
            spent += 1
            mean = statistics.fmean(draw.values(config, range(seeds)))
            trial.report(mean, seeds)
            if seeds == 5:
                study.tell(trial, mean)
            elif trial.should_prune():
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                break
    return Choice(study.best_trial.number, spent, study.best_value)


THREE_SEEDS = "3 seeds each"
FIVE_SEEDS = "5 seeds each"
WAYS = {
    "1 seed each": functools.partial(by_seeds, 1),
    THREE_SEEDS: functools.partial(by_seeds, 3),
    FIVE_SEEDS: functools.partial(by_seeds, 5),
    "1 seed each, then `playoff(runs=43)`": by_playoff,
    "The default race": by_race,
    "The default race, then a playoff": by_race_and_playoff,
    "A race with `first=3`, then a playoff": functools.partial(by_race_and_playoff, first=0.3),
    "A race with `first=2, pause=True`, then a playoff": functools.partial(
        by_race_and_playoff, first=0.2, pause=True
    ),
    "Optuna's TPE, 107 trials": functools.partial(by_optunas_sampler, ALL_RUNS),
    "Optuna's TPE, 64 trials": functools.partial(by_optunas_sampler, RUNS_WITH_A_RACE),
    "Optuna's halving over seeds, 107 runs": functools.partial(by_optunas_pruner, ALL_RUNS),
    "Optuna's halving over seeds, 64 runs": functools.partial(by_optunas_pruner, RUNS_WITH_A_RACE),
}


def _share(values, sign=""):
    mean, margin, _ = estimate(values)
    return f"{mean:{sign}.1%} ± {margin:.1%}"


def regrets(tasks, folder, options):
    draws = draws_of(tasks, options.draws)
    yield f"{len(draws):,} draws", "Runs", "Regret", "Less that of 3 seeds", "Of 5", "Bias"
    choices = {name: list(map(way, draws)) for name, way in WAYS.items()}
    regret = {
        name: [draw.regret(choice.config) for draw, choice in zip(draws, own, strict=True)]
        for name, own in choices.items()
    }
    for name, own in choices.items():
        gaps = [
            [ours - theirs for ours, theirs in zip(regret[name], regret[other], strict=True)]
            for other in (THREE_SEEDS, FIVE_SEEDS)
        ]
        biases = [draw.bias(c.config, c.mean) for draw, c in zip(draws, own, strict=True)]
        runs = f"{statistics.fmean(choice.runs for choice in own):.0f}"
        yield name, runs, _share(regret[name]), *(_share(v, "+") for v in (*gaps, biases))


def fresh(tasks, folder, options):
    yield "The playoff's winner, by", "Bias", "Its 95% interval holds the truth"
    draws = draws_of(tasks, options.draws)
    winners = [(draw, by_playoff(draw).config) for draw in draws]
    ways = {"Its first seed and four others": range(5), "`replicate`": FRESH_SEEDS[:FRESH_RUNS]}
    for name, seeds in ways.items():
        biases = []
        holds = []
        for draw, config in winners:
            mean, margin, _ = estimate(draw.values(config, seeds))
            biases.append(draw.bias(config, mean))
            holds.append(abs(biases[-1]) <= margin / draw.scale + 1e-12)
        yield name, _share(biases, "+"), f"{statistics.fmean(holds):.0%}"
