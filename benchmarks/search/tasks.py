"""Recorded learning curves: a file for each task."""

import gzip
import json
import math
import random
import statistics
from typing import NamedTuple

from examples.train import main as digits
from gridlib import run_grid, sweep
from gridlib.ranking.objective import BEST, MIN, Objective
from gridlib.ranking.rank import best_position

GRID_SIZE = 128
LOSS = Objective("loss", MIN)


class Task(NamedTuple):
    name: str
    space: dict
    configs: list
    curves: list
    """With the sign that makes less better."""

    def draw(self, seed):
        return random.Random(seed).sample(self.curves, GRID_SIZE)


def value_at(curve, at):
    """What a completed run is ranked by. It may be NaN."""
    if at == BEST:
        return curve[best_position(curve, LOSS) or 0]
    return curve[-1]


def score(curve, at=BEST):
    """Infinite for a run that has diverged."""
    return LOSS.score(value_at(curve, at))


def regret(winner, curves, at):
    """0 for the best of the runs, and 1 for the median or worse, or if there is no winner."""
    if winner is None:
        return 1.0
    scores = [score(curve, at) for curve in curves]
    loss = scores[winner] - min(scores)
    if not loss:
        return 0.0
    return loss / max(loss, statistics.median(scores) - min(scores))


def full_length(curves):
    """What a user would give as `steps`, where runs end at different times."""
    return round(statistics.median(map(len, curves)))


def read_tasks(folder):
    tasks = []
    for path in sorted(folder.glob("*.json.gz")):
        data = json.loads(gzip.decompress(path.read_bytes()))
        sign = 1 if data["direction"] == MIN else -1
        runs = data["runs"]
        curves = [[math.nan if v is None else sign * v for v in run["curve"]] for run in runs]
        configs = [run["config"] for run in runs]
        name = path.name.removesuffix(".json.gz")
        tasks.append(Task(name, data.get("space", {}), configs, curves))
    return tasks


def record_digits(folder):
    space = {
        "lr": {"low": 1e-5, "high": 1.0, "log": True, "int": False},
        "width": {"low": 4, "high": 256, "log": True, "int": True},
        "alpha": {"low": 1e-6, "high": 10.0, "log": True, "int": False},
        "batch": {"low": 32, "high": 512, "log": True, "int": True},
    }
    points = sweep.sample(256, {name: as_axis(axis) for name, axis in space.items()})
    digits.dir = folder / "digits"
    sheeps = run_grid(
        digits,
        lambda launcher: [launcher.slurm(preload=True)(point, epochs=50) for point in points],
        "curves",
        backend="local",
        silent=True,
    )
    runs = [
        {"config": point, "curve": [entry["valid"]["loss"] for entry in sheep.xp.link.load()]}
        for point, sheep in zip(points, sheeps, strict=True)
    ]
    data = {"metric": "valid loss", "direction": "min", "space": space, "runs": runs}
    (folder / "digits.json.gz").write_bytes(gzip.compress(json.dumps(data).encode()))
    return folder


def as_axis(axis):
    if axis["int"]:
        return sweep.integers(int(axis["low"]), int(axis["high"]), log=axis["log"])
    return (sweep.log_uniform if axis["log"] else sweep.uniform)(axis["low"], axis["high"])
