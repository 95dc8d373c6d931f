"""Step 1: run the explorer. It changes nothing."""

import functools
import graphlib
from collections.abc import Callable, Collection, Mapping
from typing import Any

from ..errors import UsageError
from ..experiment.resources import SlurmConfig, options_of
from ..experiment.trackers import refuse_secrets
from ..explore.declaration import Declaration
from ..explore.explorer import as_explorer
from ..explore.launcher import Launcher
from ..explore.undecided import NotYetKnown
from ..mains.program import Program
from ..settings import Settings
from .ranking import rank


def declare(
    program: Program,
    explorer: Callable[[Launcher], object],
    grid: str | None,
    slurm: SlurmConfig | Mapping[str, Any] | None,
    settings: Settings,
    unfinished: Collection[str] = (),
    sigs: Mapping[str, str] = {},
) -> Declaration:
    """`slurm` has the caller's resources. The explorer may override them.

    No `best` is chosen among the `unfinished` XPs. `sigs` overrules the store, by digest.
    """
    refuse_secrets(settings.trackers)
    asked = options_of(slurm) if isinstance(slurm, SlurmConfig) else slurm or {}
    store, base = program.store(settings), program.resources(settings, asked)
    ranker = functools.partial(rank, unfinished)
    declaration = Declaration(program, as_explorer(explorer), settings, store, grid, ranker, asked)
    declaration.used_sigs |= sigs
    try:
        with declaration.exploring:
            declaration.explorer(Launcher(declaration, base))
    except NotYetKnown as stop:
        (read,) = stop.args
        main = read.main_name
        declaration.outlook.add_row(main, "(the rest of the explorer)", read.why, read.is_blocked)
    _refuse_circles(declaration)
    for option, value in asked.items():
        if any(getattr(d.slurm, option) != getattr(base, option) for d in declaration.xps.values()):
            declaration.notes.append(f"The explorer sets {option} itself, which beats {value!r}.")
    if not (declaration.xps or declaration.outlook.rows):
        declaration.notes.append("The explorer declares no XP. To declare one, call launcher(...).")
    return declaration


def _refuse_circles(declaration: Declaration) -> None:
    staged = [declared for declared in declaration.xps.values() if declared.needs]
    try:
        graphlib.TopologicalSorter({own.xp.sig: own.needs for own in staged}).prepare()
    except graphlib.CycleError as error:
        circle = " needs ".join(reversed(error.args[1]))
        raise UsageError(
            f"XP {circle}, so none could start. launcher.after() changes no signature: to run a "
            "config after itself, give the second a parameter of its own."
        ) from None
