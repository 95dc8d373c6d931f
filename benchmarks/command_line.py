"""Running the works that a command line names, and printing their tables."""

import tempfile
from pathlib import Path

import optuna


def run_works(parser, works, read_tasks):
    """`read_tasks` gets the options, and a folder for what it has to record."""
    parser.add_argument("works", nargs="*", help=f"some of: {' '.join(works)}")
    options = parser.parse_args()
    wrong = set(options.works) - set(works)
    if wrong:
        parser.error(f"no such work: {', '.join(wrong)}")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with tempfile.TemporaryDirectory(prefix="bench-", dir="/tmp") as folder:
        tasks = read_tasks(options, Path(folder))
        for name in options.works or works:
            header, *rows = works[name](tasks, Path(folder) / name, options)
            for row in (header, ["---"] * len(header), *rows):
                print(f"| {' | '.join(row)} |")
            print(flush=True)
