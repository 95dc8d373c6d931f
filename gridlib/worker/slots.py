"""A host's CPUs and GPUs, shared out through locks that the system frees when a holder dies."""

import os
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from ..experiment.resources import GPU_VARIABLES, SlurmConfig, is_packed
from ..store.files import read_tail
from ..store.locks import hold, release

AMD_DEVICES = Path("/sys/class/kfd/kfd/topology/nodes")
"""AMD's driver has a folder here for each GPU, and for each CPU, whose `gpu_id` is 0."""


def machine_cores() -> list[int]:
    known = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
    return sorted(known or range(os.cpu_count() or 1))


def machine_cpus() -> int:
    return len(machine_cores())


def gpu_variable() -> str:
    """The one that names this machine's GPUs. AMD's libraries obey NVIDIA's too."""
    return next((name for name in GPU_VARIABLES if name in os.environ), "CUDA_VISIBLE_DEVICES")


def machine_gpus() -> list[str]:
    visible = os.environ.get(gpu_variable())
    if visible is not None:
        names = [name.strip() for name in visible.split(",")]
        return [name for name in names if name not in ("", "-1", "NoDevFiles")]
    try:
        query = ["nvidia-smi", "--query-gpu=index", "--format=csv,noheader"]
        return subprocess.check_output(query, text=True, timeout=60).split()
    except (OSError, subprocess.SubprocessError):
        ids = (read_tail(path).strip() for path in AMD_DEVICES.glob("*/gpu_id"))
        return [str(number) for number in range(sum(id not in ("", "0") for id in ids))]


class Grant(NamedTuple):
    locks: list[int]
    gpus: list[str]
    cores: list[int]


class Slots:
    """Hands out what one XP of a batch needs: if it is packed, its share of its job."""

    def __init__(self, resources: SlurmConfig, lock_file: Callable[[str], Path]) -> None:
        self._resources = resources
        self._lock_file = lock_file
        self._all_gpus = machine_gpus() if resources.gpus else []
        self._parallel = resources.parallel or 1
        self.job_gpus = min(resources.gpus or 0, len(self._all_gpus))
        self.gpus = self.job_gpus and max(1, self.job_gpus // self._parallel)
        asked = resources.cpus_per_task or resources.cpus_per_gpu
        self.cpus_asked = asked and max(1, asked // self._parallel)
        by_task = resources.cpus_per_task or not resources.cpus_per_gpu
        shares = self.ranks(self.gpus) if by_task else self.gpus or 1
        self._cpus = min((self.cpus_asked or 1) * shares, machine_cpus())

    def ranks(self, gpus: int) -> int:
        """How many processes an XP has here."""
        resources = self._resources
        if is_packed(resources):
            return 1
        if resources.gpus and not resources.tasks_per_node:
            return 1 if resources.one_task_per_node else gpus or 1
        return (resources.nodes or 1) * (resources.tasks_per_node or 1)

    def capacity(self, workers: int | None) -> int:
        """How many such XPs can run at once."""
        jobs = len(self._all_gpus) // self.job_gpus if self.gpus else machine_cpus()
        return workers or min(machine_cpus() // self._cpus, jobs * self._parallel)

    def gpu_share(self, side_by_side: int) -> float:
        """How many GPUs each of so many XPs has to itself."""
        return min(self.gpus, len(self._all_gpus) / side_by_side)

    def take(self, workers: int | None) -> Grant | None:
        if self._parallel > self.job_gpus > 0:
            workers = self.capacity(workers)
        count = workers or machine_cpus()
        slots = self._take([f"slot{n}" for n in range(count)], 1 if workers else self._cpus)
        if not slots:
            return None
        devices = self._take([f"gpu{name}" for name in self._all_gpus], self.gpus)
        if self.gpus and not devices and not workers:
            release(*slots.values())
            return None
        # Where `workers` is the only limit and no GPUs are free, they are shared, evenly.
        first = min(slots) * self.gpus
        positions = devices or range(first, first + self.gpus)
        gpus = [self._all_gpus[position % len(self._all_gpus)] for position in positions]
        cores = machine_cores()
        share = max(1, len(cores) // count)
        its_cores = [cores[(slot * share + i) % len(cores)] for slot in slots for i in range(share)]
        return Grant([*slots.values(), *devices.values()], gpus, its_cores)

    def _take(self, names: Sequence[str], count: int) -> dict[int, int]:
        """The locks of `count` of them, by their positions, or else none."""
        taken: dict[int, int] = {}
        for position, name in enumerate(names):
            if len(taken) == count:
                break
            lock = hold(self._lock_file(name.replace("/", "_")))
            if lock is not None:
                taken[position] = lock
        if len(taken) == count:
            return taken
        release(*taken.values())
        return {}
