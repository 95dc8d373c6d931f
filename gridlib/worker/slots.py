"""A host's CPUs and GPUs, shared out through locks that the system frees when a holder dies."""

import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass

from ..experiment.claim import this_host
from ..experiment.resources import SlurmConfig
from ..store.layout import Store
from ..store.locks import hold, release


def machine_cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def machine_gpus() -> list[str]:
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        names = [name.strip() for name in visible.split(",")]
        return [name for name in names if name not in ("", "-1", "NoDevFiles")]
    try:
        query = ["nvidia-smi", "--query-gpu=index", "--format=csv,noheader"]
        return subprocess.check_output(query, text=True, timeout=60).split()
    except (OSError, subprocess.SubprocessError):
        return []


@dataclass
class Grant:
    locks: list[int]
    gpus: list[str]


class Slots:
    """Hands out what one XP of a batch needs."""

    def __init__(self, store: Store, slurm: SlurmConfig) -> None:
        self._store = store
        self._all_gpus = machine_gpus() if slurm.gpus else []
        self.gpus = min(slurm.gpus or 0, len(self._all_gpus))
        tasks = slurm.tasks_per_node or (1 if slurm.one_task_per_node else self.gpus or 1)
        self.cpus_asked = slurm.cpus_per_task or slurm.cpus_per_gpu
        by_task = slurm.cpus_per_task or not slurm.cpus_per_gpu
        self.cpus = min(
            (self.cpus_asked or 1) * (tasks if by_task else self.gpus or 1), machine_cpus()
        )

    def capacity(self, workers: int | None) -> int:
        """How many such XPs can run at once."""
        by_gpus = len(self._all_gpus) // self.gpus if self.gpus else machine_cpus()
        return workers or min(machine_cpus() // self.cpus, by_gpus)

    def take(self, workers: int | None) -> Grant | None:
        names = [f"slot{number}" for number in range(workers or machine_cpus())]
        slots = self._take(names, 1 if workers else self.cpus)
        if slots is None:
            return None
        devices = self._take([f"gpu{name}" for name in self._all_gpus], self.gpus)
        if devices is not None:
            return Grant([*slots.values(), *devices.values()], [self._all_gpus[i] for i in devices])
        if workers:  # The user's number is the only limit, so GPUs are shared, evenly.
            first = min(slots) * self.gpus
            shared = [self._all_gpus[(first + i) % len(self._all_gpus)] for i in range(self.gpus)]
            return Grant([*slots.values()], shared)
        for lock in slots.values():
            release(lock)
        return None

    def _take(self, names: Sequence[str], count: int) -> dict[int, int] | None:
        taken: dict[int, int] = {}
        for position, name in enumerate(names):
            if len(taken) == count:
                break
            if (lock := hold(self._store.queue_lock(this_host(), name))) is not None:
                taken[position] = lock
        if len(taken) == count:
            return taken
        for lock in taken.values():
            release(lock)
        return None
