"""The ranks of a Slurm job, as its supervisor reaches them through srun.

Orders go to srun's standard input, which it copies to every rank, and exits come from its standard
output. Unlike a signal, that reaches no child of the program's; unlike a file, it is never late.
"""

import contextlib
import json
import os
import shlex
import subprocess
import sys
from collections.abc import Sequence

from ....errors import UsageError
from ....experiment.attempt.claim import this_host
from ....experiment.resources import ACTIVATED
from ....worker.events import LineReader
from ....worker.ranks import RankExit, rendezvous
from ....worker.task import Task, worker_arguments
from .. import variables

WARN = "warn"
STOP = "stop"
KILL = "kill"
_EXIT_MARK = "gridlib-exit "


def report_exit(descriptor: int, exit: RankExit) -> None:
    """For the other end."""
    os.write(descriptor, f"\n{_EXIT_MARK}{json.dumps(exit._asdict())}\n".encode())


class SrunRanks:
    def __init__(self, task: Task, role: str, numbers: Sequence[int], log: int) -> None:
        """`role` and `numbers` are for the command line of the worker that each rank is."""
        self.exits: list[RankExit] = []
        self._log = log
        self._sent: set[str] = set()
        srun = ["srun", "--unbuffered", "--kill-on-bad-exit=1", "--wait=0"]
        if cpus := os.environ.get("SLURM_CPUS_PER_TASK"):
            srun.append(f"--cpus-per-task={cpus}")  # From 22.05 on, srun does not inherit it.
        python = _interpreter(task)
        worker = shlex.join(worker_arguments(role, task.store, task.batch.token, *numbers))
        line = f"exec {shlex.join([*srun, *task.resources.srun_args])} {python} {worker}"
        meeting = rendezvous(this_host()) if variables.has_several_tasks() else {}
        self._srun = subprocess.Popen(
            ["bash", "--norc", "-c", line],  # Under sshd's variables, it would read ~/.bashrc.
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            bufsize=0,
            env=meeting | dict(os.environ),
        )
        assert self._srun.stdout
        self.reports = LineReader(self._srun.stdout.fileno())

    def poll(self) -> bool:
        """Collect exits. True once srun has ended."""
        ended = self._srun.poll() is not None
        for line in self.reports.lines():
            before, mark, report = line.partition(_EXIT_MARK)
            if mark:
                self.exits.append(RankExit(**json.loads(report)))
            elif before.strip():  # Such as a container's banner.
                with contextlib.suppress(OSError):
                    os.write(self._log, f"{line}\n".encode())
        return ended

    def warn(self) -> None:
        self._send(WARN)

    def stop(self, at_once: bool) -> None:
        self._send(KILL if at_once else STOP)

    def _send(self, order: str) -> None:
        if order not in self._sent and self._srun.stdin:
            self._sent.add(order)
            with contextlib.suppress(OSError):
                self._srun.stdin.write(f"{order}\n".encode())


def _interpreter(task: Task) -> str:
    """As a piece of shell: `python` may name variables that `setup` has set."""
    if task.resources.python:
        return task.resources.python
    activated = os.environ.get(ACTIVATED)
    record = task.folder.record_if_readable()
    # A command finds the environment on PATH, which then need not have gridlib.
    if not activated or (record and "@command" in record.config):
        return shlex.quote(sys.executable)
    if subprocess.run([activated, "-c", "import gridlib.worker"], capture_output=True).returncode:
        raise UsageError(
            f"`setup` activates {activated}, which has no gridlib. Install it there, or name "
            "another interpreter with the option `python`."
        )
    return shlex.quote(activated)
