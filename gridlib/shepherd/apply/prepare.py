"""Sorting a plan's launches into arrays, and refusing what would fail. It writes nothing."""

from typing import NamedTuple

from ...backends.base import Backend
from ...errors import UsageError
from ...experiment.resources import SlurmConfig, fingerprint
from ...explore.declaration import Declaration
from ...explore.shipping import packed
from ...mains.program import Program
from ...status.workspace import Workspace
from ...store.batches import Batch
from ..plan.changes import Launch, Opening, Plan
from ..request import LAUNCHES, NO_GRID, Action
from .bundle import CodeBundle, bundle_in, bundle_like, bundle_of_program
from .processes import with_processes

NOT_COPIED = "Outside git the code is not copied, so queued jobs run your later edits."


class Group(NamedTuple):
    """XPs with the same code and resources. They share an array, as far as one holds them."""

    bundle: CodeBundle
    backend: Backend
    resources: SlurmConfig
    launches: list[Launch]


class Prepared(NamedTuple):
    groups: list[Group]
    notes: list[str]
    scripts: list[str]
    bundles: list[CodeBundle]
    explorer: bytes | None = None
    """If later passes may have to run it: pickled, with its main."""

    def first_manifest(self) -> Batch | None:
        """Without its XPs."""
        if not self.groups:
            return None
        return self.groups[0].bundle.manifest([], self.groups[0].resources)


def prepare(workspace: Workspace, plan: Plan) -> Prepared:
    groups, notes = _groups(workspace, plan)
    scripts = []
    for bundle, backend, resources, launches in groups:
        manifest = bundle.manifest(launches[: most_xps(backend, resources)], resources)
        remarks, script = backend.preview(manifest, resources)
        notes += remarks
        if script:
            scripts.append(script)
    for backend in workspace.backends.values():
        backend.guard_resources(SlurmConfig())  # A wrong setting must fail before any change.
    bundles = list(dict.fromkeys(group.bundle for group in groups))
    prepared = _with_explorer(workspace, plan, Prepared(groups, notes, scripts, bundles))
    is_at_risk = prepared.groups or plan.handover.opening is Opening.OPEN
    if is_at_risk and any(bundle.runs_later_edits for bundle in prepared.bundles):
        notes.insert(0, NOT_COPIED)
    return prepared._replace(notes=list(dict.fromkeys([*plan.notes, *notes])))


def most_xps(backend: Backend, resources: SlurmConfig) -> int:
    """How many fit one batch."""
    return backend.max_batch_size() * (resources.per_job or resources.parallel or 1)


def _groups(workspace: Workspace, plan: Plan) -> tuple[list[Group], list[str]]:
    """Also notes for the user."""
    bundles: dict[int, CodeBundle] = {}
    digests: dict[int, str] = {}  # Most XPs share one object, and a digest is slow.
    groups: dict[tuple[int, str, int, bool], Group] = {}
    notes: list[str] = []
    for launch in plan.launch:
        main = launch.like or launch.status.xp.owner
        if id(main) not in bundles:
            assert isinstance(main, Batch | Program)
            bundles[id(main)] = _bundle(workspace, plan, main)
        if id(launch.resources) not in digests:
            digests[id(launch.resources)] = fingerprint(launch.resources)
        key = id(main), digests[id(launch.resources)], launch.array, launch.is_held
        if key not in groups:
            bundle = bundles[id(main)]
            backend = workspace.backends[bundle.template.backend]
            resources, remarks = with_processes(launch.status.xp, launch.resources, backend)
            groups[key] = Group(bundle, backend, resources, [])
            notes += remarks
        groups[key].launches.append(launch)
    return list(groups.values()), notes


def _with_explorer(workspace: Workspace, plan: Plan, prepared: Prepared) -> Prepared:
    source = plan.source
    if not (isinstance(source, Declaration) and source.outlook.needs_explorer):
        return prepared
    if plan.request.action not in LAUNCHES:
        return prepared
    try:
        bundles = prepared.bundles or [_bundle(workspace, plan, source.program)]
        explorer = packed(source.program.main, source.explorer, to="a job").data
    except UsageError:
        if prepared.groups or not source.outlook.is_decided:
            raise
        return prepared  # A grid that is over can be looked at, whatever its code is by now.
    return prepared._replace(bundles=bundles, explorer=explorer)


def _bundle(workspace: Workspace, plan: Plan, main: Program | Batch) -> CodeBundle:
    if isinstance(main, Batch):
        return bundle_like(workspace, main)
    if plan.request.action is Action.ADD:
        assert plan.handover.agenda
        return bundle_in(plan.handover.agenda.origin.launch, workspace, main)
    assert isinstance(plan.source, Declaration)
    bundle = bundle_of_program(workspace, main)
    bundle.template.backend = workspace.chosen_backend().name
    bundle.template.grid = plan.source.grid or NO_GRID
    bundle.template.sweep_files = plan.source.sweep_files
    return bundle
