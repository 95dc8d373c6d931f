from gridlib import sweep

from ..train import use

SPACE = {"x": sweep.uniform(0, 10), "scale": sweep.log_uniform(0.01, 1), "seed": [4, 5]}


def explorer(launcher):
    trials = launcher.search(SPACE, "valid.loss", trials=4, parallel=2)
    launcher.using(use)(model=trials.best() / "model.txt")
