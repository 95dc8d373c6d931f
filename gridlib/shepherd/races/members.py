"""Who is in which of a grid's races."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import replace

from ...errors import UsageError
from ...experiment.xp import experiment_of
from ...explore.declaration import Declaration, Race
from ...explore.undecided import Undecided
from ...ranking.configs import configs_of, refuse_split_seeds, runs_of
from ...status.status import Status
from ...store.races import Entrant, RaceRecord


def _teams_of(race: Race) -> list[list[str]]:
    """Its XPs' signatures. Those that differ only in the race's `over` are together."""
    known = (experiment_of(xp) for xp in race.xps if not isinstance(xp, Undecided))
    xps = list({xp.digest: xp for xp in known}.values())
    over = race.objective.over
    if not over:
        return [[xp.sig] for xp in xps]
    runs = runs_of(xps)
    refuse_split_seeds(runs, over)
    return [sorted(run.sig for run in config) for config in configs_of(runs, over)]


def declared_races(
    declaration: Declaration, old: Mapping[str, RaceRecord], held: Collection[str]
) -> dict[str, RaceRecord]:
    """By name. `held` has the XPs that the grid will hold after this pass.

    A race has no name in the explorer. It is the stored one that has its rule and most of its XPs.
    """
    races: dict[str, RaceRecord] = {}
    for race in declaration.races:
        teams = _kept_to(_teams_of(race), held)
        new = RaceRecord(race.terms.as_stored(), teams, race.to_come)
        # A race that an earlier gridlib began keeps its terms, since its scores were taken by them.
        earlier = race.terms._replace(at="")
        same = (new.rule, earlier.as_stored(), earlier._replace(aligns=False).as_stored())
        alike = (name for name in old if old[name].rule in same and name not in races)
        shared = {name: len(new.members & old[name].members) for name in alike}
        name = max(filter(shared.get, shared), key=shared.__getitem__, default="")
        if name:
            races[name] = replace(new, rule=old[name].rule)
        else:
            races[hashlib.sha1(repr([new.rule, teams[:1], *races]).encode()).hexdigest()[:12]] = new
    # What the explorer no longer declares goes on racing for as long as the grid holds it.
    undeclared = set(held).difference(declared.xp.sig for declared in declaration.xps.values())
    for name, before in old.items():
        race_now = races.setdefault(name, replace(before, teams=[], to_come=0))
        race_now.teams += _kept_to(before.teams, undeclared)
    return {name: race for name, race in races.items() if race.teams}


def entrants_of(status: Status) -> list[Entrant]:
    record = status.facts.record
    return [Entrant(**race) for race in record.races] if record else []


def refuse_deadlock(declaration: Declaration, race: Race) -> None:
    """In a race that pauses, all wait for each other. So none may need another's result."""
    sigs = {sig for team in _teams_of(race) for sig in team}
    if not race.terms.pause:
        return
    needs = {declared.xp.sig: declared.needs for declared in declaration.xps.values()}
    left = [need for sig in sigs for need in needs.pop(sig, ())]
    while left:
        need = left.pop()
        if need in sigs:
            raise UsageError(
                f"XP {need} is needed by another in its race. With pause=True each would wait for "
                "the other: declare the later one outside the race."
            )
        left += needs.pop(need, ())


def _kept_to(teams: list[list[str]], sigs: Collection[str]) -> list[list[str]]:
    kept = ([sig for sig in team if sig in sigs] for team in teams)
    return [team for team in kept if team]
