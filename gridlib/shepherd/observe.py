"""Step 2: read all that the plan depends on, from the store and the backends."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..experiment.identity import Registry
from ..explore.declaration import Declaration
from ..explore.patterns import select
from ..progress import tracked
from ..store.records import GridRecord
from .drift import settle_drift
from .lookup import stored
from .refresh import refresh_to_act
from .request import Action, Request, Selection
from .status import Status
from .workspace import Workspace


class Observation(NamedTuple):
    source: Declaration | Selection
    chosen: Sequence[Status]
    """The XPs that the request is about, in the order of the table."""
    undeclared: Sequence[Status] = ()
    """Those that the grid holds, and that its explorer no longer declares."""
    holders: Mapping[str, Sequence[str]] = {}
    """The other grids that hold an XP, by signature."""
    links: frozenset[str] = frozenset()
    order: GridRecord = GridRecord([])
    aliases: Mapping[str, str] = {}
    """Signatures that are new, and are not the first 8 digits of their digest."""
    outdated: frozenset[str] = frozenset()
    """The folders that ran with other defaults, and that the user has chosen to run afresh."""
    misrun: Sequence[str] = ()
    """The folders that gridlib 0.1 ran with wrong values, which were passed over."""


def observe(workspace: Workspace, source: Declaration | Selection, request: Request) -> Observation:
    store, action = workspace.store, request.action
    found = Observation(source, ())
    if source.grid is not None and (isinstance(source, Declaration) or action is Action.ARCHIVE):
        folder = store.grid(source.grid)
        found = found._replace(links=frozenset(folder.links()), order=folder.read())
    if isinstance(source, Selection):
        found = found._replace(chosen=source.statuses)
    else:
        found = _with_signatures(found, source, request)
    only_adds = action in (Action.LAUNCH, Action.TOP_UP, Action.INIT) and not found.outdated
    both = [*found.chosen, *found.undeclared]
    both = refresh_to_act(workspace, both, thorough=request.rules.retry or not only_adds)
    chosen, undeclared = both[: len(found.chosen)], both[len(found.chosen) :]
    return found._replace(
        chosen=[s for s in chosen if not request.states or s.state in request.states],
        undeclared=undeclared,
        holders=store.holders((s.xp.sig for s in (undeclared if only_adds else both)), source.grid),
    )


def settled(declaration: Declaration, registry: Registry) -> list[Status]:
    """Every declared XP, with the signature that it has in this store. None is observed yet."""
    xps = [declared.xp for declared in declaration.xps.values()]
    for xp in tracked(xps, "Planning"):
        registry.settle(xp)
    return [Status(xp, row) for row, xp in enumerate(xps)]


def _with_signatures(found: Observation, declaration: Declaration, request: Request) -> Observation:
    statuses = settled(declaration, registry := Registry(declaration.store))
    xps = [status.xp for status in statuses]
    chosen = [statuses[row] for row in select(dict(enumerate(xps)), request.patterns)]
    outdated = settle_drift(xps, {s.xp.digest for s in chosen}, found.links, registry, request)
    is_narrowed = request.patterns or request.states
    gone = () if is_narrowed else sorted(found.links.difference(xp.sig for xp in xps))
    return found._replace(
        chosen=chosen,
        undeclared=[stored(declaration.store, sig) for sig in gone],
        aliases=registry.new_aliases,
        outdated=outdated,
        misrun=sorted(registry.misrun),
    )
