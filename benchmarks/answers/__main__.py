"""python -m benchmarks.answers [--seeds FOLDER] [WORK...]. See docs/benchmarks.md."""

import argparse
import tempfile
from pathlib import Path

import optuna

from . import bold, choosing, processes
from .tasks import made_up_task, read_tasks

WORKS = {
    "regret": choosing.regrets,
    "fresh": choosing.fresh,
    "real": processes.real,
    "bold": bold.bold,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("works", nargs="*", help=f"some of: {' '.join(WORKS)}")
parser.add_argument("--seeds", type=Path, help="recorded tasks; by default one is made up")
parser.add_argument("--draws", type=int, default=200, help="grids of each task")
options = parser.parse_args()
wrong = set(options.works) - set(WORKS)
if wrong:
    parser.error(f"no such work: {', '.join(wrong)}")

optuna.logging.set_verbosity(optuna.logging.ERROR)
tasks = read_tasks(options.seeds) if options.seeds else [made_up_task()]
with tempfile.TemporaryDirectory(prefix="bench-", dir="/tmp") as folder:
    for name in options.works or WORKS:
        header, *rows = WORKS[name](tasks, Path(folder) / name, options)
        for row in (header, ["---"] * len(header), *rows):
            print(f"| {' | '.join(row)} |")
        print(flush=True)
