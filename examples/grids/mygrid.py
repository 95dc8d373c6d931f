"""Learning rate against width. The table finds the metrics by itself."""

from gridlib import Explorer


@Explorer
def explorer(launcher):
    launcher.slurm_(time=10, mem=1)
    for lr in [1e-3, 1e-2]:
        for width in [16, 64]:
            launcher(lr=lr, width=width)
