"""How many times a plain command is started.

It need not know of ranks, and then each further start would repeat its work in the same folder.
"""

from collections.abc import Sequence

from ...backends.base import Backend
from ...errors import UsageError
from ...experiment.core import Experiment
from ...experiment.resources import SlurmConfig, is_packed, with_options


def with_processes(
    xp: Experiment, resources: SlurmConfig, backend: Backend
) -> tuple[SlurmConfig, Sequence[str]]:
    """The resources to submit, and notes for the user."""
    if "@command" not in xp.config or _states_processes(resources):
        return resources, []
    nodes = backend.node_count(resources)
    if nodes > 1:
        raise UsageError(
            f"The command would run once on each of {nodes} nodes, and gridlib cannot tell whether "
            "those work together. If it reads RANK and WORLD_SIZE, add `--slurm "
            "one_task_per_node=true` for a process on each node, or `=false` for one for each GPU. "
            "If not, ask for one node."
        )
    if (resources.gpus or 0) < 2:
        return resources, []
    note = (
        "The command starts once, with all its GPUs. For a process for each GPU, with RANK set, "
        "set one_task_per_node=False. True hides this note."
    )
    return with_options(resources, {"one_task_per_node": True}), [note]


def _states_processes(resources: SlurmConfig) -> bool:
    counts = (
        resources.tasks_per_node,
        resources.sbatch.get("ntasks"),
        resources.sbatch.get("ntasks-per-node"),
    )
    return resources.one_task_per_node is not None or any(counts) or is_packed(resources)
