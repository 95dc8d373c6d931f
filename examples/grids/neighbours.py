"""A sweep of a gin program, built with the helpers, and packed into one job."""

from gridlib import Explorer, sweep

from ..with_gin import train as main  # noqa: F401


@Explorer
def explorer(launcher):
    packed = launcher.slurm(time=10, mem=2).pack(per_job=3, parallel=2)
    for point in sweep.ablation({"classifier.neighbours": [1, 15]}):
        packed(point)
