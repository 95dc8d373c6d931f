"""This process's place among those that run one XP."""

import math
import os
import sys
from typing import Any, NamedTuple

from ...backends.slurm import variables

XP_VARIABLE = "GRIDLIB_XP_FOLDER"
"""Set for the processes of an attempt, whose supervisor has the claim for them all."""


class DistribSpec(NamedTuple):
    """A process's place among those that run one XP.

    Attributes:
        rank, world_size: Its number from 0, and how many processes there are.
        local_rank: Its number on its own node, which is also that of its GPU.
        node_rank, num_nodes: Its node's number from 0, and how many nodes there are.
        source: `env` for torchrun's variables, which gridlib sets too; `srun`; or `empty`.
    """

    rank: int
    world_size: int
    local_rank: int
    node_rank: int
    num_nodes: int
    source: str


def get_distrib_spec() -> DistribSpec:
    """Where this process stands. It needs no torch, and works before `init()`."""
    env = os.environ
    size = int(env.get("WORLD_SIZE") or 0)
    if size:
        rank = int(env.get("RANK") or env.get("LOCAL_RANK") or 0)
        local_size = int(env.get("LOCAL_WORLD_SIZE") or size)
        local_rank = int(env.get("LOCAL_RANK") or rank % local_size)
        nodes = math.ceil(size / local_size)
        return DistribSpec(rank, size, local_rank, rank // local_size, nodes, "env")
    if XP_VARIABLE not in env and (place := variables.place_in_step()):
        return DistribSpec(*place, variables.STEP_SOURCE)
    return DistribSpec(0, 1, 0, 0, 1, "empty")


def is_other_rank() -> bool:
    """Whether this is not rank 0. Ranks that a program spawns itself are known only to torch."""
    # After a training, only LOCAL_RANK still tells Lightning's other ranks from its first.
    if get_distrib_spec().rank or os.environ.get("LOCAL_RANK", "") > "0":
        return True
    group = process_group()
    return bool(group and group.get_rank())


def process_group() -> Any:
    """`torch.distributed`, once this process has joined its group. It never imports torch."""
    module = sys.modules.get("torch.distributed")
    return module if module and hasattr(module, "get_rank") and module.is_initialized() else None
