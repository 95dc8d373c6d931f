"""Answering `launcher.search`. New proposals are only noted: `apply` logs and launches them."""

from __future__ import annotations

import copy
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ...explore.declaration import Declaration, Found, Question, Search
from ...store.searches import Proposals

if TYPE_CHECKING:
    from ...search.space import Point
    from .known_trials import KnownTrial
    from .search_logs import Likeness, LogFinder


@dataclass
class Searcher:
    """It serves one run of an explorer."""

    unfinished: Collection[str]
    """The XPs that are running, or will run again."""
    replayed: Proposals | None
    """With these, searches declare their trials and end as they did there, and propose nothing."""
    _bars: Mapping[int, Likeness] = field(default_factory=dict)
    ended: list[Question] = field(default_factory=list)
    """The XPs and the objective of each search that proposes no more."""
    points: dict[str, Point] = field(default_factory=dict)
    """Those of their trials, by the signature of each one's first XP."""
    _finder: LogFinder | None = None
    _announced: dict[tuple[int, int], int] = field(default_factory=dict)
    """By log and race, how many trials an earlier call has said to be still to come."""

    def __call__(self, declaration: Declaration, search: Search) -> Found:
        # A grid without a search must not pay for these.
        from .known_trials import sigs_of
        from .next_trials import NextTrials
        from .search_logs import LogFinder

        if not (declaration.proposals and self._finder):
            declaration.proposals = copy.deepcopy(self.replayed) or _stored_proposals(declaration)
            self._finder = LogFinder(declaration.proposals, declaration.store, self._bars)
        declaration.outlook.directions[search.objective.metric] = search.objective.direction
        log, trials = self._finder.find(search)
        trials = trials[: search.most_trials]
        next_trials = NextTrials(declaration, search, declaration.proposals, log, trials)
        found = next_trials.extend(self.unfinished, may_propose=not self.replayed)
        declaration.searches.append((sigs_of(trials), search.parallel * len(search.seeds)))
        announced = self._announced.get((id(log), id(search.race)), 0)
        self._announced[id(log), id(search.race)] = max(announced, found.to_come)
        if trials and not found.to_come:
            self._note_its_end(search, trials)
        points = [trial.point.values for trial in trials]
        return found._replace(points=points, announced=announced)

    def _note_its_end(self, search: Search, trials: Sequence[KnownTrial]) -> None:
        from ...search.given import given_values

        self.ended.append(Question([xp for trial in trials for xp in trial.xps], search.objective))
        given = given_values(search.sampler)  # Only those were on offer, whatever the space has.
        for point, xps, *_ in trials:
            axes = {name: list(given[name]) for name in point.axes if name in given}
            self.points[xps[0].sig] = point._replace(axes=point.axes | axes)

    def afresh(self) -> Searcher:
        return Searcher(self.unfinished, self.replayed, self._bars)

    def wiser(self) -> Searcher | None:
        """One for another run of the explorer, if a search has copied the log of a later one."""
        if not (self._finder and self._finder.is_contested):
            return None
        return Searcher(self.unfinished, self.replayed, {**self._bars, **self._finder.claims})


def _stored_proposals(declaration: Declaration) -> Proposals:
    if declaration.grid is None:
        return Proposals()
    return declaration.store.read_proposals(declaration.grid)
