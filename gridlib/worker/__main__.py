"""`python -m gridlib.worker ROLE STORE TOKEN ...`, as the backends call it."""

import importlib
import os
import sys
from pathlib import Path

from ..collector import few_collections, spare_objects

# Queued jobs name their role, so these words never change.
_ROLES = {
    "program": "worker.user_process",
    "queue": "backends.local.queue",
    "job": "backends.slurm.node.job",
    "rank": "backends.slurm.node.keeper",
    "guard": "worker.guard",
    "pack": "backends.slurm.node.pack",
}


def _main() -> int:
    role, root, token, *numbers = sys.argv[1:]
    with few_collections():  # Importing is most of a short job's time.
        from ..store.layout import Store
        from .task import read_batch

        module = importlib.import_module(f"gridlib.{_ROLES[role]}")
        spare_objects()
    store = Store(Path(root))
    batch = read_batch(store, token)
    status: int = module.run(store, batch, *map(int, numbers))
    # A program leaves by SystemExit, so only a pool that preloads gets here with the user's code.
    has_user_code = role in ("queue", "pack") and batch.resources.get("preload")
    if not has_user_code:
        os._exit(status)  # Taking the interpreter apart would only keep the job's resources.
    return status


if __name__ == "__main__":
    sys.exit(_main())
