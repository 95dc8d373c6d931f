"""What a launch makes of a grid's races: which halted XPs go on, and what each record says."""

import functools
import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...experiment.state import HALTED, State
from ...explore.declaration import Declaration
from ...status.refresh import refresh_to_act
from ...status.status import Status, stored
from ...status.workspace import Workspace
from ...stopping.curve import Curve
from ...stopping.judging import GOES_ON, Run, Verdict, judge, team_id
from ...stopping.rule import Rule
from ...stopping.rung import Rung
from ...store.layout import Store
from ...store.races import Entrant, Halt, RaceFolder, RaceRecord, stored_races
from ...store.xp.record import XPRecord
from ...worker.racing.halting import halt_of
from ...worker.racing.referee import stored_curve, verdict_of_all
from ..request import Action, Request, Selection
from .entrants import declared_races, members_of
from .review import stored_verdict


@dataclass(frozen=True)
class Standings:
    """A grid's races as they will be after the launch. Its methods touch no file.

    A race is one whole, so its rule also changes for the XPs that the patterns leave out.
    """

    grid: str
    races: Mapping[str, RaceRecord]
    statuses: Mapping[str, Status]
    """Of the chosen XPs, and of the races' other members."""
    chosen: frozenset[str]
    entrants: Mapping[str, list[dict[str, Any]]]
    """What the `races` of each one's record are to be."""
    verdicts: Mapping[str, Verdict]
    """On the halted XPs that may not go on."""
    may_pause: frozenset[str]
    spared: frozenset[str]
    afresh: frozenset[str]
    runs: Mapping[str, Mapping[str, Run]]

    def other_records(self) -> Iterator[tuple[Status, XPRecord]]:
        """New ones, for XPs that are not chosen."""
        for sig, status in self.statuses.items():
            record = status.facts.record
            if record and sig not in self.chosen and self.entrants[sig] != record.races:
                yield status, replace(record, races=self.entrants[sig])

    def halts(self, launched: Collection[str]) -> Iterator[tuple[Status, Halt]]:
        """New ones, for XPs that stay halted. An unattended pass resumes those that are paused."""
        for sig, status in self.statuses.items():
            facts = status.facts
            if status.state in HALTED and facts.attempt and not (facts.is_copy or sig in launched):
                verdict = self.verdicts.get(sig) or (sig in self.may_pause and GOES_ON)
                if verdict and (halt := halt_of(verdict, facts.attempt.number)) != facts.halt:
                    yield status, halt

    def needs_passes(self, launched: Collection[str]) -> bool:
        """Whether an unattended pass may have to let a halted XP go on."""
        statuses = self.statuses
        unfinished = {sig for sig, status in statuses.items() if not status.is_done}.union(launched)
        states = {sig: status.state.value for sig, status in statuses.items()}
        states |= {status.xp.sig: halt.state for status, halt in self.halts(launched)}
        # This launch may have lifted a verdict that the program is already obeying.
        is_stopping = any(status.alive and status.facts.halt for status in statuses.values())
        return is_stopping or State.PAUSED in states.values() or bool(self.may_pause & unfinished)


