"""Prepare the digits, train several models, evaluate the best, and repeat it over seeds."""

from ..stages import evaluate, prepare, train


def explorer(launcher):
    data = launcher.using(prepare)(components=24)
    runs = [launcher.using(train)(data=data, lr=lr) for lr in (1e-3, 1e-2, 3e-2, 3e-1)]
    best = launcher.best(runs, "valid.loss")
    for run in [best, *(launcher.like(best)(seed=seed) for seed in (1, 2))]:
        launcher.using(evaluate)(model=run / "model.pkl", images=data / "test.pkl")
