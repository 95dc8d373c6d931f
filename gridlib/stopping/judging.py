"""Who goes on in a race. Jobs, passes and the benchmark all decide it here.

A team is the XPs that are ranked as one: a single XP, or with `over`, the seeds of a config.
"""

import hashlib
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from .curve import Curve
from .rule import Rule
from .rung import Entry, Rung

Team = Sequence[str]


class Run(NamedTuple):
    curve: Callable[[], Curve]
    """It is called only if a rung lacks the XP, since it may have to read a history."""
    is_complete: bool = False
    has_failed: bool = False
    """Whether it has ended in any other way than by completing or by the race's word."""


class Verdict(NamedTuple):
    """Why an XP may not go on."""

    is_final: bool
    """If not, it depends on others that have yet to reach the rung."""
    step: float
    note: str


GOES_ON = Verdict(False, 0, "about to go on")
"""For an XP that has made the cut, and has no job."""


def team_id(team: Team) -> bytes:
    return hashlib.sha1(" ".join(team).encode()).digest()[:8]


def judge(
    rule: Rule,
    rungs: Iterable[Rung],
    teams: Iterable[Team],
    run_of: Callable[[str], Run],
    known: Sequence[Mapping[bytes, Entry]] = (),
) -> dict[str, Verdict]:
    """Enter the teams in the rungs that they have reached. XPs that may go on get no verdict.

    For each rung, `known` has entries from before it was emptied, whose scores still hold.
    """
    going, verdicts = {team_id(team): team for team in teams}, dict[str, Verdict]()
    done: dict[bytes, Team] = {}
    for level, rung in enumerate(rungs):
        field, scores = going | done, {}
        entries = rung.find(field)
        ranked_by = {}
        for key, team in field.items():
            if key in entries:
                continue
            if known and (old := known[level].get(key)):
                scores[key] = old.score
            elif (score := _score(rule, level, list(map(run_of, team)))) is not None:
                scores[key] = score
                if rule.hyperband == "lenient":
                    ranked_by[key] = run_of(team[0]).curve().bests[level]
            elif key in going:
                there = [sig for sig in team if len(run_of(sig).curve().scores) > level]
                verdicts |= dict.fromkeys(there, _undecided(rule, level))
        entries |= rung.enter(scores, ranked_by)
        going = {key: team for key, team in going.items() if key in entries}
        for key, team in list(going.items()):
            if verdict := _verdict(rule, level, rung, entries[key]):
                verdicts |= dict.fromkeys(going.pop(key), verdict)
                # What has completed all the same still sets the bar at later rungs.
                if not rule.pause and all(run_of(sig).is_complete for sig in team):
                    done[key] = team
        if not (going or done):
            break
    return verdicts


def _score(rule: Rule, level: int, runs: Sequence[Run]) -> float | None:
    """A team's mean, once all have reached the rung that ever will."""
    reached = []
    for run in runs:
        if (score := run.curve().score_at(level, run.is_complete)) is not None:
            reached.append(score)
        elif not (run.is_complete or run.has_failed):
            return None
    if reached:
        return sum(reached) / len(reached)
    return math.inf if rule.pause else None  # The others must not wait for it.


def _verdict(rule: Rule, level: int, rung: Rung, entry: Entry) -> Verdict | None:
    if rule.pause:
        rank, among = rung.ahead_of(entry.score, entry.team) + 1, len(rung)
        places, missing = rule.places(level, rung.field), max(0, rung.field - among)
    else:
        rank, among = entry.rank, entry.among
        places, missing = rule.places(level, among), 0
    # Without its field, a rung's file was deleted. Not knowing never stops a program.
    if rank + missing <= places or (rule.pause and not rung.field):
        return None
    if rank <= places:
        return _undecided(rule, level)
    note = f"at {_place(rule, level)}, ranked {rank:,} of {among:,} by {rule.metric}"
    return Verdict(True, rule.rungs[level], note)


def _undecided(rule: Rule, level: int) -> Verdict:
    return Verdict(False, rule.rungs[level], f"at {_place(rule, level)}, until others are there")


def _place(rule: Rule, level: int) -> str:
    """With the whole, since a race's steps need not be those that the program pushes."""
    whole = f" of {rule.steps:.10g}" if rule.steps else ""
    return f"{rule.x or 'step'} {rule.rungs[level]:.10g}{whole}"
