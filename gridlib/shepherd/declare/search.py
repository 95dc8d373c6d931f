"""Answering `launcher.search`. New proposals are only noted: `apply` logs and launches them."""

import copy
from collections.abc import Collection
from dataclasses import dataclass, field

from ...explore.declaration import Declaration, Found, Search
from ...store.searches import Proposals


@dataclass
class Searcher:
    """It serves one run of an explorer."""

    unfinished: Collection[str]
    """The XPs that are running, or will run again."""
    replayed: Proposals | None
    """With these, searches declare their trials and end as they did there, and propose nothing."""
    taken: set[int] = field(default_factory=set)
    """The places of the logs that the explorer's earlier searches have."""

    def __call__(self, declaration: Declaration, search: Search) -> Found:
        from .known_trials import KnownTrials  # A grid without a search must not pay for it.

        if not declaration.proposals:
            declaration.proposals = copy.deepcopy(self.replayed) or _stored_proposals(declaration)
        declaration.outlook.directions[search.objective.metric] = search.objective.direction
        known = KnownTrials(declaration, search, declaration.proposals.searches, self.taken)
        found = Found([])
        if len(known.trials) < search.trials:
            found = known.extend(self.unfinished, may_propose=not self.replayed)
        declaration.searches.append(([trial.xp.sig for trial in known.trials], search.parallel))
        return found._replace(points=[trial.point.values for trial in known.trials])


def _stored_proposals(declaration: Declaration) -> Proposals:
    if declaration.grid is None:
        return Proposals()
    return declaration.store.read_proposals(declaration.grid)
