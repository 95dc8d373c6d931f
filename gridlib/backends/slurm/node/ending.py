"""A job that ends before its program has: the warning, the record, and the requeue."""

import contextlib
import math
import os
import shlex
import signal
import sys
import time

from ....errors import SchedulerError
from ....experiment.attempt.claim import Claim
from ....experiment.attempt.outcome import Outcome
from ....experiment.resources import requeue_limit, warning_lead_s
from ....store.files import read_tail
from ....worker.events import Events
from ....worker.ranks import KILL_WAIT_S, Failure
from ....worker.task import Task
from ...base import if_visible
from .. import replies, variables
from ..commands import Slurm
from .srun import SrunRanks

POLL_S = 2
EARLY_S = 90
"""Slurm sends its warning up to a minute earlier than asked."""
_SLURM = Slurm(timeout_s=20)
"""A job that is about to end cannot wait long."""
_PREEMPTED = Failure(replies.ENDINGS["PREEMPTED"])
_TIMED_OUT = Failure(replies.ENDINGS["TIMEOUT"], limit="time")


class Ending:
    """A packed job has no claim, and so nothing to record."""

    def __init__(self, task: Task, claim: Claim | None, ranks: SrunRanks, events: Events) -> None:
        self._task = task
        self._claim = claim
        self._ranks = ranks
        self._events = events
        self._requeues = claim.attempt.requeues if claim else variables.restarts()
        self._may_requeue = self._requeues < requeue_limit(task.resources)
        self._ask_at = self._stop_at = math.inf
        self._has_timed_out = False

    def warn_if_due(self) -> None:
        if self._task.warning in self._events.seen or time.monotonic() >= self._ask_at:
            self._events.seen.discard(self._task.warning)
            if self._is_time_to_warn():
                self._ranks.warn()

    def must_stop(self) -> bool:
        has_crashed = any(e.code and not (e.warned or e.terminated) for e in self._ranks.exits)
        return has_crashed or time.monotonic() > self._stop_at

    def notice_a_stop_at_the_start(self) -> None:
        """Slurm refuses `srun` in a job that it is stopping, at times before its signal is here."""
        if self._ranks.exits or self._was_terminated():
            return
        job = _present_job()
        if job and (not job.is_running or _was_requeued(job)):
            self._events.seen.add(signal.SIGTERM)

    def was_signalled(self) -> bool:
        return self._was_terminated() or any(exit.warned for exit in self._ranks.exits)

    def logged_state(self) -> str | None:
        """The final state that Slurm has written of this run of the job."""
        task = self._task
        job_log = read_tail(task.store.job_log(task.batch.token, task.batch.job_of(task.index)))
        xp_log = read_tail(task.folder.log_file(self._claim.attempt.number)) if self._claim else ""
        # The job's log goes on across requeues; this run's part starts at the last line of ours.
        return replies.ending_in_log(xp_log + job_log.rpartition("gridlib: ")[2])

    def after_signal(self) -> None:
        if self._was_terminated():
            self._after_sigterm(self.logged_state())
        elif self._has_timed_out:
            self.requeue(_TIMED_OUT)
        elif (job := _present_job()) and job.is_preempted:
            self._record(Outcome.INTERRUPTED, _PREEMPTED)
            self._after_preemption(job)
        else:
            self.requeue(_PREEMPTED)

    def requeue(self, failure: Failure) -> None:
        """The XP fails if it has had all its requeues, or Slurm refuses this one."""
        problem = f" after requeue {self._requeues}" if self._requeues else ""
        if self._may_requeue:
            self._record(Outcome.REQUEUED, failure)
            for pause_s in (0, 1, 4):
                time.sleep(pause_s)
                try:
                    _run_again(self._task)
                    return
                except SchedulerError as error:
                    problem = f", and the requeue failed: {error}"
        if not self._claim:  # The rows of a packed job take their cause from its log.
            print(f"gridlib: {failure.cause}{problem}", file=sys.stderr)
        self._record(Outcome.FAILED, failure._replace(cause=failure.cause + problem))

    def _is_time_to_warn(self) -> bool:
        """Slurm's warning comes early, above all when only the partition has set a limit."""
        now = time.monotonic()
        self._ask_at = math.inf
        job = _present_job()
        if job and job.is_preempted:  # Slurm has moved the end, and stops it then.
            self._has_timed_out = False
            return True
        longest_lead_s = warning_lead_s(self._task.resources, None)
        lead_s = warning_lead_s(self._task.resources, job.limit_s if job else None)
        left_s = job.ends_at - time.time() if job else longest_lead_s
        # Far from the limit, the signal is a preemption's, or someone sent it by hand.
        self._has_timed_out = left_s < longest_lead_s + EARLY_S
        if self._has_timed_out and not self._may_requeue:
            return False  # There is no next job, so the program gets all of this one.
        if self._has_timed_out and left_s > lead_s + POLL_S:
            self._ask_at = now + left_s - lead_s
            return False
        self._stop_at = now + max(lead_s - KILL_WAIT_S, KILL_WAIT_S)
        return True

    def _was_terminated(self) -> bool:
        return signal.SIGTERM in self._events.seen or any(e.terminated for e in self._ranks.exits)

    def _record(self, outcome: Outcome, failure: Failure) -> None:
        if self._claim:
            self._claim.finish(outcome, **failure._asdict())

    def _after_sigterm(self, logged: str | None) -> None:
        if logged == "REQUEUED" and any(exit.warned for exit in self._ranks.exits):
            # As Lightning does. That counts too.
            self._record(Outcome.REQUEUED, Failure("it requeued itself"))
            return
        cause = replies.ENDINGS.get(logged, "requeued") if logged else "got SIGTERM"
        # SIGKILL follows soon, so the record comes first.
        self._record(Outcome.INTERRUPTED, Failure(cause, replies.LIMITS.get(logged or "")))
        if logged == "TIMEOUT":
            self.requeue(_TIMED_OUT)
        elif logged in ("PREEMPTED", "CANCELLED", None) and (job := _present_job()):
            # A grace time begins with a SIGTERM that reads like a cancel, but the job runs on.
            was_cancelled = logged == "CANCELLED" and not job.is_running
            if logged == "PREEMPTED" or (job.is_preempted and not was_cancelled):
                self._after_preemption(job)

    def _after_preemption(self, job: replies.JobDetails) -> None:
        if job.restarts != variables.restarts():
            return  # Slurm has requeued it.
        preempt_mode = ["sinfo", "-h", "-p", job.partition, "-o", "%M"]
        with contextlib.suppress(SchedulerError):
            if job.may_requeue and job.is_running and "REQUEUE" in _SLURM.run(preempt_mode):
                # Slurm would do so after the grace time, and its requeues do not count.
                self._record(Outcome.INTERRUPTED, _PREEMPTED)
                _ask_for_requeue()
                return
        self.requeue(_PREEMPTED)


