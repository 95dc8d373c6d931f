"""Sorting a plan's launches into arrays, and refusing what would fail. It writes nothing."""

from typing import NamedTuple

from ..backends.base import Backend
from ..experiment.resources import SlurmConfig, fingerprint
from ..explore.declaration import Declaration
from ..store.records import Batch
from .bundle import CodeBundle, bundle_like, bundle_of_program
from .plan import Launch, Plan
from .workspace import Workspace


class Group(NamedTuple):
    """XPs with the same code and resources. They share an array, as far as one holds them."""

    bundle: CodeBundle
    backend: Backend
    slurm: SlurmConfig
    launches: list[Launch]


class Prepared(NamedTuple):
    groups: list[Group]
    notes: list[str]
    scripts: list[str]


def prepare(workspace: Workspace, plan: Plan) -> Prepared:
    bundles: dict[int, CodeBundle] = {}
    groups: dict[tuple[int, str, int], Group] = {}
    notes, scripts, slurm, asked = list(plan.notes), [], None, ""
    for launch in plan.launch:
        if id(origin := launch.origin) not in bundles:
            bundles[id(origin)] = _bundle(workspace, origin, notes)
        if launch.slurm is not slurm:
            slurm, asked = launch.slurm, fingerprint(launch.slurm)
        if (key := (id(origin), asked, launch.array)) not in groups:
            bundle = bundles[id(origin)]
            groups[key] = Group(bundle, workspace.backends[bundle.template.backend], slurm, [])
        groups[key].launches.append(launch)
    for bundle, backend, slurm, launches in groups.values():
        xps = [launch.command for launch in launches[: most_xps(backend, slurm)]]
        more_notes, script = backend.preview(bundle.manifest(xps, slurm), slurm)
        notes += more_notes
        scripts += [script] if script else []
    return Prepared(list(groups.values()), list(dict.fromkeys(notes)), scripts)


def most_xps(backend: Backend, slurm: SlurmConfig) -> int:
    """How many fit one batch."""
    return backend.max_batch_size() * (slurm.per_job or slurm.parallel or 1)


def _bundle(workspace: Workspace, origin: Declaration | Batch, notes: list[str]) -> CodeBundle:
    if isinstance(origin, Batch):
        return bundle_like(workspace, origin)
    bundle = bundle_of_program(workspace, origin.program)
    bundle.template.backend = workspace.chosen_backend().name
    bundle.template.grid, bundle.template.sweep_files = origin.grid or "xp", origin.sweep_files
    if bundle.lacks_its_snapshot and origin.program.function.__module__ != "__main__":
        notes.append("Outside git there is no snapshot: edits reach jobs until they start.")
    return bundle
