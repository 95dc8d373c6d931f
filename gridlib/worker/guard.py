"""The guard's job. It may be its grid's last, so it waits out a scheduler that is down."""

import time

from ..experiment.attempt.waking import FAILED, wake_grid
from ..store.batches import Batch
from ..store.layout import Store

PAUSES_S = (2, 10, 60, 120, 240, 0)


def run(store: Store, guard: Batch) -> int:
    for pause_s in PAUSES_S:
        status = wake_grid(store, guard.grid, "--whole", f"--guard={guard.token}")
        agenda = store.agenda(guard.grid).read_if_whole()
        was_killed_too_early = status < 0 and agenda and agenda.guard == guard.token
        if status != FAILED and not was_killed_too_early:
            break
        time.sleep(pause_s)
    return status
