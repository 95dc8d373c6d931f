"""What an unattended pass makes of a grid's races. It judges the XPs that have no supervisor."""

import functools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from ...experiment.attempt.claim import is_complete
from ...experiment.state import State
from ...status.refresh import refresh_to_act
from ...status.status import Status, stored
from ...status.workspace import Workspace
from ...stopping.curve import Curve
from ...stopping.judging import Run, Verdict, judge, team_id
from ...stopping.rule import Rule
from ...stopping.rung import Rung
from ...store.layout import Store
from ...store.races import Entrant, Halt, RaceFolder, stored_races
from ...worker.racing.halting import halt_of
from ...worker.racing.referee import judged, stored_curve, stored_run, verdict_of_all


@dataclass(frozen=True)
class Review:
    grid: str
    go_on: Sequence[Status] = ()
    """The halted XPs that are to be resumed."""
    halts: Sequence[tuple[Status, Halt]] = ()
    """New verdicts on XPs that stay halted."""
    statuses: Sequence[Status] = ()
    """Every XP that was observed for it."""
    entries: Mapping[tuple[str, int], Mapping[bytes, float]] = field(default_factory=dict)
    """The scores that a rung lacks, by race and level."""


def read_review(
    workspace: Workspace,
    grid: str,
    seen: Sequence[Status],
    under_way: Collection[str],
    paused: Collection[str],
) -> Review:
    """`seen` are the XPs that the pass has observed. With them, the other two are up to date.

    `under_way` has the XPs that are queued, running or held.
    """
    store = workspace.store
    if not paused:
        return Review(grid)

    def run_of(rule: Rule, sig: str) -> Run:
        if sig in under_way:
            return Run(lambda: Curve(rule))
        curve = stored_curve(files := store.xp(sig), rule)
        if sig in paused:
            return Run(curve)
        attempt = files.last_attempt()
        ran_in_dora = not attempt and bool(files.dora_job_file())
        has_completed = ran_in_dora or is_complete(files.record_if_readable(), attempt)
        return Run(curve, has_completed, has_failed=not has_completed)

    waiting, entries, in_race = set[str](), {}, {}
    for name, race in stored_races(store, grid).items():
        rule, folder = Rule(**race.rule), RaceFolder(store, grid, name)
        rungs = [Rung(folder.read_rung(level)) for level in range(len(rule.rungs))]
        teams = set(map(team_id, race.teams))
        before = [rung.find(teams) for rung in rungs]
        runs = functools.cache(functools.partial(run_of, rule))
        in_race[name] = judge(rule, rungs, race.teams, runs)
        waiting.update(sig for sig, verdict in in_race[name].items() if not verdict.is_final)
        for level, rung in enumerate(rungs):
            added = rung.find(teams.difference(before[level]))
            if added and rule.pause:
                entries[name, level] = {team: entry.score for team, entry in added.items()}

    def verdict_in(sig: str, entrant: Entrant) -> Verdict | None:
        if entrant.grid == grid and entrant.race in in_race:
            return in_race[entrant.race].get(sig)
        return stored_verdict(store, sig, entrant)

    due = [sig for sig in paused if sig not in waiting and store.grid(grid).holds(sig)]
    statuses = refresh_to_act(workspace, [stored(store, sig) for sig in due])
    go_on, halts = [], []
    for status in statuses:
        sig, facts = status.xp.sig, status.facts
        if status.state is State.PAUSED and facts.record and facts.attempt:
            entrants = [Entrant(**race) for race in facts.record.races]
            verdict = verdict_of_all(store, sig, entrants, functools.partial(verdict_in, sig))
            if verdict:
                halts.append((status, halt_of(verdict, facts.attempt.number)))
            else:
                go_on.append(status)
    return Review(grid, go_on, halts, statuses, entries)


def write_review(store: Store, review: Review) -> None:
    """The rungs. It must come before the halts are written and the XPs resumed."""
    for (name, level), scores in review.entries.items():
        folder = RaceFolder(store, review.grid, name)
        with folder.locked():
            rung = Rung(folder.read_rung(level))
            there = rung.find(scores.keys())
            rung.enter({team: score for team, score in scores.items() if team not in there})
            folder.write_rung(level, bytes(rung))


def stored_verdict(store: Store, sig: str, entrant: Entrant) -> Verdict | None:
    folder, rule = RaceFolder(store, entrant.grid, entrant.race), Rule(**entrant.rule)
    run_of = functools.cache(functools.partial(stored_run, store, rule))
    return judged(folder, rule, [entrant.team], run_of, only_looks=True).get(sig)


def has_overrun(status: Status, grid: str | None) -> bool:
    """Whether it lost a race that pauses, and completed before the signal came.

    That is a matter of timing, which must not change the winner.
    """
    record, attempt = status.facts.record, status.facts.attempt
    if not (record and attempt and attempt.race.get("overran")):
        return False
    entrants = (Entrant(**own) for own in record.races if own["grid"] == grid)
    pausing = (own for own in entrants if own.rule["pause"])
    verdicts = (stored_verdict(status.xp.store, status.xp.sig, own) for own in pausing)
    return any(own and own.is_final and attempt.race["reached"] > own.step for own in verdicts)
