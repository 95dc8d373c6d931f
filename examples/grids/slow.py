"""XPs that take over a minute, to try cancelling. On Slurm they outlast their limit, and resume."""

from gridlib import Explorer


@Explorer
def explorer(launcher):
    launcher.slurm_(time=1, mem=1, max_num_timeout=5)
    launcher.bind_(epochs=70, pause=1.0)
    for width in [32, 128]:
        launcher(width=width)
