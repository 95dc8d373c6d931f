"""Recording why a job's program did not finish, and having Slurm run it again if that is due."""

import contextlib
import signal
import sys
import time

from ....errors import SchedulerError
from ....experiment.attempt.claim import Claim
from ....experiment.attempt.outcome import Outcome
from ....experiment.resources import requeue_limit
from ....store.files import read_tail
from ....worker.exits import Failure
from ....worker.task import Task
from .. import replies, variables
from ..commands import IN_A_JOB, present_job

_PREEMPTED = Failure(replies.ENDINGS["PREEMPTED"])
_TIMED_OUT = Failure(replies.ENDINGS["TIMEOUT"], limit="time")


def ending_in_logs(task: Task, claim: Claim | None) -> str | None:
    """The final state that Slurm has written of this run of the job."""
    job_log = read_tail(task.store.job_log(task.batch.token, task.batch.job_of(task.index)))
    attempt_log = read_tail(task.folder.log_file(claim.attempt.number)) if claim else ""
    # The job's log goes on across requeues; this run's part starts at the last line of ours.
    return replies.ending_in_log(attempt_log + job_log.rpartition("gridlib: ")[2])


class Ending:
    """A packed job has no claim, and so nothing to record."""

    def __init__(self, task: Task, claim: Claim | None, requeues: int) -> None:
        self._task = task
        self._claim = claim
        self._requeues = requeues

    def record(self, outcome: Outcome, failure: Failure) -> None:
        if self._claim:
            self._claim.finish(outcome, **failure._asdict())

    def after_warning(self, has_run_out: bool) -> None:
        job = None if has_run_out else present_job()
        if job and job.is_preempted:
            self.record(Outcome.INTERRUPTED, _PREEMPTED)
            self._after_preemption(job)
        else:
            self.requeue(_TIMED_OUT if has_run_out else _PREEMPTED)

    def after_sigterm(self, logged: str | None, was_warned: bool) -> None:
        if was_warned and logged == "REQUEUED":  # As Lightning does. That counts too.
            self.record(Outcome.REQUEUED, Failure("it requeued itself"))
            return
        cause = replies.ENDINGS.get(logged, "requeued") if logged else "got SIGTERM"
        # SIGKILL follows soon, so the record comes first.
        self.record(Outcome.INTERRUPTED, Failure(cause, replies.LIMITS.get(logged or "")))
        if logged == "TIMEOUT":
            self.requeue(_TIMED_OUT)
        elif logged in ("PREEMPTED", "CANCELLED", None) and (job := present_job()):
            # A grace time begins with a SIGTERM that reads like a cancel, but the job runs on.
            was_cancelled = logged == "CANCELLED" and not job.is_running
            if logged == "PREEMPTED" or (job.is_preempted and not was_cancelled):
                self._after_preemption(job)

    def requeue(self, failure: Failure) -> None:
        """The XP fails if it has had all its requeues, or Slurm refuses this one."""
        problem = f" after requeue {self._requeues}" if self._requeues else ""
        if self._requeues < requeue_limit(self._task.resources):
            self.record(Outcome.REQUEUED, failure)
            for pause_s in (0, 1, 4):
                time.sleep(pause_s)
                try:
                    self._run_again()
                    return
                except SchedulerError as error:
                    problem = f", and the requeue failed: {error}"
        if not self._claim:  # The rows of a packed job take their cause from its log.
            print(f"gridlib: {failure.cause}{problem}", file=sys.stderr)
        self.record(Outcome.FAILED, failure._replace(cause=failure.cause + problem))

    def _after_preemption(self, job: replies.JobDetails) -> None:
        if job.restarts != variables.restarts():
            return  # Slurm has requeued it.
        with contextlib.suppress(SchedulerError):
            if job.may_requeue and job.is_running and IN_A_JOB.requeues_preempted(job.partition):
                # Slurm would do so after the grace time, and its requeues do not count.
                self.record(Outcome.INTERRUPTED, _PREEMPTED)
                _ask_for_requeue()
                return
        self.requeue(_PREEMPTED)

    def _run_again(self) -> None:
        task = self._task
        if task.resources.dependents:
            script = task.store.batch(task.batch.token).script_file
            IN_A_JOB.submit_again(script, task.index, variables.job_id())
        else:
            _ask_for_requeue()


def _ask_for_requeue() -> None:
    # A requeue sends SIGTERM to all of the job's processes, which would kill `scontrol` too.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    try:
        IN_A_JOB.requeue(variables.job_id())
    except SchedulerError:
        # Slurm may have requeued the job, and only its reply was lost.
        job = present_job()
        if not job or job.restarts in (None, variables.restarts()):
            raise
