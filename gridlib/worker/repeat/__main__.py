"""Runs the main of the present XP once more, as one more process of its attempt."""

import pkgutil
import sys
from pathlib import Path

# This file also runs as a script, where relative imports do not work.
from gridlib.experiment.attempt.running import announcement
from gridlib.mains.program import Program
from gridlib.settings import pin_launch_dir
from gridlib.store.layout import Store
from gridlib.worker.repeat import repeatable
from gridlib.worker.submitted_code import load_main
from gridlib.worker.task import read_batch, tasks_of


def _main() -> None:
    running = announcement()
    if not (running and running.main):
        sys.exit("gridlib: only the processes of a running XP can repeat its command line.")
    folder = Path(running.folder)
    store = Store(folder.parents[1])
    attempt = store.xp(folder.name).last_attempt()
    if attempt and attempt.token:
        batch = read_batch(store, attempt.token)
        (task,) = tasks_of(store, batch, [batch.sigs.index(folder.name)])
        program = load_main(task)
    else:
        pin_launch_dir(Path(running.launch_dir))
        sys.path[:] = running.paths
        program = Program(pkgutil.resolve_name(running.main))
        program.pin(store)
    with repeatable():
        program.join(running, sys.argv[1:])


if __name__ == "__main__":
    _main()
