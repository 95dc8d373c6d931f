"""What a process learns of Slurm from its environment.

A program that the user starts with srun needs this too, below any backend. So this module imports
nothing of gridlib's, and every package may import it.
"""

import os

PREFIX = "SLURM_"
ARRAY_ID = "SLURM_ARRAY_JOB_ID"
TASK_ID = "SLURM_ARRAY_TASK_ID"
STEP_SOURCE = "srun"
"""The `source` of a DistribSpec that comes from a job step."""


def place_in_step() -> tuple[int, int, int, int, int] | None:
    """The numbers of a DistribSpec, if srun has started this process as one of several."""
    if int(os.environ.get("SLURM_STEP_NUM_TASKS") or 0) < 2:
        return None
    names = ("PROCID", "STEP_NUM_TASKS", "LOCALID", "NODEID", "STEP_NUM_NODES")
    rank, size, local_rank, node, nodes = (int(os.environ[PREFIX + name]) for name in names)
    return rank, size, local_rank, node, nodes


def step_id() -> str:
    return f"{os.environ['SLURM_JOB_ID']}.{os.environ['SLURM_STEP_ID']}"


def job_id() -> str:
    """Of the array's task that this process is part of."""
    return f"{os.environ[ARRAY_ID]}_{os.environ[TASK_ID]}"


def restarts() -> int:
    return int(os.environ.get("SLURM_RESTART_COUNT", "0"))


def gpus() -> int:
    """A job may have them through a raw sbatch option, or with its whole node."""
    on_each_node = int(os.environ.get("SLURM_GPUS_ON_NODE", "0"))
    return on_each_node * int(os.environ.get("SLURM_NNODES", "0"))


def has_several_tasks() -> bool:
    return os.environ.get("SLURM_NTASKS", "1") != "1"


def is_installed() -> bool:
    import shutil  # Slow to import, and a job's start needs none.

    return bool(shutil.which("sbatch"))
