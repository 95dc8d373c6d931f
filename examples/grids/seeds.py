"""Three seeds of two settings, with a table of its own. It shares two XPs with mygrid."""

import treetable as tt

from gridlib import Explorer


class BestEpoch(Explorer):
    def get_grid_metrics(self):
        return [
            tt.leaf("epoch"),
            tt.group("valid", [tt.leaf("loss", ".3f"), tt.leaf("accuracy", ".1%")]),
            tt.group("best", [tt.leaf("accuracy", ".1%")]),
        ]

    def process_history(self, history):
        metrics = super().process_history(history)
        if history:
            metrics["best"] = {"accuracy": max(entry["valid"]["accuracy"] for entry in history)}
        return metrics


@BestEpoch
def explorer(launcher):
    launcher.slurm_(time=10, mem=1)
    for lr in [1e-3, 1e-2]:
        tuned = launcher.bind(lr=lr)
        for seed in range(3):
            tuned(seed=seed)
