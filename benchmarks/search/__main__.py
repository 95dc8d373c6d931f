"""python -m benchmarks.search [--curves FOLDER] [WORK...]. See docs/benchmarks.md."""

import argparse
from pathlib import Path

from ..command_line import run_works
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
parser.add_argument("--curves", type=Path, help="recorded tasks; by default it records the digits")
parser.add_argument("--draws", type=int, default=15, help="grids of each task")
run_works(parser, WORKS, lambda given, folder: read_tasks(given.curves or record_digits(folder)))
