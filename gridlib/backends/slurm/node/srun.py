"""The ranks of a Slurm job, reached through srun."""

import contextlib
import json
import os
import shlex
import subprocess

from ....experiment.attempt.claim import Claim, this_host
from ....worker.events import LineReader
from ....worker.exits import EXIT_MARK, KILL, STOP, WARN, RankExit, rendezvous
from ....worker.task import Task, worker_arguments
from ..setup import interpreter


class SrunRanks:
    def __init__(self, task: Task, claim: Claim | None) -> None:
        """Without a claim, it starts the pool of a packed job."""
        self.exits: list[RankExit] = []
        self._log = claim.log if claim else 2
        self._sent: set[str] = set()
        srun = ["srun", "--unbuffered", "--kill-on-bad-exit=1", "--wait=0"]
        if cpus := os.environ.get("SLURM_CPUS_PER_TASK"):
            srun.append(f"--cpus-per-task={cpus}")  # From 22.05 on, srun does not inherit it.
        numbers = (task.index, claim.attempt.number) if claim else (task.batch.job_of(task.index),)
        role = "rank" if claim else "pack"
        rank = shlex.join(worker_arguments(role, task.store, task.batch.token, *numbers))
        record = task.folder.record_if_readable()
        python = interpreter(task.resources, bool(record and "@command" in record.config))
        line = f"exec {shlex.join([*srun, *task.resources.srun_args])} {python} {rank}"
        several = os.environ.get("SLURM_NTASKS", "1") != "1"
        self._srun = subprocess.Popen(
            ["bash", "--norc", "-c", line],  # Under sshd's variables, it would read ~/.bashrc.
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            bufsize=0,
            env=(rendezvous(this_host()) if several else {}) | dict(os.environ),
        )
        assert self._srun.stdout
        self._reports = LineReader(self._srun.stdout.fileno())

    @property
    def descriptors(self) -> list[int]:
        return self._reports.descriptors

    def poll(self) -> bool:
        ended = self._srun.poll() is not None
        for line in self._reports.lines():
            before, mark, report = line.partition(EXIT_MARK)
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
