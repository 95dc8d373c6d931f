"""python -m benchmarks.answers [--seeds FOLDER] [WORK...]. See docs/benchmarks.md."""

import argparse
from pathlib import Path

from ..command_line import run_works
from . import bold, choosing, processes
from .tasks import made_up_task, read_tasks

WORKS = {
    "regret": choosing.regrets,
    "fresh": choosing.fresh,
    "real": processes.real,
    "bold": bold.bold,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seeds", type=Path, help="recorded tasks; by default one is made up")
parser.add_argument("--draws", type=int, default=200, help="grids of each task")
run_works(
    parser, WORKS, lambda given, _: read_tasks(given.seeds) if given.seeds else [made_up_task()]
)
