"""Step 1: run the explorer. It changes nothing."""

import functools
import graphlib
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

from ...errors import UsageError
from ...experiment.inputs import is_exploring
from ...experiment.resources import SlurmConfig, options_of
from ...explore.declaration import Declaration
from ...explore.explorer import as_explorer
from ...explore.launcher import Launcher
from ...explore.undecided import NotYetKnown
from ...mains.program import Program
from ...metrics.trackers import refuse_secrets
from ...ranking.objective import objectives_in
from ...settings import Settings
from ...store.searches import Proposals
from ..races.entrants import refuse_deadlock
from .best import rank
from .search import Searcher

NOT_REPEATABLE = (
    "The explorer runs again as results come in, and it declares other XPs each time. Seed its "
    "random numbers inside it, as in `rng = random.Random(0)`, and keep the time out of parameters."
)


def declare(
    program: Program,
    explorer: Callable[[Launcher], object],
    grid: str | None,
    resources: SlurmConfig | Mapping[str, Any] | None,
    settings: Settings,
    unfinished: Collection[str] = (),
    sigs: Mapping[str, str] = {},
    proposals: Proposals | None = None,
) -> Declaration:
    """`resources` are the caller's. The explorer may override them.

    No `best` is chosen among the `unfinished` XPs. `sigs` overrules the store, by digest.
    With `proposals`, searches declare those, and propose nothing.
    """
    refuse_secrets(settings.trackers)
    asked = options_of(resources) if isinstance(resources, SlurmConfig) else resources or {}
    store, base = program.store(settings), program.resources(settings, asked)

    def explored(unfinished: Collection[str], log: Proposals | None) -> Declaration:
        answers = functools.partial(rank, unfinished), Searcher(unfinished, log)
        own = Declaration(program, as_explorer(explorer), settings, store, grid, *answers, asked)
        own.used_sigs |= sigs
        own.objectives += objectives_in(own.explorer.get_directions())
        try:
            with own.exploring:
                own.exploring.callback(is_exploring.reset, is_exploring.set(True))
                own.explorer(Launcher(own, base))
        except NotYetKnown as stop:
            (read,) = stop.args
            name = "(the rest of the explorer)"
            own.outlook.add_row(read.main_name, name, read.why, read.is_blocked)
        return own

    declaration = explored(unfinished, proposals)
    awaited = {s for own in declaration.outlook.choices if not own.is_made for s in own.candidates}
    if awaited or declaration.outlook.searches:
        again = explored(awaited.union(unfinished), declaration.proposals or proposals)
        if again.xps.keys() != declaration.xps.keys():
            raise UsageError(NOT_REPEATABLE)
    _add_named_needs(declaration)
    for race in declaration.races:
        refuse_deadlock(declaration, race)  # It also finds a wrong `over`, before any change.
    _refuse_circles(declaration)
    _refuse_printed_xps(declaration)
    for option, value in asked.items():
        if any(
            getattr(d.resources, option) != getattr(base, option) for d in declaration.xps.values()
        ):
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


def _refuse_printed_xps(declaration: Declaration) -> None:
    for own in declaration.xps.values() if declaration.used_sigs else ():
        if found := re.search(r"XP\([0-9a-f]{8}.*\)/.*", "\n".join(own.xp.argv)):
            raise UsageError(f'{found[0]} is no path. Write xp / "file", not f"{{xp}}/file".')


def _add_named_needs(declaration: Declaration) -> None:
    """An XP that has another's signature, as in `continue_from=xp.sig`, must wait for it."""
    xps = declaration.xps
    digests = {sig: digest for digest, sig in declaration.used_sigs.items() if digest in xps}
    if not digests:
        return
    for digest, declared in xps.items():
        for sig in re.findall("[0-9a-f]{8,}", " ".join(declared.xp.argv)):
            is_anothers = digests.get(sig, digest) != digest
            if is_anothers and sig not in declared.needs:
                declared.needs = [*declared.needs, sig]
