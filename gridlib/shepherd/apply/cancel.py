"""The one way to cancel: mark the XP's record, and then tell its scheduler.

The mark alone keeps a job from running its XP, and makes a supervisor stop its program.
"""

import contextlib
import math
import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from ...backends.base import Backend
from ...errors import SchedulerError, StoreError
from ...status.refresh import refresh_to_act
from ...status.status import Status
from ...status.workspace import Workspace
from ...store.batches import Batch
from ...store.layout import Store
from ...store.overlap import overlapped
from ...text import count
from ...worker.task import tasks_of

STOP_TIMEOUT_S = 600


def cancel(workspace: Workspace, final: Sequence[Status], dropped: Sequence[Status]) -> None:
    """Under the lock, just after observing. A plain launch starts only the `dropped` again."""
    statuses = [*final, *dropped]

    def mark(index: int) -> OSError | None:
        return _mark(statuses[index], is_dropped=index >= len(final))

    unmarked = list(filter(None, overlapped(mark, range(len(statuses)), "Cancelling")))
    jobs: dict[Backend, list[tuple[Batch, str]]] = defaultdict(list)
    sigs = {status.xp.sig for status in statuses}
    for status in {status.job_id: status for status in statuses if status.report}.values():
        facts = status.facts
        assert status.report
        if facts.backend and facts.batch and not _shares_its_job(workspace.store, status, sigs):
            jobs[facts.backend] += [(facts.batch, job_id) for job_id in status.report.job_ids]
    for backend, its_jobs in jobs.items():
        backend.cancel(its_jobs)
    if unmarked:
        raise StoreError(
            f"The cancel of {count(len(unmarked))} could not be recorded: {unmarked[0].strerror}. "
            "What was running has been told to stop, but what is queued may still start. Make "
            f"{workspace.store.root} writable, then cancel again."
        )


def await_gone(
    workspace: Workspace, statuses: Sequence[Status], patience_s: float = math.inf
) -> list[Status]:
    """Wait until cancelled XPs have no process, or for `patience_s`. Returns their statuses."""
    started = time.monotonic()
    pause_s = 0.1
    has_told = False
    while True:
        statuses = refresh_to_act(workspace, statuses)
        left = [status for status in statuses if status.alive]
        waited_s = time.monotonic() - started
        if not left or waited_s > patience_s:
            return statuses
        if waited_s > STOP_TIMEOUT_S:
            raise SchedulerError(
                f"Job {left[0].job_id} of XP {left[0].xp.sig} is still there "
                f"{STOP_TIMEOUT_S // 60} minutes after its cancel. Try again once it is gone."
            )
        if waited_s > 2 and not has_told:
            has_told = True
            workspace.say("Waiting for the cancelled jobs to end.")
        time.sleep(pause_s)
        pause_s = min(pause_s * 2, 2)


def _mark(status: Status, is_dropped: bool) -> OSError | None:
    files = status.xp.files
    old = status.facts.record
    failure = None
    try:
        if old:
            is_dropped &= old.dropped or not old.cancelled  # A user's cancel stays.
            files.write_record(replace(old, cancelled=time.time(), dropped=is_dropped), old)
            return None
    except OSError as error:
        failure = error
    with contextlib.suppress(OSError):  # Its supervisor also watches for this file.
        if files.last_attempt_number():
            files.stop_file(files.last_attempt_number()).touch()
    return failure


def _shares_its_job(store: Store, status: Status, cancelled: Collection[str]) -> bool:
    """Whether a packed job has other XPs to run. Its pool then stops this one."""
    assert status.facts.ticket
    batch, job, _ = status.facts.ticket
    others = tasks_of(store, batch, batch.indices_of(job or 0)) if batch.per_job > 1 else []
    return any(task.sig not in cancelled and task.is_due() for task in others)
