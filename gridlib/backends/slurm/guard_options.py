"""What a guard asks for: all that lets its XPs into the site, and nothing that makes them large."""

import re
from collections.abc import Mapping
from typing import Any

from ...experiment.resources import SlurmConfig, megabytes, memory_text, with_options

TIME_MIN = 15
MEMORY_MB = 4096

_OF_THE_SITE = "partition account qos reservation constraint exclude nodelist comment setup python"
_OF_A_PARTITION = ("constraint", "nodelist", "prefer")
"""These pick among the nodes of the XPs' partition, and may fit none of another."""
_SIZE = re.compile(
    r"gres.*|gpu.*|tres-.*|mem(-per-.*)?|cpus-per-.*|mincpus|ntasks.*|nodes|nodefile|exclusive"
    r"|(sockets|cores)-per-.*|extra-node-info|(core|thread)-spec|segment|tmp|licenses|bbf?"
)
_OF_THE_XPS_ALONE = re.compile(r"time(-min)?|deadline|dependency|hold|reboot|job-name|mail-type")


def guard_config(of_xps: SlurmConfig, setting: Mapping[str, Any]) -> SlurmConfig:
    """`setting` is the user's word on guards. It beats what comes from the XPs."""
    stated = {*setting, *with_options(SlurmConfig(), setting).sbatch}
    if "partition" in stated:
        stated.update(_OF_A_PARTITION)
    named = {name: getattr(of_xps, name) for name in _OF_THE_SITE.split()}
    options = {name: value for name, value in named.items() if _is_passed_on(name, value, stated)}
    raw = {key: value for key, value in of_xps.sbatch.items() if _is_passed_on(key, value, stated)}
    if not (of_xps.time or "time" in stated):
        raw["time-min"] = 1  # Or it would wait for ever in a partition with a lower limit.
    options["sbatch"] = raw
    options["time"] = min(of_xps.time or TIME_MIN, TIME_MIN)
    # Some sites insist on a figure for memory, and others give a job without one the whole node's.
    if amount := of_xps.mem or of_xps.mem_per_gpu:
        options["mem"] = memory_text(min(megabytes(amount), MEMORY_MB))
    elif of_xps.mem_per_cpu:
        options["mem_per_cpu"] = of_xps.mem_per_cpu
    return with_options(SlurmConfig(**options), setting)


def is_size_variable(name: str) -> bool:
    """Whether it is an SBATCH_* variable that would make a guard as large as its XPs."""
    option = name.removeprefix("SBATCH_").lower().replace("_", "-")
    return name.startswith("SBATCH_") and bool(_SIZE.fullmatch(option))


def _is_passed_on(option: str, value: object, stated: set[str]) -> bool:
    if option in stated:
        return False
    if value is None or value is False:  # It removes an option that the site refuses.
        return True
    if option == "nodelist":  # Slurm would give the guard every node of a list.
        return not re.search(r"[,\[]", ",".join(value) if isinstance(value, list) else str(value))
    return not (_SIZE.fullmatch(option) or _OF_THE_XPS_ALONE.fullmatch(option))
