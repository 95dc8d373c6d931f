"""Sorting a plan's launches into arrays, and refusing what would fail. It writes nothing."""

import contextlib
from typing import NamedTuple

from ...backends.base import Backend
from ...errors import UsageError
from ...experiment.resources import SlurmConfig, fingerprint
from ...explore.declaration import Declaration
from ...explore.shipping import packed
from ...mains.program import Program
from ...status.workspace import Workspace
from ...store.batches import Batch
from ..plan.plan import Launch, Plan
from ..request import LAUNCHES, NO_GRID
from .bundle import CodeBundle, bundle_in, bundle_like, bundle_of_program
from .processes import with_processes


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
    explorer: bytes | None
    """If later passes may have to run it: pickled, with its main."""


def prepare(workspace: Workspace, plan: Plan) -> Prepared:
    bundles: dict[int, CodeBundle] = {}
    groups: dict[tuple[int, str, int, bool], Group] = {}
    notes, scripts, resources, asked = list(plan.notes), [], None, ""
    for launch in plan.launch:
        origin = launch.origin if isinstance(launch.origin, Batch) else launch.status.xp.owner
        if id(origin) not in bundles:
            assert isinstance(origin, Batch | Program)
            bundles[id(origin)] = _bundle(workspace, plan, origin, notes)
        if launch.resources is not resources:
            resources, asked = launch.resources, fingerprint(launch.resources)
        if (key := (id(origin), asked, launch.array, launch.is_held)) not in groups:
            bundle = bundles[id(origin)]
            backend = workspace.backends[bundle.template.backend]
            to_submit, remarks = with_processes(launch.status.xp, resources, backend)
            groups[key] = Group(bundle, backend, to_submit, [])
            notes += remarks
        groups[key].launches.append(launch)
    for bundle, backend, resources, launches in groups.values():
        xps = [launch.command for launch in launches[: most_xps(backend, resources)]]
        more_notes, script = backend.preview(bundle.manifest(xps, resources), resources)
        notes += more_notes
        scripts += [script] if script else []
    for backend in workspace.backends.values():
        backend.guard_resources(SlurmConfig())  # A wrong setting must fail before any change.
    explorer, source, code = None, plan.source, list(bundles.values())
    is_launch = plan.request.action in LAUNCHES
    if isinstance(source, Declaration) and source.outlook.needs_explorer and is_launch:
        is_optional = not code and source.outlook.is_decided
        with contextlib.suppress(*[UsageError] * is_optional):
            code = code or [_bundle(workspace, plan, source.program, [] if is_optional else notes)]
            explorer = packed(source.program.main, source.explorer, to="a job").data
    return Prepared(list(groups.values()), list(dict.fromkeys(notes)), scripts, code, explorer)


def most_xps(backend: Backend, resources: SlurmConfig) -> int:
    """How many fit one batch."""
    return backend.max_batch_size() * (resources.per_job or resources.parallel or 1)


def _bundle(
    workspace: Workspace, plan: Plan, origin: Program | Batch, notes: list[str]
) -> CodeBundle:
    if isinstance(origin, Batch):
        return bundle_like(workspace, origin)
    if plan.request.code:
        return bundle_in(plan.request.code, workspace, origin)
    source = plan.source
    assert isinstance(source, Declaration)
    bundle = bundle_of_program(workspace, origin)
    bundle.template.backend = workspace.chosen_backend().name
    bundle.template.grid, bundle.template.sweep_files = source.grid or NO_GRID, source.sweep_files
    if bundle.lacks_its_snapshot and origin.function.__module__ != "__main__":
        notes.append("Outside git the code is not copied, so queued jobs run your later edits.")
    return bundle
