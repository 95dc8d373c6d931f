"""python -m benchmarks.search [--curves FOLDER] [WORK...]. See docs/benchmarks.md."""

import argparse
import tempfile
from pathlib import Path

import optuna

from . import processes, rules, sampling
from .tasks import read_tasks, record_digits

WORKS = {
    "rules": rules.rules,
    "workers": rules.workers,
    "sampling": sampling.searches,
    "verdict": processes.verdict,
    "real": processes.real,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("works", nargs="*", help=f"some of: {' '.join(WORKS)}")
parser.add_argument("--curves", type=Path, help="recorded tasks; by default it records the digits")
parser.add_argument("--draws", type=int, default=15, help="grids of each task")
options = parser.parse_args()
wrong = set(options.works) - set(WORKS)
if wrong:
    parser.error(f"no such work: {', '.join(wrong)}")

optuna.logging.set_verbosity(optuna.logging.ERROR)
with tempfile.TemporaryDirectory(prefix="bench-", dir="/tmp") as folder:
    tasks = read_tasks(options.curves or record_digits(Path(folder)))
    for name in options.works or WORKS:
        header, *rows = WORKS[name](tasks, Path(folder) / name, options)
        for row in (header, ["---"] * len(header), *rows):
            print(f"| {' | '.join(row)} |")
        print(flush=True)
