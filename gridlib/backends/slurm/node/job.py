"""The supervisor of a Slurm job, from the job's start to the pass that follows its end."""

import os
import signal
import sys

from ....errors import UsageError
from ....experiment.attempt.outcome import Outcome
from ....experiment.resources import is_packed, requeue_limit
from ....store.batches import Batch
from ....store.layout import Store
from ....worker.events import Events
from ....worker.ranks import failure_of, succeeded
from ....worker.supervisor import Supervisor, wake_grids
from ....worker.task import Task, tasks_of
from .. import replies, variables
from .ending import POLL_S, Ending
from .srun import SrunRanks

RACING_POLL_S = 0.5


def run(store: Store, batch: Batch) -> int:
    """Returns the job's exit status."""
    tasks = tasks_of(store, batch, batch.indices_of(int(os.environ[variables.TASK_ID])))
    tasks[0].await_record()
    events = Events(signal.SIGTERM, tasks[0].warning)
    if is_packed(tasks[0].resources):
        status = _supervise_pack(tasks, events)
    else:
        status = _supervise_xp(tasks[0], events)
    wake_grids(tasks)
    return status


def _supervise_xp(task: Task, events: Events) -> int:
    claim = task.claim(variables.job_id(), variables.gpus() or task.resources.gpus or 0)
    if claim is None:
        return 0
    print(f"{replies.BEGUN} {task.folder.log_file(claim.attempt.number)}", file=sys.stderr)
    limit = requeue_limit(task.resources)
    if claim.attempt.requeues > limit:
        claim.finish(Outcome.FAILED, cause=f"it requeued itself past max_num_timeout={limit}")
        return 1
    supervisor = Supervisor(task, claim)
    if supervisor.halter.halts_at_once():
        return 0
    try:
        ranks = SrunRanks(task, "rank", [task.index, claim.attempt.number], claim.log)
    except UsageError as error:
        print(f"gridlib: {error}", file=sys.stderr)
        claim.finish(Outcome.FAILED, cause=str(error))
        return 1

    ending = Ending(task, claim, ranks, events)
    while not ranks.poll():
        ending.warn_if_due()
        supervisor.poll(ranks, ending.must_stop())
        events.wait(RACING_POLL_S if claim.races else POLL_S, ranks.reports)

    ending.notice_a_stop_at_the_start()
    outcome = supervisor.finish(ranks.exits, ending.was_signalled())
    if outcome is None:
        return 0
    failure = failure_of(claim, ranks.exits, replies.OWN_LINES)
    if outcome is Outcome.CANCELLED:
        claim.finish(outcome)
    elif ending.logged_state() == "OUT_OF_MEMORY":
        failure = failure._replace(cause=replies.ENDINGS["OUT_OF_MEMORY"], limit="memory")
        claim.finish(Outcome.FAILED, **failure._asdict())
    elif ending.was_signalled():
        ending.after_signal()
    elif task.resources.dependents:  # They follow any failure.
        ending.requeue(failure)
    else:
        claim.finish(Outcome.FAILED, **failure._asdict())
    code = failure.exit_code or 1
    return code if code > 0 else 128 - code  # As a shell tells of a signal.


def _supervise_pack(tasks: list[Task], events: Events) -> int:
    """A packed job has no claim: its pool starts a supervisor for each XP."""
    print(f"{replies.BEGUN} in the folder of each of these {len(tasks)} XPs", file=sys.stderr)
    task = tasks[0]
    try:
        pool = SrunRanks(task, "pack", [task.batch.job_of(task.index)], log=2)
    except UsageError as error:
        print(f"gridlib: {error}", file=sys.stderr)
        return 1
    ending = Ending(task, None, pool, events)
    while not pool.poll():
        ending.warn_if_due()
        if ending.must_stop():
            pool.stop(at_once=False)
        events.wait(POLL_S, pool.reports)
    if ending.was_signalled():
        ending.after_signal()
        return 1
    return 0 if succeeded(pool.exits) else 1
