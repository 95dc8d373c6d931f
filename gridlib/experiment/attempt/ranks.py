"""This process's place among those that run one XP."""

import os
import sys
from typing import NamedTuple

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
    if size := int(env.get("WORLD_SIZE") or 0):
        rank = int(env.get("RANK") or env.get("LOCAL_RANK") or 0)
        local_size = int(env.get("LOCAL_WORLD_SIZE") or size)
        local_rank = int(env.get("LOCAL_RANK") or rank % local_size)
        node, nodes = rank // local_size, -(-size // local_size)
        return DistribSpec(rank, size, local_rank, node, nodes, "env")
    if (size := int(env.get("SLURM_STEP_NUM_TASKS") or 0)) > 1 and XP_VARIABLE not in env:
        names = ("PROCID", "LOCALID", "NODEID", "STEP_NUM_NODES")
        rank, local_rank, node, nodes = (int(env[f"SLURM_{name}"]) for name in names)
        return DistribSpec(rank, size, local_rank, node, nodes, "srun")
    return DistribSpec(0, 1, 0, 0, 1, "empty")


def is_other_rank() -> bool:
    """Whether this is not rank 0. Ranks that a program spawns itself are known only to torch."""
    group = sys.modules.get("torch.distributed")
    is_joined = group and hasattr(group, "get_rank") and group.is_initialized()
    return bool(get_distrib_spec().rank or (group and is_joined and group.get_rank()))


def is_first_process() -> bool:
    # After a training, Lightning leaves its other ranks only the second of these marks.
    return not (get_distrib_spec().rank or os.environ.get("LOCAL_RANK", "") > "0")
