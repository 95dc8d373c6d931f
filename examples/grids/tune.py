"""Search four parameters, stop poor runs early, and evaluate the winner over three seeds."""

from gridlib import sweep

from ..stages import evaluate, prepare, train

SPACE = {
    "lr": sweep.log_uniform(1e-4, 1),
    "alpha": sweep.log_uniform(1e-6, 1),
    "width": sweep.integers(8, 256, log=True),
    "batch": [32, 64, 128, 256],
}


def explorer(launcher):
    data = launcher.using(prepare)(components=24)
    race = launcher.using(train).bind(data=data, epochs=50).race("valid.loss", steps=50)
    best = race.search(SPACE, trials=24, parallel=8).best()
    for seed in range(3):
        run = launcher.like(best)(seed=seed)
        launcher.using(evaluate)(model=run / "model.pkl", images=data / "test.pkl")
