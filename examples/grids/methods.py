"""Does a small network beat a linear model? Tune both on two data sets, and test on fresh seeds.

When it has ended: gridlib compare methods --rows method --per dataset -m test.accuracy
"""

from gridlib import sweep

from ..classify import classify, score


def explorer(launcher):
    for study in sweep.product(dataset=["digits", "cancer"], method=["linear", "network"]):
        tuning = launcher.using(classify).bind(study)
        runs = [tuning(lr=lr) for lr in (0.0003, 0.001, 0.003, 0.01, 0.03, 0.1)]
        winner = launcher.playoff(runs, "valid.loss", runs=7)
        for run in launcher.replicate(winner, 5):
            launcher.using(score)(model=run / "model.pkl")
