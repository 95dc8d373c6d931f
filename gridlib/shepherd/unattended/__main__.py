"""`python -m gridlib.shepherd.unattended STORE GRID`, as `waking` starts it."""

import argparse
import sys
from pathlib import Path

from ...collector import spare_objects
from ...store.layout import Store
from ...store.locks import exclusive, release
from .errand import Errand


def _main() -> int:
    spare_objects()
    parser = argparse.ArgumentParser()
    parser.add_argument("store", type=Path)
    parser.add_argument("grid")
    parser.add_argument(
        "--whole", action="store_true", help="observe all XPs, not only marked ones"
    )
    parser.add_argument("--guard", help="the token of the guard whose job this is")
    parser.add_argument("--lock", type=int, help="the descriptor that holds `next_lock`")
    flags = parser.parse_args()
    store = Store(flags.store)
    folder = store.agenda(flags.grid)
    with exclusive(folder.pass_lock, folder.path, lambda _: None):
        if flags.lock:  # An XP that ends from now on needs another pass.
            release(flags.lock)
        agenda = folder.is_open() and folder.read()
        if not agenda:
            return 0
        return Errand(store, flags.grid, agenda.origin).run(flags.whole, flags.guard)


if __name__ == "__main__":
    sys.exit(_main())
