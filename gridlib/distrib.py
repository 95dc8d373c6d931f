"""Distributed training, alike under Slurm, the local queue, torchrun and `gridlib run -d`."""

import math
import os
import random

from .backends.slurm import variables
from .errors import import_extra
from .experiment.attempt.distrib_spec import DistribSpec, get_distrib_spec, process_group

__all__ = [
    "DistribSpec",
    "get_distrib_spec",
    "init",
    "is_master",
    "rank",
    "set_distrib_env",
    "world_size",
]


def init(backend: str | None = None) -> None:
    """Take this rank's GPU and join torch's process group. With one process, do nothing.

    The default backend is NCCL where there are GPUs, and gloo elsewhere.
    """
    spec = get_distrib_spec()
    if spec.world_size == 1 or process_group():
        return
    torch = import_extra("torch", None)
    set_distrib_env()
    on_gpu = torch.cuda.is_available()
    if on_gpu:
        # A site may show each task only its own GPU.
        torch.cuda.set_device(spec.local_rank % torch.cuda.device_count())
    torch.distributed.init_process_group(
        backend or ("nccl" if on_gpu else "gloo"), rank=spec.rank, world_size=spec.world_size
    )


def set_distrib_env() -> None:
    """Export torchrun's variables where they are missing, for libraries that read them."""
    spec = get_distrib_spec()
    host = "127.0.0.1"
    seed = None
    if spec.source == variables.STEP_SOURCE:
        seed = variables.step_id()  # So that all ranks choose the same port.
        if spec.num_nodes > 1 and "MASTER_ADDR" not in os.environ:
            from .backends.slurm.commands import Slurm

            host = Slurm(timeout_s=60).first_address_of_step()
    defaults = {
        "MASTER_ADDR": host,
        "MASTER_PORT": random.Random(seed).randrange(20000, 32000),
        "WORLD_SIZE": spec.world_size,
        "RANK": spec.rank,
        "LOCAL_RANK": spec.local_rank,
        "LOCAL_WORLD_SIZE": math.ceil(spec.world_size / spec.num_nodes),
    }
    for name, value in defaults.items():
        os.environ.setdefault(name, str(value))


def rank() -> int:
    """This process's number among those of its XP, from 0."""
    group = process_group()
    return int(group.get_rank()) if group else get_distrib_spec().rank


def world_size() -> int:
    """How many processes run this XP."""
    group = process_group()
    return int(group.get_world_size()) if group else get_distrib_spec().world_size


def is_master() -> bool:
    """Whether this is rank 0, the one whose metrics are kept."""
    return rank() == 0
