"""The guard's job. It may be its grid's last, so it waits out a scheduler that is down."""

import time

from ..experiment.attempt.waking import FAILED, wake_grid
from ..store.batches import Batch
from ..store.layout import Store

PAUSES_S = (2, 10, 60, 120, 240, 0)


def run(store: Store, guard: Batch) -> int:
    for pause_s in PAUSES_S:
        status = wake_grid(store, guard.grid, "--whole", f"--guard={guard.token}")
        if status != FAILED:
            break
        time.sleep(pause_s)
    return status
