"""A YAML sweep's `slurm` and `scheduler` blocks, as resources."""

import re
import shlex
import sys
from typing import Any

from ...errors import UsageError, refuse_unknown
from ...experiment.placeholders import IN_A_SHELL, fill
from .source import as_mapping

_OPTIONS = {
    "time_limit": "time",
    "cpus_per_task": "cpus_per_task",
    "cpus_per_gpu": "cpus_per_gpu",
    "num_parallel_jobs": "array_parallelism",
    "python_exec": "python",
    "account": "account",
    "qos": "qos",
    "comment": "comment",
    "gpus": "gpus",
    "gpus_per_node": "gpus",
    "gpus_per_task": "gpus",
    "excluded_nodes": "exclude",
    "required_nodes": "nodelist",
    "environment": "env",
}
_MEMORY = {
    "memory_per_cpu": "mem_per_cpu",
    "memory_per_node": "mem",
    "memory_per_gpu": "mem_per_gpu",
}
_JOINED = {"partitions": "partition", "partition": "partition", "constraints": "constraint"}
_RAW = {
    "name": "job-name",
    "begin_time": "begin",
    "deadline": "deadline",
    "dependencies": "dependency",
    "gres": "gres",
    "gres_per_node": "gres",
    "licenses": "licenses",
    "mail_types": "mail-type",
    "mail_user": "mail-user",
    "nice": "nice",
    "reservation": "reservation",
    "reservations": "reservation",
    "temporary_disk_per_node": "tmp",
    "time_limit_min": "time-min",
    "wckey": "wckey",
}
LOGS = ("standard_output", "standard_error")
_OTHERS = ("ntasks", "ntasks_per_node", "nodes", "sh_lines", "venv", "xvfb", *LOGS)
_GPUS = re.compile(r"(gres[:/])?gpu(:(?P<type>\D[^:,]*))?(:(?P<count>[0-9]{1,4}))?")
_COUNTS = ("repetitions", "reps_per_version", "agents_per_job", "reps_per_agent")


def resources_of(block: Any) -> dict[str, Any]:
    block = _checked(block, [*_OPTIONS, *_MEMORY, *_JOINED, *_RAW, *_OTHERS])
    options = {_OPTIONS[key]: value for key, value in block.items() if key in _OPTIONS}
    for key, value in block.items():
        if key in _MEMORY:
            options[_MEMORY[key]] = f"{value}M" if type(value) is int else value
        elif key in _JOINED:
            options[_JOINED[key]] = _joined(value, "&" if key == "constraints" else ",")
    raw = {_RAW[key]: _joined(value, ",") for key, value in block.items() if key in _RAW}
    gpus = _GPUS.fullmatch(raw.get("gres", ""))
    if gpus:
        options |= {"gpus": int(gpus["count"] or 1), "gpu_type": gpus["type"]}
        del raw["gres"]
    # A run is one process, so it gets the CPUs of all the tasks that were asked for.
    tasks = block.get("ntasks", block.get("ntasks_per_node", 1))
    if type(tasks) is not int or tasks < 1 or block.get("nodes", 1) != 1:
        raise UsageError("`ntasks` must be a whole number above 0, and `nodes` must be 1.")
    cpus = options.get("cpus_per_task", 1)
    if tasks > 1 and type(cpus) is int:
        options["cpus_per_task"] = cpus * tasks
    if type(block.get("gpus_per_task")) is int:
        options["gpus"] = block["gpus_per_task"] * tasks
    lines = block.get("sh_lines", [])
    setup = [f"source {block['venv']}"] if "venv" in block else []
    setup += lines if isinstance(lines, list) else [lines]
    if block.get("xvfb"):
        options["python"] = f"xvfb-run -a {options.get('python') or shlex.quote(sys.executable)}"
    return options | {"sbatch": raw, "setup": fill(setup, IN_A_SHELL)}


def schedule_of(block: Any, versions: int) -> tuple[int, dict[str, Any]]:
    """The number of runs, and how they are packed."""
    block = _checked(block, [*_COUNTS, "bind_agent_to_core"])
    for key in block.keys() & _COUNTS:
        if type(block[key]) is not int or block[key] < 1:
            raise UsageError(f"{key}: It must be a whole number above 0, not {block[key]!r}.")
    runs = block.get("repetitions") or block.get("reps_per_version", 1) * versions
    agents = block.get("agents_per_job", 1)
    per_job = agents * block.get("reps_per_agent", 1)
    pin = bool(block.get("bind_agent_to_core"))
    if per_job == 1 and not pin:
        return runs, {}
    return runs, {"per_job": per_job, "parallel": agents, "pin": pin}


def _checked(block: Any, known: list[str]) -> dict[str, Any]:
    refuse_unknown("key", map(str, as_mapping(block)), known)
    return {key: value for key, value in as_mapping(block).items() if value is not None}


def _joined(value: Any, separator: str) -> str:
    if isinstance(value, dict):
        value = [f"{key}:{item}" for key, item in value.items()]
    return separator.join(map(str, value)) if isinstance(value, list) else str(value)
