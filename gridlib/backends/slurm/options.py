"""From an XP's resources to sbatch's options."""

import math
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path

from ...errors import UsageError
from ...experiment.resources import (
    SlurmConfig,
    is_packed,
    megabytes,
    memory_text,
    requeue_limit,
    warning_lead_s,
    warning_signal,
)
from ...store.batches import Batch

Options = dict[str, str | int | bool]
_Wishes = dict[str, str | int | bool | None]
"""None, False and empty text stand for an option that is not sent."""


OF_THE_SITE = "partition account qos reservation constraint exclude nodelist comment"
SIZE = re.compile(
    r"gres.*|gpu.*|tres-.*|mem(-per-.*)?|cpus-per-.*|mincpus|ntasks.*|nodes|nodefile|exclusive"
    r"|(sockets|cores)-per-.*|extra-node-info|(core|thread)-spec|segment|tmp|licenses|bbf?"
)
_RESERVED = ("array", "output", "error", "open-mode", "wrap", "wait", "test-only", "signal")
_MEMORY = ("mem", "mem-per-cpu", "mem-per-gpu")
_GPUS = ("gres", "gpus", "gpus-per-node", "gpus-per-task", "gpus-per-socket")
_RIVALS = (_MEMORY, _GPUS, ("cpus-per-task", "cpus-per-gpu"), ("requeue", "no-requeue"))


def sbatch_options(config: SlurmConfig, node_gpus: Callable[[str | None], int]) -> Options:
    """Only what the user set, and the shape of the job, which is always stated.

    `node_gpus` gives a partition's GPUs a node, and is asked only when that matters.
    """
    gpus = 0 if config.gpu_syntax == "none" else config.gpus or 0
    nodes = config.nodes or 1
    if gpus > 1 and not config.nodes and not is_packed(config):
        nodes = math.ceil(gpus / (config.gpus_per_node or node_gpus(partition_of(config)) or gpus))
    if gpus % nodes:
        raise UsageError(
            f"gpus={gpus} cannot be spread evenly over {nodes} nodes. "
            "Ask for a multiple of that, or set `nodes`."
        )
    gpus //= nodes
    is_one_task = config.one_task_per_node or is_packed(config)
    tasks = config.tasks_per_node or (1 if is_one_task else gpus or 1)
    cpus_by_gpu = config.cpus_per_gpu and math.ceil(config.cpus_per_gpu * (gpus or 1) / tasks)
    lead_s = warning_lead_s(config, config.time and config.time * 60)
    options: _Wishes = {
        "nodes": nodes,
        "ntasks": nodes * tasks,
        "ntasks-per-node": tasks,
        "cpus-per-task": config.cpus_per_task or cpus_by_gpu or config.parallel,
        **_gpu_options(config, gpus, nodes),
        **_memory_options(config, gpus),
        "time": config.time,
        **{name: with_commas(getattr(config, name)) for name in OF_THE_SITE.split()},
        "no-requeue" if config.dependents else "requeue": requeue_limit(config) > 0,
        # B: only the worker gets it. Otherwise it would kill the program's child processes.
        "signal": f"B:{warning_signal(config).name.removeprefix('SIG')}@{lead_s}",
    }
    options = _without_rivals(options, config.sbatch) | config.sbatch
    return {k: v for k, v in options.items() if v is not None and v is not False and v != ""}


def array_options(
    options: Options, batch: Batch, folder: Path, most_at_once: int | None, after: Batch | None
) -> Options:
    """`options` with those of the batch, whose folder this is. `after` is the batch before it."""
    options = {"chdir": batch.cwd} | options
    last_job = batch.job_of(len(batch.sigs) - 1) if batch.sigs else 0
    options["array"] = f"0-{last_job}%{most_at_once}" if most_at_once else f"0-{last_job}"
    options["job-name"] = f"{options.get('job-name', batch.grid)}.{batch.token}"
    # Slurm fills in `%a`, which makes this `Store.job_log`.
    options["output"] = str(folder).replace("%", "%%") + "/%a.log"
    options["open-mode"] = "append"
    if after and most_at_once:  # Side by side, each array would take the whole allowance.
        waits = [options.get("dependency"), f"afterany:{after.job_id}"]
        options["dependency"] = ",".join(str(wait) for wait in waits if wait)
    return options


def partition_of(config: SlurmConfig) -> str | None:
    return str(config.sbatch.get("partition") or "") or config.partition


def as_flags(options: Options) -> list[str]:
    return [f"--{key}" if value is True else f"--{key}={value}" for key, value in options.items()]


def overruled_variables(options: Options, is_guard: bool) -> set[str]:
    """The SBATCH_* variables that would undo an option, although flags otherwise beat them."""
    names = {"wait", "error"}
    for rivals in _RIVALS:
        if not options.keys().isdisjoint(rivals):
            names.update(rivals)
    names = {"mem-per-node" if name == "mem" else name for name in names}
    overruled = set()
    for variable in os.environ:
        name = variable.removeprefix("SBATCH_").lower().replace("_", "-")
        is_too_large = is_guard and SIZE.fullmatch(name)
        if variable.startswith("SBATCH_") and (name in names or is_too_large):
            overruled.add(variable)
    return overruled


def _without_rivals(options: _Wishes, raw: Mapping[str, object]) -> _Wishes:
    """`options` less those that sbatch would refuse beside the user's raw ones."""
    if reserved := [key for key in _RESERVED if raw.get(key)]:
        raise UsageError(f"gridlib sets sbatch's --{reserved[0]} itself. Remove it from `sbatch`.")
    given = {key for key, value in raw.items() if value is not None and value is not False}
    dropped = {key for rivals in _RIVALS if given.intersection(rivals) for key in rivals}
    if "gres" in given and "gpu" not in str(raw["gres"]):  # Another resource, beside the GPUs.
        dropped -= set(_GPUS)
    if "ntasks" in given:
        dropped.add("ntasks-per-node")
    if given & {"nodes", "ntasks-per-node"}:
        dropped.add("ntasks")
    kept = {key: value for key, value in options.items() if key not in dropped}
    if kept.get("gres") and "gres" in given:
        kept["gpus-per-node"] = str(kept["gres"]).removeprefix("gpu:")
    return kept


def _gpu_options(config: SlurmConfig, gpus: int, nodes: int) -> Options:
    if not gpus:
        return {}
    kind = f"{config.gpu_type}:" if config.gpu_type else ""
    syntax = config.gpu_syntax or "gres"
    if syntax == "gpus" and nodes > 1:
        syntax = "gpus-per-node"  # A total would let Slurm give the nodes unequal shares.
    prefix = "gpu:" if syntax == "gres" else ""
    return {syntax: f"{prefix}{kind}{gpus}"}


def _memory_options(config: SlurmConfig, gpus: int) -> Options:
    if config.mem_per_cpu is not None:
        return {"mem-per-cpu": memory_text(megabytes(config.mem_per_cpu))}
    if config.mem_per_gpu:
        return {"mem": memory_text(megabytes(config.mem_per_gpu) * (gpus or 1))}
    return {} if config.mem is None else {"mem": memory_text(megabytes(config.mem))}


def with_commas(value: str | list[str] | None) -> str | None:
    return ",".join(value) if isinstance(value, list) else value
