"""Sorting a plan's launches into arrays, and refusing what would fail. It writes nothing."""

from collections.abc import Sequence
from typing import NamedTuple

from ...backends.base import Backend
from ...errors import UsageError
from ...experiment.resources import SlurmConfig, fingerprint, is_packed, options_of, with_options
from ...explore.declaration import Declaration
from ...explore.shipping import packed
from ...mains.program import Program
from ...status.workspace import Workspace
from ...store.batches import Batch
from ..plan.changes import Launch, Plan
from ..request import LAUNCHES, NO_GRID, Action
from .bundle import CodeBundle, batch_like, bundle_in, bundle_like, bundle_of_program

NOT_COPIED = "Outside git the code is not copied, so queued jobs run your later edits."


class Group(NamedTuple):
    """XPs with the same code and resources. They share an array, as far as one holds them."""

    bundle: CodeBundle
    backend: Backend
    resources: SlurmConfig
    launches: list[Launch]

    def manifest(self, launches: Sequence[Launch] = ()) -> Batch:
        sigs = [launch.sig for launch in launches]
        return batch_like(self.bundle.template, sigs=sigs, resources=options_of(self.resources))


class Prepared(NamedTuple):
    groups: list[Group]
    """Later passes take the code and the resources of the first, which may have no launches."""
    notes: list[str]
    scripts: list[str]
    explorer: bytes
    """If later passes may have to run it: pickled, with its main."""


def prepare(workspace: Workspace, plan: Plan) -> Prepared:
    notes: list[str] = []
    groups = _groups(workspace, plan, notes)
    scripts = []
    for group in groups:
        manifest = group.manifest(group.launches[: most_xps(group.backend, group.resources)])
        remarks, script = group.backend.preview(manifest, group.resources)
        notes += remarks
        if script:
            scripts.append(script)
    for backend in workspace.backends.values():
        backend.guard_resources(SlurmConfig())  # A wrong setting must fail before any change.
    explorer = b""
    source = plan.declaration
    if source and source.outlook.needs_explorer and plan.request.action in LAUNCHES:
        try:
            groups = groups or [_empty_group(workspace, plan, source)]
            explorer = packed(source.program.main, source.explorer, to="a job").data
        except UsageError:
            if plan.launch or not source.outlook.is_decided:
                raise
            groups = []  # A grid that is over can be looked at, whatever its code is by now.
    is_at_risk = plan.launch or plan.handover.goes_on
    if is_at_risk and any(group.bundle.runs_later_edits for group in groups):
        notes.insert(0, NOT_COPIED)
    return Prepared(groups, list(dict.fromkeys([*plan.notes, *notes])), scripts, explorer)


def most_xps(backend: Backend, resources: SlurmConfig) -> int:
    """How many fit one batch."""
    return backend.max_batch_size() * (resources.per_job or resources.parallel or 1)


def _groups(workspace: Workspace, plan: Plan, notes: list[str]) -> list[Group]:
    bundles: dict[int, CodeBundle] = {}
    groups: dict[tuple[int, str, int, bool], Group] = {}
    for launch in plan.launch:
        main = launch.like or launch.status.xp.owner
        if id(main) not in bundles:
            assert isinstance(main, Batch | Program)
            bundles[id(main)] = _bundle(workspace, plan, main)
        digest = fingerprint(launch.resources) if launch.grown else launch.asked
        key = id(main), digest, launch.array, launch.is_held
        if key not in groups:
            bundle = bundles[id(main)]
            backend = workspace.backends[bundle.template.backend]
            resources = launch.resources
            if "@command" in launch.status.xp.config:
                resources = _for_a_command(resources, backend, notes)
            groups[key] = Group(bundle, backend, resources, [])
        groups[key].launches.append(launch)
    return list(groups.values())


def _for_a_command(resources: SlurmConfig, backend: Backend, notes: list[str]) -> SlurmConfig:
    """It need not know of ranks, and then each further start would repeat its work."""
    options = resources.sbatch
    is_counted = resources.tasks_per_node or options.get("ntasks") or options.get("ntasks-per-node")
    if is_counted or resources.one_task_per_node is not None or is_packed(resources):
        return resources
    nodes = backend.node_count(resources)
    if nodes > 1:
        raise UsageError(
            f"The command would run once on each of {nodes} nodes, and gridlib cannot tell whether "
            "those work together. If it reads RANK and WORLD_SIZE, add `--slurm "
            "one_task_per_node=true` for a process on each node, or `=false` for one for each GPU. "
            "If not, ask for one node."
        )
    if (resources.gpus or 0) < 2:
        return resources
    notes.append(
        "The command starts once, with all its GPUs. For a process for each GPU, with RANK set, "
        "set one_task_per_node=False. True hides this note."
    )
    return with_options(resources, {"one_task_per_node": True})


def _empty_group(workspace: Workspace, plan: Plan, source: Declaration) -> Group:
    bundle = _bundle(workspace, plan, source.program)
    resources = source.program.resources(workspace.settings, source.asked)
    return Group(bundle, workspace.backends[bundle.template.backend], resources, [])


def _bundle(workspace: Workspace, plan: Plan, main: Program | Batch) -> CodeBundle:
    if isinstance(main, Batch):
        return bundle_like(workspace, main)
    if plan.request.action is Action.ADD:
        assert plan.handover.agenda
        return bundle_in(plan.handover.agenda.origin.launch, workspace, main)
    assert plan.declaration
    bundle = bundle_of_program(workspace, main)
    bundle.template.backend = workspace.chosen_backend().name
    bundle.template.grid = plan.grid or NO_GRID
    bundle.template.sweep_files = plan.declaration.sweep_files
    return bundle
