"""The supervisor of a Slurm job: it owns the job's signals, its outcome and its requeue."""

import contextlib
import math
import os
import signal
import sys
import time
from typing import Any

from ....errors import SchedulerError, UsageError
from ....experiment.attempt.claim import Claim
from ....experiment.attempt.outcome import FINAL, Outcome, decide
from ....experiment.attempt.waking import wake, wake_at_start
from ....experiment.resources import is_packed, requeue_limit, warning_lead_s
from ....metrics.files.follower import MetricsFollower
from ....store.batches import Batch
from ....store.files import read_tail
from ....store.layout import Store
from ....worker.events import Events
from ....worker.exits import KILL_WAIT_S, failure, succeeded
from ....worker.racing.halting import Halter
from ....worker.task import Task, tasks_of
from .. import replies
from ..commands import Slurm
from .srun import SrunRanks

POLL_S, RACING_POLL_S = 2, 0.5
EARLY_S = 90
"""Slurm sends its warning up to a minute earlier than asked."""


def run(store: Store, batch: Batch) -> int:
    job = int(os.environ["SLURM_ARRAY_TASK_ID"])
    tasks = tasks_of(store, batch, batch.indices_of(job))
    status = _supervise(tasks[0], job)
    wake(store, [task.sig for task in tasks if task.outcome() in FINAL])
    return status


def _supervise(task: Task, job: int) -> int:
    task.await_record()
    events = Events(signal.SIGTERM, task.warning)
    job_id = f"{os.environ['SLURM_ARRAY_JOB_ID']}_{job}"
    if is_packed(task.resources):
        size = len(task.batch.indices_of(job))
        print(f"{replies.BEGUN} in the folder of each of these {size} XPs", file=sys.stderr)
        return Job(task, None, events, job_id).run()
    claim = task.claim(job_id, _gpus(task))
    if claim is None:
        return 0
    print(f"{replies.BEGUN} {task.folder.log_file(claim.attempt.number)}", file=sys.stderr)
    wake_at_start(task.store, task.sig)
    return Job(task, claim, events, job_id).run()


def _gpus(task: Task) -> int:
    """A job may have them through a raw sbatch option, or with its whole node."""
    each, nodes = (os.environ.get(f"SLURM_{name}", "0") for name in ("GPUS_ON_NODE", "NNODES"))
    return int(each) * int(nodes) or task.resources.gpus or 0


