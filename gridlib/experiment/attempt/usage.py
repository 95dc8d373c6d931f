"""Measuring what a program uses: memory, CPU time and GPUs."""

import contextlib
import os
import resource
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

from ...store.xp.attempts import Usage

FIRST_PAUSE_S = 1
LONGEST_PAUSE_S = 10
_GPU_QUERY = "--query-gpu=index,uuid,memory.used,memory.total,utilization.gpu"
_MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024


class UsageMeter(threading.Thread):
    """It samples a process with all its descendants, since the system tells only the largest."""

    def __init__(self, pid: int, has_gpus: bool) -> None:
        super().__init__(daemon=True)
        self._pid = pid
        self._has_gpus = has_gpus
        self._visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        self._is_over = threading.Event()
        self._memory = 0
        self._cpu_s = 0.0
        self._gpu: Usage = {}
        self._busy: list[tuple[float, float]] = []
        """For each look at the GPUs: the time since the last, and how busy they were."""

    def run(self) -> None:
        began = time.monotonic()
        pause_s: float = FIRST_PAUSE_S
        while not self._is_over.wait(pause_s):
            self._look_at_processes()
            if self._has_gpus:
                self._look_at_gpus(pause_s)
            age_s = time.monotonic() - began
            pause_s = min(max(FIRST_PAUSE_S, age_s / 60), LONGEST_PAUSE_S)

    def finish(self, *counted: resource.struct_rusage, cpu_before_s: float = 0) -> Usage:
        """`counted` is what the system says of the process, and of the children that it awaited."""
        self._is_over.set()
        usage: Usage = {
            "memory": max(self._memory, *(one.ru_maxrss * _MAXRSS_BYTES for one in counted)),
            "cpu_s": round(max(self._cpu_s, cpu_seconds(*counted)) - cpu_before_s, 2),
            "processes": 1,
        }
        if self._busy:
            total_s = sum(pause_s for pause_s, _ in self._busy)
            busy = sum(pause_s * share for pause_s, share in self._busy) / total_s
            usage |= self._gpu | {"gpu_busy": round(busy, 3)}
        return usage

    def _look_at_processes(self) -> None:
        import psutil  # A short program does not wait for it.

        memory = 0
        cpu_s = 0.0
        with contextlib.suppress(psutil.Error):
            first = psutil.Process(self._pid)
            for process in (first, *first.children(recursive=True)):
                with contextlib.suppress(psutil.Error):
                    memory += process.memory_info().rss
                    cpu_s += sum(process.cpu_times()[:4])
        self._memory = max(self._memory, memory)
        self._cpu_s = max(self._cpu_s, cpu_s)

    def _look_at_gpus(self, pause_s: float) -> None:
        query = ["nvidia-smi", _GPU_QUERY, "--format=csv,noheader,nounits"]
        try:
            answer = subprocess.run(query, capture_output=True, text=True, timeout=60).stdout
        except (OSError, subprocess.SubprocessError):
            self._has_gpus = False
            return
        gpus = _own_gpus(answer, self._visible)
        if gpus:
            used, size, _ = max(gpus)
            if used >= self._gpu.get("gpu_memory", 0):
                self._gpu = {"gpu_memory": used, "gpu_size": size}
            self._busy.append((pause_s, sum(busy for *_, busy in gpus) / len(gpus)))


def _own_gpus(answer: str, visible: str | None) -> list[tuple[int, int, float]]:
    """Of each: the bytes in use, its size, and how busy it is."""
    names = tuple(name.strip() for name in (visible or "").split(",") if name.strip())
    gpus = []
    for line in answer.splitlines():
        with contextlib.suppress(ValueError):  # As for `[N/A]`.
            index, uuid, used, size, busy = (word.strip() for word in line.split(","))
            if visible is None or index in names or uuid.startswith(names):
                gpus.append((int(used) << 20, int(size) << 20, int(busy) / 100))
    return gpus


def cpu_seconds(*counted: resource.struct_rusage) -> float:
    return sum(one.ru_utime + one.ru_stime for one in counted)


def of_this_process() -> list[resource.struct_rusage]:
    return [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]


def of_all_ranks(ranks: Sequence[tuple[str, Usage]]) -> Usage:
    """From each one's host and usage. Memory is that of the fullest node."""
    if not ranks:
        return {}
    memory: Counter[Any] = Counter()
    for host, usage in ranks:
        memory[host] += int(usage["memory"])
    total: Usage = {
        "memory": max(memory.values()),
        "cpu_s": round(sum(usage["cpu_s"] for _, usage in ranks), 2),
        "processes": len(ranks),
    }
    with_gpus = [usage for _, usage in ranks if "gpu_busy" in usage]
    if with_gpus:
        fullest = max(with_gpus, key=lambda usage: usage["gpu_memory"])
        total = fullest | total
        total["gpu_busy"] = sum(usage["gpu_busy"] for usage in with_gpus) / len(with_gpus)
    return total