def _run_again(task: Task) -> None:
    """With `dependents`, as a new job that follows this one."""
    if not task.resources.dependents:
        _ask_for_requeue()
        return
    script = task.store.batch(task.batch.token).script_file
    lines = script.read_text("utf-8").splitlines()
    flags = [shlex.split(line)[1] for line in lines if line.startswith("#SBATCH --")]
    flags += [f"--array={task.index}", f"--dependency=afterany:{variables.job_id()}"]
    cwd = if_visible(os.environ["SLURM_SUBMIT_DIR"])
    _SLURM.run(["sbatch", *flags, str(script)], unset=["SBATCH_WAIT"], cwd=cwd)


def _ask_for_requeue() -> None:
    # A requeue sends SIGTERM to all of the job's processes, which would kill `scontrol` too.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    try:
        _SLURM.run(["scontrol", "requeue", variables.job_id()])
    except SchedulerError:
        # Slurm may have requeued the job, and only its reply was lost.
        job = _present_job()
        if not (job and _was_requeued(job)):
            raise


def _was_requeued(job: replies.JobDetails) -> bool:
    """Whether Slurm counts another run of the job than this one."""
    return job.restarts not in (None, variables.restarts())


def _present_job() -> replies.JobDetails | None:
    """None if Slurm does not answer."""
    try:
        reply = _SLURM.run(["scontrol", "--oneliner", "show", "job", variables.job_id()])
    except SchedulerError:
        return None
    return replies.parse_details(reply)
