"""Answering `launcher.playoff`: each round's seeds are declared once the round before has ended."""

import functools
import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

from ...errors import UsageError
from ...experiment.core import Experiment
from ...experiment.identity import drifted_values
from ...explore.declaration import Declaration, Playoff
from ...explore.seeds import seed_text
from ...ranking.objective import Objective
from ...ranking.rank import Values
from ...search.playoff import Standing, next_larger, play_off
from ...status.status import Status
from ...text import count, some
from .candidates import Candidates, Config, Winner, awaited, configs_among, measured


class Rounds:
    """It serves one run of an explorer, which goes through all the rounds that have ended."""

    def __init__(
        self, declaration: Declaration, objective: Objective, playoff: Playoff, first: Candidates
    ) -> None:
        self._declaration = declaration
        self._objective = objective
        self._playoff = playoff
        self._first = first
        self._given = configs_among(first.statuses, objective.over)
        self._configs = list(self._given)
        """With the seeds that each has had since."""
        self._all = first
        self._contenders: Sequence[int] = range(len(self._given))
        self._rounds = 0

    def play(self, unfinished: Collection[str]) -> Winner:
        """Raises UnderWay during a round."""
        values = list(map(self._first.values, self._given))
        run = functools.partial(self._run, unfinished)
        try:
            standing = play_off(values, self._playoff.runs, self._first.objective, run)
            if not standing.order:
                statuses = [s for place in self._contenders for s in self._configs[place]]
                raise self._all._replace(statuses=statuses).no_winner(self._objective.over)
            self._contenders = standing.order[:1]
        finally:
            self._declare_the_beaten()
        configs = [self._configs[place] for place in standing.order]
        xps = list(map(self._all.best_run, configs))
        seeds = {xp.sig: [s.xp for s in config] for xp, config in zip(xps, configs, strict=True)}
        field = f"of {count(len(self._given), 'config')}{self._size(standing)}"
        remarks = list(self._all.remarks(self._configs))
        if not standing.has_noise:
            (over,) = self._objective.over
            remarks.append(f"is the same for every {over}, so the playoff stopped after one round")
        winner = Winner(self._objective, self._first, xps, configs[0], standing.ties)
        return winner._replace(field=field, remarks=remarks, seeds=seeds)

    def _run(self, unfinished: Collection[str], places: Sequence[int], seeds: int) -> list[Values]:
        self._contenders = places
        further = list(itertools.islice(self._further_seeds(), seeds))
        added = {place: self._declared(self._given[place], further) for place in places}
        known = {status.xp.sig: status for status in self._all.statuses}
        new = [xp for xps in added.values() for xp in xps if xp.sig not in known]
        if new:
            known |= self._ended(new, unfinished)
        values = []
        for place, xps in added.items():
            config = [*self._given[place], *(known[xp.sig] for xp in xps)]
            self._configs[place] = max(self._configs[place], config, key=len)
            values.append(self._all.values(config))
        return values

    def _further_seeds(self) -> Iterator[int]:
        """The same for every config, so that luck which comes with a seed is shared."""
        had_by_all = set.intersection(*map(self._seeds_of, self._given))
        return (seed for seed in itertools.count() if str(seed) not in had_by_all)

    def _seeds_of(self, config: Config) -> set[str]:
        return {seed_text(status.xp.config.get(self._playoff.key, 0)) for status in config}

    def _declared(self, config: Config, seeds: Sequence[int]) -> list[Experiment]:
        first = config[0].xp
        had = self._seeds_of(config)
        missing = [seed for seed in seeds if str(seed) not in had]
        old = _old_values(first)
        if old and any(_old_values(self._playoff.build(first, seed)) != old for seed in missing):
            raise UsageError(
                f"XP {first.sig} ran with an earlier {some([*old], 3, ', ')}, so further seeds "
                "would be of another config. Put that back, or launch with --clear."
            )
        return [self._playoff.declare(first, seed) for seed in missing]

    def _ended(self, xps: Sequence[Experiment], unfinished: Collection[str]) -> dict[str, Status]:
        """Waits for a round, and adds its results."""
        self._rounds += 1
        note = f"waits for round {self._rounds} of the playoff on {self._objective.metric}"
        ended = awaited(self._declaration, xps, unfinished, note)
        statuses = [s._replace(row=row) for row, s in enumerate([*self._all.statuses, *ended])]
        explorer = self._declaration.explorer
        self._all = measured(self._declaration, statuses, self._objective, explorer)
        return {status.xp.sig: status for status in ended}

    def _declare_the_beaten(self) -> None:
        """So that a table, which has no explorer, marks the winner and no other."""
        out = set(range(len(self._configs))).difference(self._contenders)
        sigs = tuple(self._configs[place][0].xp.sig for place in sorted(out))
        ours = {status.xp.sig for config in self._configs for status in config}
        declared = self._declaration.objectives
        for place, earlier in enumerate(declared):  # This one has the last word on its configs.
            if earlier.metric == self._objective.metric and not ours.isdisjoint(earlier.beaten):
                others = tuple(sig for sig in earlier.beaten if sig not in ours)
                declared[place] = replace(earlier, beaten=others)
        self._declaration.add_objective(replace(self._objective, beaten=sigs))

    def _size(self, standing: Standing) -> str:
        ranked = len(self._first.ranking(self._given).order)
        if ranked < 2:
            return ", with no rival for a playoff"
        spent = len(self._all.statuses) - len(self._first.statuses)
        text = f", after a playoff of {count(spent, 'run')}"
        if standing.has_noise and spent < self._playoff.runs:
            text += f" (the next size is {next_larger(ranked, self._playoff.runs):,})"
        return text


def _old_values(xp: Experiment) -> dict[str, Any]:
    """Those that it ran with, where a default or a config file has changed since."""
    record = xp.files.record_if_readable()
    if not record:
        return {}
    return {key: old for key, (old, _) in drifted_values(xp, record).items()} | record.kept
