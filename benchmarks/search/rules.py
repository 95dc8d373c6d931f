"""What each stopping rule saves, and what its winner loses, under both objectives."""

import itertools
from functools import partial
from statistics import mean

from optuna.pruners import HyperbandPruner, MedianPruner, SuccessiveHalvingPruner

from gridlib.ranking.objective import BEST, LAST

from .replay import WORKERS, Pruner, Race, replay
from .tasks import full_length, regret


def raced(curves, **options):
    return {at: replay(curves, Race(curves, at, **options)) for at in (LAST, BEST)}


def pruned(make_pruner, curves):
    """A pruner has no `at`, so one replay serves both."""
    pruner = make_pruner(full_length(curves))
    return dict.fromkeys((LAST, BEST), replay(curves, Pruner(pruner)))


RULES = {
    "gridlib's default": raced,
    "`keep=0.5`": partial(raced, keep=0.5),
    "`pause=True`": partial(raced, pause=True),
    "`pause=True`, `first` at 4%, `keep=0.25`, `growth=3`": partial(
        raced, pause=True, first=0.04, keep=0.25, growth=3
    ),
    "Optuna's `MedianPruner()`": partial(pruned, lambda _: MedianPruner()),
    "Optuna's `SuccessiveHalvingPruner()`": partial(pruned, lambda _: SuccessiveHalvingPruner()),
    "Optuna's halving, first rung 6%, factor 3": partial(
        pruned, lambda steps: SuccessiveHalvingPruner(max(1, round(0.06 * steps)), 3)
    ),
    "Optuna's Hyperband, first rung 2%": partial(
        pruned, lambda steps: HyperbandPruner(max(1, round(0.02 * steps)), steps)
    ),
}


def rules(tasks, folder, options):
    yield "Rule", "`at`", "Steps spent", "Regret", "Kept the best", "Resumes", "Worst task's regret"
    grids = [(task.name, task.draw(seed)) for task in tasks for seed in range(options.draws)]
    for name, rule in RULES.items():
        played = [(task, rule(curves)) for task, curves in grids]
        for at in (LAST, BEST):
            yield name, at, *_cells([(task, replays[at]) for task, replays in played], at)


def _cells(played, at):
    by_task = {}
    for task, result in played:
        by_task.setdefault(task, []).append(regret(result.winner(at), result.curves, at))
    regrets = list(itertools.chain(*by_task.values()))
    worst = max(by_task, key=lambda task: mean(by_task[task]))
    return (
        f"{mean(result.share for _, result in played):.1%}",
        f"{mean(regrets):.1%}",
        f"{regrets.count(0) / len(regrets):.0%}",
        f"{mean(result.resumes for _, result in played):.0f}",
        f"{mean(by_task[worst]):.1%}, {worst}",
    )


def workers(tasks, folder, options):
    yield "`pause=True`", f"Grids with one winner for 1, 4 and {WORKERS} workers"
    grids = [task.draw(seed) for task in tasks for seed in range(options.draws)]
    for at in (LAST, BEST):
        agreed = sum(len(_winners(curves, at)) == 1 for curves in grids)
        yield f'`at="{at}"`', f"{agreed} of {len(grids)}"


def _winners(curves, at):
    counts = (1, 4, WORKERS)
    return {replay(curves, Race(curves, at, pause=True), count).winner(at) for count in counts}
