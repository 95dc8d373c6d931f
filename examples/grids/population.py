"""Population-based training: the best two of each generation go on, with other learning rates."""

from ..descent import descend


def explorer(launcher):
    population = [launcher.using(descend)(lr=lr, steps=100) for lr in (0.03, 0.1, 0.3, 10, 30)]
    for steps in (200, 300, 400):
        parents = launcher.best(population, "valid.loss", top=2)
        population = [
            launcher.branch(parent)(lr=round(parent.cfg.lr * factor, 6), steps=steps)
            for parent in parents
            for factor in (0.3, 3)
        ]
    launcher.best(population, "valid.loss")
