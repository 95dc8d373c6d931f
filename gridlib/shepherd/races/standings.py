"""What a launch makes of a grid's races: which halted XPs go on, and what each record says."""

import functools
import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

from ...experiment.state import HALTED, State
from ...explore.declaration import Declaration, Declared
from ...status.refresh import refresh_to_act
from ...status.status import Status, stored
from ...status.workspace import Workspace
from ...stopping.curve import Curve
from ...stopping.judging import GOES_ON, Run, Verdict, judge, team_id
from ...stopping.rule import Rule
from ...stopping.rung import Rung
from ...store.races import Entrant, Halt, RaceFolder, stored_races
from ...store.xp.record import XPRecord
from ...worker.racing.halting import halt_of
from ...worker.racing.referee import stored_curve, verdict_of_all
from ..request import Action, Request, Selection
from .entrants import declared_races, members_of
from .pausing import stored_verdict


class Standings:
    """A grid's races as they will be after the launch. Only `write` changes anything.

    A race is one whole, so its rule also changes for the XPs that the patterns leave out.
    """

    def __init__(
        self,
        workspace: Workspace,
        source: Declaration | Selection,
        request: Request,
        chosen: Sequence[Status],
        leaving: Collection[str],
        outdated: Collection[str],
    ) -> None:
        """The grid will no longer hold the XPs in `leaving`. The `outdated` run afresh."""
        self._store, self._grid = store, grid = workspace.store, str(source.grid)
        self._chosen = own = {status.xp.sig: status for status in chosen}
        self._races = old = stored_races(store, grid)
        self._declared: dict[str, Declared] = {}
        if isinstance(source, Declaration):
            held = store.grid(grid).links().difference(leaving).union(own)
            self._races = declared_races(source, old, held)
            self._declared = {declared.xp.sig: declared for declared in source.xps.values()}
        self.spared = request.spared.union(s for s, d in self._declared.items() if d.is_spared)
        rest = members_of(*self._races.values(), *old.values()).difference(own, leaving)
        observed = refresh_to_act(workspace, [stored(store, sig) for sig in rest])
        self.statuses = {status.xp.sig: status for status in observed} | own
        self._request = request
        self._afresh = {sig for sig, status in self.statuses.items() if status.state is State.NEW}
        self._afresh.update(own if request.action is Action.CLEAR else outdated)
        self._places: dict[str, list[tuple[str, list[str]]]] = defaultdict(list)
        for name, race in self._races.items():
            for team in race.teams:
                for sig in team:
                    self._places[sig].append((name, team))
        self._runs = {
            name: functools.cache(functools.partial(self._run, name)) for name in self._races
        }
        self._verdicts = functools.cache(lambda name: self._rebuilt(name)[1])

    def entrants(self, status: Status) -> list[dict[str, Any]]:
        """What its record's `races` are to be."""
        sig, before = status.xp.sig, status.facts.record.races if status.facts.record else []
        was_spared = any(own["grid"] == self._grid and own["is_spared"] for own in before)
        is_spared = sig in self.spared if sig in self._declared else was_spared
        return [own for own in before if own["grid"] != self._grid] + [
            Entrant(self._grid, name, self._races[name].rule, team, is_spared)._asdict()
            for name, team in self._places.get(sig, ())
        ]

    def verdict(self, status: Status) -> Verdict | None:
        sig, grid = status.xp.sig, self._grid

        def verdict_in(entrant: Entrant) -> Verdict | None:
            if entrant.grid == grid:
                return self._verdicts(entrant.race).get(sig)
            return stored_verdict(self._store, sig, entrant)

        entrants = [Entrant(**own) for own in self.entrants(status)]
        return verdict_of_all(self._store, sig, entrants, verdict_in, also_in=[grid])

    def pauses(self, sig: str) -> bool:
        return any(self._races[name].rule["pause"] for name, _ in self._places.get(sig, ()))

    def other_records(self) -> Iterator[tuple[Status, XPRecord]]:
        """New ones, for XPs that are not chosen."""
        for sig, status in self.statuses.items():
            record = None if sig in self._chosen else status.facts.record
            if record and (races := self.entrants(status)) != record.races:
                yield status, replace(record, races=races)

    def halts(self, launched: Collection[str]) -> Iterator[tuple[Status, Halt]]:
        """New ones, for XPs that stay halted. An unattended pass resumes those that are paused."""
        for sig, status in self.statuses.items():
            facts = status.facts
            if status.state in HALTED and facts.attempt and not (facts.is_copy or sig in launched):
                verdict = self.verdict(status) or (self.pauses(sig) and GOES_ON)
                if verdict and (halt := halt_of(verdict, facts.attempt.number)) != facts.halt:
                    yield status, halt

    def write(self) -> None:
        for name, race in self._races.items():
            (folder := RaceFolder(self._store, self._grid, name)).write(race)
            with folder.locked():  # Jobs may have added to the rungs since they were read.
                for level, rung in enumerate(self._rebuilt(name)[0]):
                    if bytes(rung) != folder.read_rung(level):
                        folder.write_rung(level, bytes(rung))
        for name in stored_races(self._store, self._grid).keys() - self._races.keys():
            RaceFolder(self._store, self._grid, name).remove()

    def _rebuilt(self, name: str) -> tuple[list[Rung], dict[str, Verdict]]:
        """Without those that have left the race, and with those that have finished outside it."""
        race, folder = self._races[name], RaceFolder(self._store, self._grid, name)
        rule = Rule(**race.rule)
        staying = {team_id(team) for team in race.teams if self._afresh.isdisjoint(team)}
        known = [Rung(folder.read_rung(level)).find(staying) for level in range(len(rule.rungs))]
        if rule.pause:  # Its outcome follows from who is in it, so it is worked out again.
            rungs = [Rung(field=size) for size in rule.fields(len(race.teams) + race.to_come)]
            known = [{k: own for k, own in old.items() if own.score < math.inf} for old in known]
        else:
            rungs = [Rung() for _ in known]
            for rung, entries in zip(rungs, known, strict=True):
                rung.extend(entries.values())
        verdicts = judge(rule, rungs, race.teams, runs := self._runs[name], known)
        if all(sig in verdicts and not runs(sig).is_complete for sig in members_of(race)):
            # Those that they lost to have left, so the rest are ranked among themselves.
            rungs = [Rung(field=rung.field) for rung in rungs]
            verdicts = judge(rule, rungs, race.teams, runs, known)
        return rungs, verdicts

    def _run(self, name: str, sig: str) -> Run:
        status, rule = self.statuses[sig], Rule(**self._races[name].rule)
        if sig in self._afresh or status.is_under_way:  # Its own supervisor will enter it.
            return Run(lambda: Curve(rule))
        has_completed = status.state is State.COMPLETED
        has_failed = status.is_done and not (has_completed or self._may_run_again(status))
        return Run(stored_curve(status.xp.files, rule), has_completed, has_failed)

    def _may_run_again(self, status: Status) -> bool:
        """If it does not after all, a pass finds that out."""
        request, record, sig = self._request, status.facts.record, status.xp.sig
        if status.state is State.BLOCKED:
            return request.rules.retry or request.action is Action.CLEAR
        is_due = request.rules.retry or sig in request.to_retry or (record and record.dropped)
        return status.state is State.STOPPED or bool(is_due and sig in self._chosen)
