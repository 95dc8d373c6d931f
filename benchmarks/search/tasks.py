"""Recorded learning curves: a file for each task."""

import gzip
import json
import math
import random
import statistics
from typing import NamedTuple

from examples.train import main as digits
from gridlib import run_grid, sweep

GRID_SIZE = 128


class Task(NamedTuple):
    name: str
    space: dict
    configs: list
    curves: list
    """With the sign that makes less better."""

    def draw(self, seed):
        return random.Random(seed).sample(self.curves, GRID_SIZE)


def score(curve):
    return min((value for value in curve if not math.isnan(value)), default=math.inf)


def regret(kept, curves):
    """0 for the best of them, and 1 for the median or worse."""
    scores = list(map(score, curves))
    best, median = min(scores), statistics.median(scores)
    return 0.0 if kept == best else min(1.0, (kept - best) / (median - best or 1e-300))


def full_length(curves):
    """What a user would give as `steps`, where runs end at different times."""
    return round(statistics.median(map(len, curves)))


def read_tasks(folder):
    tasks = []
    for path in sorted(folder.glob("*.json.gz")):
        data = json.loads(gzip.decompress(path.read_bytes()))
        sign, runs = 1 if data["direction"] == "min" else -1, data["runs"]
        curves = [[math.nan if v is None else sign * v for v in run["curve"]] for run in runs]
        configs = [run["config"] for run in runs]
        tasks.append(
            Task(path.name.removesuffix(".json.gz"), data.get("space", {}), configs, curves)
        )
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
