"""Who is in which of a grid's races."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace

from ...errors import UsageError
from ...experiment.inputs import described
from ...experiment.xp import experiment_of
from ...explore.declaration import Declaration, Race
from ...explore.undecided import Undecided
from ...ranking.configs import folded_keys
from ...store.races import RaceRecord


def teams_of(race: Race) -> list[list[str]]:
    """Its XPs' signatures. Those that differ only in the race's `over` are together."""
    known = (experiment_of(xp) for xp in race.xps if not isinstance(xp, Undecided))
    xps = list({xp.digest: xp for xp in known}.values())
    if not (race.over and xps):
        return [[xp.sig] for xp in xps]
    told, teams = described(xps), defaultdict(list)
    keys = folded_keys(race.over, {key for xp in told for key in (*dict(xp.delta), *xp.config)})
    for xp in told:
        teams[json.dumps(sorted(item for item in xp.delta if item[0] not in keys))].append(xp.sig)
    return list(map(sorted, teams.values()))


def declared_races(
    declaration: Declaration, old: Mapping[str, RaceRecord], held: Collection[str]
) -> dict[str, RaceRecord]:
    """By name. `held` has the XPs that the grid will hold after this pass.

    A race has no name in the explorer. It is the stored one that has its rule and most of its XPs.
    """
    races: dict[str, RaceRecord] = {}
    for race in declaration.races:
        teams = [own for team in teams_of(race) if (own := [s for s in team if s in held])]
        rule, sigs = race.rule.as_stored(), {sig for team in teams for sig in team}
        alike = (name for name in old if old[name].rule == rule and name not in races)
        shared = {name: len(sigs.intersection(members_of(old[name]))) for name in alike}
        name = max(filter(shared.get, shared), key=shared.__getitem__, default="")
        name = name or hashlib.sha1(repr([rule, teams[:1], *races]).encode()).hexdigest()[:12]
        races[name] = RaceRecord(rule, teams, race.to_come)
    # What the explorer no longer declares goes on racing for as long as the grid holds it.
    undeclared = set(held).difference(own.xp.sig for own in declaration.xps.values())
    for name, before in old.items():
        race_now = races.setdefault(name, replace(before, teams=[], to_come=0))
        race_now.teams += filter(None, (sorted(undeclared & {*team}) for team in before.teams))
    return {name: race for name, race in races.items() if race.teams}


def members_of(*races: RaceRecord) -> set[str]:
    return {sig for race in races for team in race.teams for sig in team}


def refuse_deadlock(declaration: Declaration, race: Race) -> None:
    """In a race that pauses, all wait for each other. So none may need another's result."""
    sigs = {sig for team in teams_of(race) for sig in team}
    needs = {own.xp.sig: own.needs for own in declaration.xps.values() if own.needs}
    left = [need for sig in sigs for need in needs.pop(sig, ())] if race.rule.pause else []
    while left:
        if (need := left.pop()) in sigs:
            raise UsageError(
                f"XP {need} is needed by another in its race. With pause=True each would wait for "
                "the other: declare the later one outside the race."
            )
        left += needs.pop(need, ())
