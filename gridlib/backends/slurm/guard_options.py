"""The resources of a grid's guard, from those of its XPs."""

import re
from collections.abc import Mapping
from typing import Any

from ...experiment.resources import SlurmConfig, megabytes, memory_text, with_options
from .options import OF_THE_SITE, SIZE, with_commas

GUARD_TIME_MIN = 15
GUARD_MEMORY_MB = 4096
_OF_A_PARTITION = ("constraint", "nodelist", "prefer")
"""These pick among the nodes of the XPs' partition, and may fit none of another."""
_OF_THE_XPS_ALONE = re.compile(r"time(-min)?|deadline|dependency|hold|reboot|job-name|mail-type")


def guard_config(of_xps: SlurmConfig, setting: Mapping[str, Any]) -> SlurmConfig:
    """All that lets the XPs into the site, and nothing that makes them large. `setting` wins."""
    stated = {*setting, *with_options(SlurmConfig(), setting).sbatch}
    if "partition" in stated:
        stated.update(_OF_A_PARTITION)
    named = {name: getattr(of_xps, name) for name in (*OF_THE_SITE.split(), "setup", "python")}
    options = {name: value for name, value in named.items() if _is_passed_on(name, value, stated)}
    raw = {key: value for key, value in of_xps.sbatch.items() if _is_passed_on(key, value, stated)}
    if not (of_xps.time or "time" in stated):
        raw["time-min"] = 1  # Or it would wait for ever in a partition with a lower limit.
    options["sbatch"] = raw
    options["time"] = min(of_xps.time or GUARD_TIME_MIN, GUARD_TIME_MIN)
    # Some sites insist on a figure for memory, and others give a job without one the whole node's.
    if amount := of_xps.mem or of_xps.mem_per_gpu:
        options["mem"] = _capped(amount)
    elif of_xps.mem_per_cpu:
        options["mem_per_cpu"] = _capped(of_xps.mem_per_cpu)
    return with_options(SlurmConfig(**options), setting)


def _capped(memory: float | str) -> str:
    return memory_text(min(megabytes(memory), GUARD_MEMORY_MB))


def _is_passed_on(option: str, value: Any, stated: set[str]) -> bool:
    if option in stated:
        return False
    if value is None or value is False:  # It removes an option that the site refuses.
        return True
    if option == "nodelist":  # Slurm would give the guard every node of a list.
        return not re.search(r"[,\[]", str(with_commas(value)))
    return not (SIZE.fullmatch(option) or _OF_THE_XPS_ALONE.fullmatch(option))
