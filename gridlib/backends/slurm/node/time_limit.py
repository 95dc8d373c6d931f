"""When a job's program is warned of its end, and when it is stopped."""

import math
import time

from ....experiment.resources import requeue_limit, warning_lead_s
from ....worker.events import Events
from ....worker.exits import KILL_WAIT_S
from ....worker.task import Task
from ..commands import present_job

POLL_S = 2
EARLY_S = 90
"""Slurm sends its warning up to a minute earlier than asked."""


class TimeLimit:
    def __init__(self, task: Task, events: Events, requeues: int) -> None:
        self.has_run_out = False
        """Whether the warning was for the time limit, and not for a preemption."""
        self._task = task
        self._events = events
        self._may_requeue = requeues < requeue_limit(task.resources)
        self._ask_at = self._stop_at = math.inf

    def is_time_to_stop(self) -> bool:
        return time.monotonic() > self._stop_at

    def is_time_to_warn(self) -> bool:
        """Slurm's warning comes early, above all when only the partition has set a limit."""
        now = time.monotonic()
        if self._task.warning not in self._events.seen and now < self._ask_at:
            return False
        self._events.seen.discard(self._task.warning)
        self._ask_at = math.inf
        job = present_job()
        if job and job.is_preempted:  # Slurm has moved the end, and stops it then.
            self.has_run_out = False
            return True
        longest_lead_s = warning_lead_s(self._task.resources, None)
        lead_s = warning_lead_s(self._task.resources, job.limit_s if job else None)
        left_s = job.ends_at - time.time() if job else longest_lead_s
        # Far from the limit, the signal is a preemption's, or someone sent it by hand.
        self.has_run_out = left_s < longest_lead_s + EARLY_S
        if self.has_run_out and not self._may_requeue:
            return False  # There is no next job, so the program gets all of this one.
        if self.has_run_out and left_s > lead_s + POLL_S:
            self._ask_at = now + left_s - lead_s
            return False
        self._stop_at = now + max(lead_s - KILL_WAIT_S, KILL_WAIT_S)
        return True
