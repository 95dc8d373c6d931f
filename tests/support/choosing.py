"""Grids that choose, run to their end in the test's own process."""

import contextlib
import random
from dataclasses import replace
from pathlib import Path

from gridlib import function_main, get_xp, run_grid
from gridlib.experiment.xp import experiment_of

CURVES = {}
"""What a test wants a run to push, by `(x, seed)`. None makes it fail."""
STARTS = []


def noisy(x, seed):
    return x + random.Random(f"{x} {seed}").gauss(0, 4)


@function_main(exclude=["threads"])
def main(x: float = 0, seed: int = 0, threads: int = 1, data: Path | None = None):
    STARTS.append((x, seed))
    curve = CURVES.get((x, seed), [noisy(x, seed + get_xp().repetition)])
    assert curve is not None
    for value in curve:
        get_xp().link.push_metrics({"reward": value})


@function_main(name="evaluate")
def evaluate(model: Path, beam: int = 1):
    get_xp().link.push_metrics({"test": {"score": beam}})


def reset():
    CURVES.clear()
    STARTS.clear()


def run_new(explorer, name="g", main=main):
    """One round. Returns how many XPs it had."""
    sheeps = run_grid(main, explorer, name, dry_run=True, silent=True)
    new = [experiment_of(sheep.xp) for sheep in sheeps if not sheep.xp.folder.exists()]
    for xp in new:
        with contextlib.suppress(AssertionError):
            xp.owner.main(xp.argv, xp.tags)
        record = xp.files.read_record()
        xp.files.write_record(replace(record, asked="so that no launch repeats it"), record)
    return len(new)


def finished(explorer, name="g", main=main):
    """The Results, and the size of each round."""
    rounds = list(iter(lambda: run_new(explorer, name, main), 0))
    return run_grid(main, explorer, name, silent=True, monitor=False), rounds