class Job:
    """A packed job has no claim: its pool starts a supervisor for each XP."""

    def __init__(self, task: Task, claim: Claim | None, events: Events, job_id: str) -> None:
        self._task = task
        self._claim = claim
        self._events = events
        self._id = job_id
        self._slurm = Slurm(timeout_s=20)
        self._restarts = os.environ.get("SLURM_RESTART_COUNT", "0")
        self._requeues = claim.attempt.requeues if claim else int(self._restarts)
        self._may_requeue = self._requeues < requeue_limit(task.resources)
        self._warn_at = self._stop_at = math.inf
        self._timed_out = False

    def run(self) -> int:
        claim = self._claim
        if claim and self._requeues > (limit := requeue_limit(self._task.resources)):
            self._record(Outcome.FAILED, cause=f"it requeued itself past max_num_timeout={limit}")
            return 1
        follower = claim and MetricsFollower(claim, self._task.batch.metrics_from)
        halter = claim and Halter(self._task, claim)
        if halter and halter.halts_at_once():
            return 0
        try:
            ranks = SrunRanks(self._task, claim)
        except UsageError as error:
            print(f"gridlib: {error}", file=sys.stderr)
            self._record(Outcome.FAILED, cause=str(error))
            return 1
        while not ranks.poll():
            if self._task.warning in self._events.seen:
                self._events.seen.remove(self._task.warning)
                self._warn_at = time.monotonic()
            if time.monotonic() >= self._warn_at and self._warning_is_due():
                ranks.warn()
            crashed = any(e.code and not (e.warned or e.terminated) for e in ranks.exits)
            if (claim and claim.revoked()) or crashed or time.monotonic() > self._stop_at:
                ranks.stop(at_once=bool(claim and claim.displaced()))
            if halter and follower:
                follower.poll()
                if not follower.problem:  # A race must not judge it by a part of its metrics.
                    halter.poll(ranks)
            self._events.wait(
                RACING_POLL_S if claim and claim.races else POLL_S, *ranks.descriptors
            )
        if follower:
            follower.finish(succeeded(ranks.exits))
        terminated = signal.SIGTERM in self._events.seen or any(e.terminated for e in ranks.exits)
        warned = any(exit.warned for exit in ranks.exits)
        signs = succeeded(ranks.exits), terminated or warned
        if halter and follower and not follower.problem and halter.finish(*signs):
            return 0
        outcome = claim.outcome(*signs) if claim else decide(*signs, cancelled=False)
        if outcome is Outcome.COMPLETED:
            if follower:
                follower.complete()
            return 0
        ending = self._ending()
        details = failure(claim, ranks.exits, replies.OWN_LINES) if claim else {}
        if outcome is Outcome.CANCELLED:
            self._record(outcome)
        elif ending == "OUT_OF_MEMORY" and claim:
            cause = {"cause": replies.ENDINGS[ending], "limit": "memory"}
            self._record(Outcome.FAILED, **details | cause)
        elif terminated and warned and ending == "REQUEUED":  # As Lightning does. That counts too.
            self._record(Outcome.REQUEUED, cause="it requeued itself")
        elif terminated:
            self._after_termination(ending)
        elif warned and not self._timed_out and replies.is_preempted(job := self._job()):
            self._record(Outcome.INTERRUPTED, cause=replies.ENDINGS["PREEMPTED"])
            self._after_preemption(job)
        elif warned:
            self._requeue("TIMEOUT" if self._timed_out else "PREEMPTED")
        elif self._task.resources.dependents:  # They follow any failure.
            self._requeue("FAILED", **details)
        else:
            self._record(outcome, **details)
        code: int = details.get("exit_code", 1)
        return code if code > 0 else 128 - code

    def _record(self, outcome: Outcome, **details: Any) -> None:
        if self._claim:
            self._claim.finish(outcome, **details)

    def _warning_is_due(self) -> bool:
        """Slurm's warning comes early, above all when only the partition has set a limit."""
        config, now = self._task.resources, time.monotonic()
        self._warn_at = math.inf
        limit_s, left_s = None, float(warning_lead_s(config, None))
        if job := self._job():
            if replies.is_preempted(job):  # Slurm has moved the end, and stops it then.
                self._timed_out = False
                return True
            limit_s = replies.parse_duration_s(job.get("TimeLimit", ""))
            has_end = job.get("EndTime", "").isdecimal()
            left_s = float(job["EndTime"]) - time.time() if has_end else math.inf
        lead_s = warning_lead_s(config, limit_s)
        # Far from the limit, the signal is a preemption's, or someone sent it by hand.
        self._timed_out = left_s < warning_lead_s(config, None) + EARLY_S
        if self._timed_out and not self._may_requeue:
            return False  # There is no next job, so the program gets all of this one.
        if self._timed_out and left_s > lead_s + POLL_S:
            self._warn_at = now + left_s - lead_s
            return False
        self._stop_at = now + max(lead_s - KILL_WAIT_S, KILL_WAIT_S)
        return True

    def _job(self) -> dict[str, str]:
        with contextlib.suppress(SchedulerError):
            return self._slurm.job(self._id)
        return {}

    def _ending(self) -> str | None:
        task, claim = self._task, self._claim
        job_log = read_tail(task.store.job_log(task.batch.token, task.batch.job_of(task.index)))
        own_log = read_tail(task.folder.log_file(claim.attempt.number)) if claim else ""
        # The job's log goes on across requeues; this run's part starts at the last line of ours.
        return replies.ending_in_log(own_log + job_log.rpartition("gridlib: ")[2])

    def _after_termination(self, ending: str | None) -> None:
        # SIGKILL follows soon, so the record comes first.
        cause = replies.ENDINGS.get(ending or "", "requeued" if ending else "got SIGTERM")
        self._record(Outcome.INTERRUPTED, cause=cause, limit=replies.LIMITS.get(ending or ""))
        if ending == "TIMEOUT":
            self._requeue(ending)
        elif ending in ("PREEMPTED", "CANCELLED", None):
            job = self._job()
            # A grace time begins with a SIGTERM that reads like a cancel, but the job runs on.
            was_cancelled = ending == "CANCELLED" and job.get("JobState") != "RUNNING"
            if ending == "PREEMPTED" or (replies.is_preempted(job) and not was_cancelled):
                self._after_preemption(job)

    def _after_preemption(self, job: dict[str, str]) -> None:
        if job.get("Restarts") != self._restarts:
            return None  # Slurm has requeued it, or does not answer.
        with contextlib.suppress(SchedulerError):
            is_requeueable = job.get("Requeue") == "1" and job.get("JobState") == "RUNNING"
            if is_requeueable and self._slurm.requeues_preempted(job["Partition"]):
                # Slurm would do so after the grace time, and its requeues do not count.
                self._record(Outcome.INTERRUPTED, cause=replies.ENDINGS["PREEMPTED"])
                return self._ask_for_requeue()
        return self._requeue("PREEMPTED")

    def _requeue(self, ending: str, **details: Any) -> None:
        task = self._task
        details = {"cause": replies.ENDINGS[ending], "limit": replies.LIMITS.get(ending)} | details
        problem = f" after requeue {self._requeues}" if self._requeues else ""
        if self._may_requeue:
            self._record(Outcome.REQUEUED, **details)
            for pause_s in (0, 1, 4):
                time.sleep(pause_s)
                try:
                    if not task.resources.dependents:
                        return self._ask_for_requeue()
                    script = task.store.batch(task.batch.token).script_file
                    return self._slurm.submit_again(script, task.index, self._id)
                except SchedulerError as error:
                    problem = f", and the requeue failed: {error}"
        if not self._claim:  # The rows of a packed job take their cause from its log.
            print(f"gridlib: {details['cause']}{problem}", file=sys.stderr)
        return self._record(Outcome.FAILED, **details | {"cause": details["cause"] + problem})

    def _ask_for_requeue(self) -> None:
        # A requeue sends SIGTERM to all of the job's processes, which would kill `scontrol` too.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        try:
            self._slurm.requeue(self._id)
        except SchedulerError:
            # Slurm may have requeued the job, and only its reply was lost.
            restarts = self._job().get("Restarts", self._restarts)
            if restarts == self._restarts:
                raise
