"""A grid over a Hydra config. Importing `main` makes the grid run it, and not train.py's."""

from gridlib import Explorer

from ..with_hydra import main  # noqa: F401


@Explorer
def explorer(launcher):
    for model in ["linear", "mlp"]:
        for alpha in [1e-4, 1e-1]:
            launcher({"model": model, "model.alpha": alpha})
