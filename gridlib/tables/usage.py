"""What XPs have asked for against what they have used, and the resources that would fit them."""

import functools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..experiment.resources import MEMORY_OPTIONS, SlurmConfig, megabytes, memory_text
from ..experiment.state import State
from ..status.status import Status
from ..store.batches import Batch
from ..text import count, duration_text, size_text
from .row import Row, peaks, row_numbers

MARGIN = 1.5
OWN_MEMORY_MB = 200
"""For gridlib's own processes in a job."""
OWN_MINUTES = 2
"""For the job's start, and for the warning that comes before its time limit."""
_SHOWN: tuple[str, ...] = (*MEMORY_OPTIONS, "time", "cpus_per_task", "cpus_per_gpu", "gpus")
_SHOWN += ("nodes", "tasks_per_node", "per_job", "parallel")

Fit = dict[str, Any]
"""For the XPs of one main that asked for the same. docs/commands.md has its keys."""


def fits_of(statuses: Sequence[Status], rows: Sequence[Row]) -> list[Fit]:
    @functools.cache
    def asked_by(token: str | None) -> tuple[tuple[str, Any], ...] | None:
        """None if that is not known, as for an XP that was pulled."""
        if not token:
            return ()
        batch = Batch.read_if_whole(statuses[0].xp.store.batch(token).manifest_file)
        if not batch:
            return None
        return tuple((name, batch.resources[name]) for name in _SHOWN if name in batch.resources)

    groups = defaultdict(list)
    for status, row in zip(statuses, rows, strict=True):
        attempt = status.facts.attempt
        if attempt and (row.usage or status.limit):
            groups[row.main, asked_by(attempt.token)].append((status, row))
    unfinished = Counter(row.main for row in rows if not row.is_done)
    return [
        _fit(None if asked is None else dict(asked), group) | {"unfinished": unfinished[main]}
        for (main, asked), group in groups.items()
    ]


def _fit(asked: dict[str, Any] | None, group: Sequence[tuple[Status, Row]]) -> Fit:
    """An XP that has not completed may have needed more, but not less."""
    rows = [row for _, row in group]
    used = peaks(rows)
    ran_out = sorted({status.limit for status, _ in group if status.limit})
    fit: dict[str, Any] = {}
    if asked is not None and any(row.state is State.COMPLETED and row.usage for row in rows):
        resources = SlurmConfig(**asked)
        if "memory" not in ran_out:
            fit["mem"] = _memory_for(used["memory"] * (resources.parallel or 1))
        was_requeued = any(s.facts.attempt and s.facts.attempt.continues for s, _ in group)
        if "time" not in ran_out:
            fit["time"] = _minutes_for(used["elapsed_s"], resources, was_requeued)
        fit |= _cpus_for(used["cpus"], used["processes"], resources)
    arguments = ", ".join(f"{name}={value!r}".replace("'", '"') for name, value in fit.items())
    return {
        "main": rows[0].stage,
        "rows": row_numbers(rows),
        "sigs": [row.sig for row in rows],
        "asked": asked,
        "used": used,
        "ran_out_of": ran_out,
        "fit": fit,
        "line": f"launcher.slurm({arguments})" if fit else None,
    }


def _memory_for(size: float) -> str:
    size_mb = MARGIN * size / 2**20 + OWN_MEMORY_MB
    step_mb = 100 if size_mb <= 1000 else 1024
    return memory_text(math.ceil(size_mb / step_mb) * step_mb)


def _minutes_for(seconds: float, asked: SlurmConfig, was_requeued: bool) -> int:
    turns = math.ceil((asked.per_job or 1) / (asked.parallel or 1))
    minutes = math.ceil(MARGIN * seconds * turns / 60) + OWN_MINUTES
    # A run that goes on across jobs may be longer than the site allows one to be.
    return min(minutes, asked.time) if was_requeued and asked.time else minutes


def _cpus_for(cpus: float, processes: float, asked: SlurmConfig) -> dict[str, int]:
    """Never more than was asked, since a program's use of more cannot be seen."""
    needed = MARGIN * cpus * (asked.parallel or 1)
    if asked.cpus_per_task:
        return {"cpus_per_task": min(asked.cpus_per_task, math.ceil(needed / processes) or 1)}
    if asked.cpus_per_gpu and asked.gpus:
        return {"cpus_per_gpu": min(asked.cpus_per_gpu, math.ceil(needed / asked.gpus) or 1)}
    return {}


def fit_lines(fits: Sequence[Fit]) -> Iterator[str]:
    if not fits:
        yield "No XP has a record of what it used. An attempt leaves one when it ends."
    for fit in fits:
        yield from _lines_of(fit)


def _lines_of(fit: Fit) -> Iterator[str]:
    if fit["asked"] is None:
        yield f"{fit['rows']}: only the store in which they ran knows what they asked for."
    else:
        yield f"{fit['rows']} asked for {_asked_text(fit['asked'])}."
    if fit["used"]:
        yield f"  Used at most: {usage_text(fit['used'])}."
    for limit in fit["ran_out_of"]:
        yield f"  Some ran out of {limit}, so they need more of that."
    if fit["line"] and fit["unfinished"]:
        yield f"  The {count(fit['unfinished'])} still to end may need more."
        yield f"  This would fit only those that have ended: {fit['line']}"
    elif fit["line"]:
        yield f"  This would fit, with a margin: {fit['line']}"


def _asked_text(asked: Mapping[str, Any]) -> str:
    def shown(name: str) -> str:
        if name in MEMORY_OPTIONS:
            return memory_text(megabytes(asked[name]))
        return f"{asked[name]} min" if name == "time" else str(asked[name])

    return ", ".join(f"{name}={shown(name)}" for name in asked) or "nothing in particular"


def usage_text(used: Mapping[str, float]) -> str:
    parts = [f"{size_text(used['memory'])} of memory", duration_text(used["elapsed_s"])]
    parts.append(f"{used['cpus']:.1f} CPUs")
    if used["processes"] > 1:
        parts[-1] += f" in {count(int(used['processes']), 'rank')}"
    if "gpu_busy" in used:
        gpu = f"{size_text(used['gpu_memory'])} of a GPU's {size_text(used['gpu_size'])}"
        parts += [gpu, f"GPUs {used['gpu_busy']:.0%} busy"]
    return ", ".join(parts)
