"""The processes of one attempt, as its supervisor sees them."""

import contextlib
import json
import math
import os
import signal
import socket
import time
from collections.abc import Iterable
from dataclasses import dataclass

from ..experiment.attempt.claim import this_host
from ..experiment.attempt.usage import UsageMeter
from .events import Events, LineReader
from .ranks import KILL_WAIT_S, RANK_VARIABLES, Place, RankExit
from .task import Task
from .user_process import start_program

EXIT_WAIT_S = 60
"""How long a program that has raised may take to end, as when a thread of its keeps it."""


@dataclass
class _Child:
    place: Place
    lifeline: LineReader
    meter: UsageMeter
    failed_at: float | None = None
    error: str = ""


class ForkedRanks:
    """Ranks that are children of this process, each with a process group of its own.

    A child leaves the constructor by SystemExit, so no caller may hold a `finally` or `with`.
    """

    def __init__(self, task: Task, attempt: int, places: Iterable[Place], events: Events) -> None:
        self.exits: list[RankExit] = []
        self._task = task
        self._children: dict[int, _Child] = {}
        self._kill_at = math.inf
        has_gpus = bool(task.resources.gpus or os.environ.get("CUDA_VISIBLE_DEVICES"))
        for place in places:
            ours, theirs = (end.detach() for end in socket.socketpair())
            pid = os.fork()
            if pid == 0:
                events.close()
                os.close(ours)
                for child in self._children.values():
                    os.close(child.lifeline.descriptor)
                for name in RANK_VARIABLES:
                    os.environ.pop(name, None)
                os.environ.update(place.variables())
                start_program(task, attempt, place.rank, theirs)
            with contextlib.suppress(OSError):  # Whichever of the two processes is first does it.
                os.setpgid(pid, pid)
            os.close(theirs)
            meter = UsageMeter(pid, has_gpus and not place.local_rank)
            self._children[pid] = _Child(place, LineReader(ours), meter)
        for child in self._children.values():  # Not earlier, since a fork has no threads.
            child.meter.start()

    def poll(self) -> bool:
        """Collect exits. True once every process has ended."""
        for pid, child in list(self._children.items()):
            ended, status, counted = os.wait4(pid, os.WNOHANG)
            for line in child.lifeline.lines():
                child.failed_at, child.error = json.loads(line)
            hangs = child.failed_at is not None and time.time() > child.failed_at + EXIT_WAIT_S
            if ended or hangs or time.monotonic() > self._kill_at:
                _signal_group(pid, signal.SIGKILL)  # What it leaves behind ends with it.
            if ended:
                del self._children[pid]
                os.close(child.lifeline.descriptor)
                code = os.waitstatus_to_exitcode(status)
                when = child.failed_at or time.time()
                place = child.place
                exit = RankExit(place.rank, place.world_size, code, child.error, when)
                usage = child.meter.finish(counted)
                self.exits.append(exit._replace(host=this_host(), usage=usage))
        return not self._children

    @property
    def is_stopping(self) -> bool:
        return self._kill_at < math.inf

    def warn(self) -> None:
        for pid in self._children:
            os.kill(pid, self._task.warning)

    def stop(self, at_once: bool = False) -> None:
        if at_once:
            for pid in self._children:
                _signal_group(pid, signal.SIGKILL)
        elif not self.is_stopping:
            self._kill_at = time.monotonic() + KILL_WAIT_S
            for pid in self._children:
                _signal_group(pid, signal.SIGTERM)


def _signal_group(leader: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, number)
