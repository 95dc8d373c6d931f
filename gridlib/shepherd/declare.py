"""Step 1: run the explorer. It changes nothing."""

from collections.abc import Callable, Mapping
from typing import Any

from ..experiment.resources import SlurmConfig, options_of
from ..experiment.trackers import refuse_secrets
from ..explore.declaration import Declaration
from ..explore.explorer import as_explorer
from ..explore.launcher import Launcher
from ..mains.program import Program
from ..settings import Settings


def declare(
    program: Program,
    explorer: Callable[[Launcher], object],
    grid: str | None,
    slurm: SlurmConfig | Mapping[str, Any] | None,
    settings: Settings,
) -> Declaration:
    """`slurm` has the caller's resources. The explorer may override them."""
    refuse_secrets(settings.trackers)
    asked = options_of(slurm) if isinstance(slurm, SlurmConfig) else slurm or {}
    store, base = program.store(settings), program.resources(settings, asked)
    declaration = Declaration(program, as_explorer(explorer), settings, store, grid, asked)
    with program.exploring(None if grid is None else store.grid(grid).path):
        declaration.explorer(Launcher(declaration, base))
    for option, value in asked.items():
        if any(getattr(d.slurm, option) != getattr(base, option) for d in declaration.xps.values()):
            declaration.notes.append(f"The explorer sets {option} itself, which beats {value!r}.")
    if not declaration.xps:
        declaration.notes.append("The explorer declares no XP. To declare one, call launcher(...).")
    return declaration
