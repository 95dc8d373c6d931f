"""Reading a site's limits, and what they mean for the settings."""

import contextlib
import getpass
import os
import re
from collections.abc import Iterator
from typing import Any

from ...errors import SchedulerError
from ...experiment.resources import GPU_SYNTAXES, SlurmConfig, with_options
from ...text import brief
from ..base import Finding
from . import replies
from .commands import Slurm
from .options import as_flags, partition_of, sbatch_options

_CURES = {
    "account": "Set `account` to one of yours; `sacctmgr show assoc user=$USER` lists them.",
    "partition": "Set `partition` to one of those above.",
    "qos": "Set `qos`, or unset it.",
    "wckey": 'Set sbatch = {wckey = "NAME"}.',
    "time": "Set a `time`, in minutes, that the partition allows.",
    "mem": "Set `mem_per_cpu`, or drop the option with sbatch = {mem = false}.",
    "gres|gpu": "Set `gpu_syntax`, or `gpu_type`.",
    "feature": "Check `constraint`.",
}


def examine(slurm: Slurm, config: dict[str, str], resources: SlurmConfig) -> Iterator[Finding]:
    yield Finding("Slurm", f"{config.get('SLURM_VERSION')}, cluster {config.get('ClusterName')}")
    size = replies.max_array_size(config)
    yield Finding("Arrays", f"up to {size:,} tasks; larger grids are split")
    if config.get("AccountingStorageType", "none").endswith(("none", "(null)")):
        yield Finding("Accounting", "none; a job that dies silently may show as lost")
    else:
        yield Finding("Accounting", "available")
        yield from _limits(slurm)
    wait = config.get("KillWait", "?")
    yield Finding("Preemption", f"mode {config.get('PreemptMode')}; {wait} to checkpoint")
    try:
        yield from _partitions(slurm, resources)
        yield _gpus(slurm, resources)
    except SchedulerError as error:  # As under PrivateData=nodes.
        said = brief(str(error))
        yield Finding("Nodes", f"{said}; for XPs with several GPUs, set `gpus_per_node` yourself")
    if variables := sorted(name for name in os.environ if name.startswith("SBATCH_")):
        yield Finding("Variables", f"{', '.join(variables)} fill in for options that are not set")
    refusal = _refusal(slurm, with_options(resources, {"mem": "100M"}))
    if refusal and not _refusal(slurm, with_options(resources, {"sbatch": {"mem": False}})):
        yield Finding("Memory", f"--mem is refused: {refusal}", {"sbatch": {"mem": False}})
    refusal = _refusal(slurm, resources)
    for words, cure in _CURES.items():
        if re.search(words, refusal, re.IGNORECASE):
            yield Finding("Refused", f"{brief(refusal)}. {cure}")


def _limits(slurm: Slurm) -> Iterator[Finding]:
    with contextlib.suppress(SchedulerError):
        query = ["show", "assoc", f"user={getpass.getuser()}", "format=Account,MaxSubmitJobs"]
        for line in slurm.run(["sacctmgr", "--noheader", "--parsable2", *query]).splitlines():
            account, _, most = line.partition("|")
            limit = f"{most} jobs at a time; the rest wait their turn" if most else "no job limit"
            yield Finding("Account", f"{account}: {limit}")


def _partitions(slurm: Slurm, resources: SlurmConfig) -> Iterator[Finding]:
    partitions = slurm.run(["sinfo", "-h", "-o", "%P (time limit %l)"]).splitlines()
    yield Finding("Partitions", ", ".join(dict.fromkeys(partitions)))
    is_chosen = partition_of(resources) or os.environ.get("SBATCH_PARTITION")
    if partitions and not (is_chosen or any("* " in line for line in partitions)):
        yield Finding("Partitions", "none is the default", {"partition": partitions[0].split()[0]})


def _gpus(slurm: Slurm, resources: SlurmConfig) -> Finding:
    others = sorted(name for name, count in slurm.gpus.items() if count and name != "*")
    if not others:
        return Finding("GPUs", "none on this cluster", {"gpu_syntax": "none"})
    count = slurm.node_gpus(partition_of(resources))
    if not count:
        text = f"none in this partition, but in {', '.join(others)}; XPs with `gpus` need one of "
        text += f"those, so try: gridlib doctor -p {others[0]}"
        settings: dict[str, Any] = {"gpu_syntax": "gres"} if resources.gpu_syntax == "none" else {}
        return Finding("GPUs", text, settings)
    syntaxes = [syntax for syntax in GPU_SYNTAXES if syntax != "none"]
    for syntax in sorted(syntaxes, key=lambda syntax: syntax != resources.gpu_syntax):
        if not _refusal(slurm, with_options(resources, {"gpus": 1, "gpu_syntax": syntax})):
            settings = {"gpus_per_node": count, "gpu_syntax": syntax}
            return Finding("GPUs", f"{count} a node, asked for with --{syntax}", settings)
    return Finding("GPUs", f"{count} a node, but a test request was refused in every syntax")


def _refusal(slurm: Slurm, resources: SlurmConfig) -> str:
    flags = as_flags(sbatch_options(resources, slurm.node_gpus))
    try:
        slurm.run(["sbatch", "--test-only", *flags, "--wrap=true"])
    except SchedulerError as error:
        return str(error)
    return ""