def read_standings(
    workspace: Workspace,
    source: Declaration | Selection,
    request: Request,
    chosen: Sequence[Status],
    leaving: Collection[str],
    outdated: Collection[str],
) -> Standings | None:
    """None if no race is involved.

    The grid will no longer hold the XPs in `leaving`. The `outdated` run afresh.
    """
    store, grid = workspace.store, source.grid
    is_declared = isinstance(source, Declaration) and source.races
    has_halts = any(status.state in HALTED or status.facts.halt for status in chosen)
    if grid is None or not (is_declared or has_halts or store.races(grid).exists()):
        return None
    picked = {status.xp.sig: status for status in chosen}
    races = old = stored_races(store, grid)
    declared = {}
    if isinstance(source, Declaration):
        held = store.grid(grid).links().difference(leaving).union(picked)
        races = declared_races(source, old, held)
        declared = {item.xp.sig: item for item in source.xps.values()}
    spared = request.spared.union(sig for sig, item in declared.items() if item.is_spared)
    rest = members_of(*races.values(), *old.values()).difference(picked, leaving)
    observed = refresh_to_act(workspace, [stored(store, sig) for sig in rest])
    statuses = {status.xp.sig: status for status in observed} | picked
    afresh = {sig for sig, status in statuses.items() if status.state is State.NEW}
    afresh.update(picked if request.action is Action.CLEAR else outdated)
    places = defaultdict(list)
    for name, race in races.items():
        for team in race.teams:
            for sig in team:
                places[sig].append((name, team))
    entrants = {}
    for sig, status in statuses.items():
        before = status.facts.record.races if status.facts.record else []
        was_spared = any(race["grid"] == grid and race["is_spared"] for race in before)
        is_spared = sig in spared if sig in declared else was_spared
        entrants[sig] = [race for race in before if race["grid"] != grid] + [
            Entrant(grid, name, races[name].rule, team, is_spared)._asdict()
            for name, team in places.get(sig, ())
        ]

    def run_of(rule: Rule, sig: str) -> Run:
        status = statuses[sig]
        if sig in afresh or status.is_under_way:  # Its own supervisor will enter it.
            return Run(lambda: Curve(rule))
        has_completed = status.state is State.COMPLETED
        runs_again = has_completed or _may_run_again(status, request, sig in picked)
        curve = stored_curve(status.xp.files, rule)()
        return Run(lambda: curve, has_completed, status.is_done and not runs_again)

    runs = {
        name: {sig: run_of(Rule(**race.rule), sig) for sig in members_of(race)}
        for name, race in races.items()
    }
    in_race = {
        name: _rebuilt(RaceFolder(store, grid, name), race, afresh, runs[name])[1]
        for name, race in races.items()
    }

    def verdict_in(sig: str, entrant: Entrant) -> Verdict | None:
        if entrant.grid == grid:
            return in_race[entrant.race].get(sig)
        return stored_verdict(store, sig, entrant)

    verdicts = {}
    for sig, status in statuses.items():
        if status.state in HALTED:
            entered = [Entrant(**race) for race in entrants[sig]]
            verdict = verdict_of_all(
                store, sig, entered, functools.partial(verdict_in, sig), [grid]
            )
            if verdict:
                verdicts[sig] = verdict
    may_pause = members_of(*(race for race in races.values() if race.rule["pause"]))
    return Standings(
        grid,
        races,
        statuses,
        frozenset(picked),
        entrants,
        verdicts,
        frozenset(may_pause),
        spared,
        frozenset(afresh),
        runs,
    )


def write_standings(store: Store, standings: Standings) -> None:
    """The races and their rungs. The XPs' records and halts are the Plan's."""
    for name, race in standings.races.items():
        folder = RaceFolder(store, standings.grid, name)
        folder.write(race)
        with folder.locked():  # Jobs may have added to the rungs since they were read.
            rungs, _ = _rebuilt(folder, race, standings.afresh, standings.runs[name])
            for level, rung in enumerate(rungs):
                if bytes(rung) != folder.read_rung(level):
                    folder.write_rung(level, bytes(rung))
    for name in stored_races(store, standings.grid).keys() - standings.races.keys():
        RaceFolder(store, standings.grid, name).remove()


def _rebuilt(
    folder: RaceFolder, race: RaceRecord, afresh: Collection[str], runs: Mapping[str, Run]
) -> tuple[list[Rung], dict[str, Verdict]]:
    """Without those that have left the race, and with those that have finished outside it."""
    rule = Rule(**race.rule)
    staying = {team_id(team) for team in race.teams if not any(sig in afresh for sig in team)}
    known = [Rung(folder.read_rung(level)).find(staying) for level in range(len(rule.rungs))]
    if rule.pause:  # Its outcome follows from who is in it, so it is worked out again.
        rungs = [Rung(field=size) for size in rule.fields(len(race.teams) + race.to_come)]
        known = [{k: entry for k, entry in old.items() if entry.score < math.inf} for old in known]
    else:
        rungs = [Rung() for _ in known]
        for rung, entries in zip(rungs, known, strict=True):
            rung.extend(entries.values())
    verdicts = judge(rule, rungs, race.teams, runs.__getitem__, known)
    if all(sig in verdicts and not runs[sig].is_complete for sig in members_of(race)):
        # Those that they lost to have left, so the rest are ranked among themselves.
        rungs = [Rung(field=rung.field) for rung in rungs]
        verdicts = judge(rule, rungs, race.teams, runs.__getitem__, known)
    return rungs, verdicts


def _may_run_again(status: Status, request: Request, is_chosen: bool) -> bool:
    """If it does not after all, a pass finds that out."""
    record, sig = status.facts.record, status.xp.sig
    if status.state is State.BLOCKED:
        return request.rules.retry or request.action is Action.CLEAR
    is_due = request.rules.retry or sig in request.to_retry or (record and record.dropped)
    return status.state is State.STOPPED or bool(is_due and is_chosen)
