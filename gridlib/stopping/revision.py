"""Keeping a race's scoreboards true when XPs leave it, fail, or run again."""

import itertools
import math
from collections.abc import Collection, Iterable, Sequence

from .contest import Contest, Ruling, Team, team_id
from .rule import Verdict
from .scoreboard import Placing, Scoreboard


def reconsider(
    contest: Contest,
    teams: Sequence[Team],
    staying: Collection[bytes],
    to_check: Iterable[Team],
    to_come: int,
) -> dict[str, Ruling]:
    """Judge a whole race. Only the placings of `staying` teams are kept."""
    levels = range(len(contest.terms.rungs))
    before = [bytes(contest.boards[level]) for level in levels]
    for level in levels:
        contest.put(level, contest.boards[level].find(staying).values())
    rescore(contest, to_check)
    if contest.terms.pause:  # Its outcome follows from who is in it, so it is worked out again.
        _readmit(contest, teams)
        entrants = len(teams) + to_come
        has_changed = before != [bytes(contest.boards[level]) for level in levels]
        if has_changed or entrants != contest.boards[0].entrants:
            for level in levels:
                placings = list(map(_undecided, contest.boards[level].placings()))
                contest.boards[level] = Scoreboard.of(placings, 0 if level else entrants)
        return contest.judge(teams, are_all=True)
    rulings = contest.judge(teams)
    racers = {sig: contest.racer_of(sig) for team in teams for sig in team}
    are_out = (r.has_failed or (sig in rulings and not r.is_complete) for sig, r in racers.items())
    if all(are_out):  # Those that they lost to are gone, so they are ranked among themselves.
        for level in levels:
            contest.put(level, [])
        return contest.judge(teams)
    return rulings


def rescore(contest: Contest, teams: Iterable[Team]) -> None:
    """Give these teams the scores of their present histories. One that has failed ranks last."""
    by_id = {team_id(team): team for team in teams}
    boards = (contest.boards[level] for level in range(len(contest.terms.rungs)))
    found = list(itertools.takewhile(bool, (board.find(by_id) for board in boards)))
    lost = {key for placings in found for key in placings if placings[key].verdict is Verdict.STOP}
    for level, placings in enumerate(found):
        scores = {}
        for key, placing in placings.items():
            if any(contest.racer_of(sig).has_failed for sig in by_id[key]):
                score = placing.score if key in lost else math.inf
            else:
                mark = contest.mark_of(by_id[key], level)
                score = mark.bar if mark else placing.score
            if score != placing.score:
                scores[placing] = score
        if scores:
            old = contest.boards[level].placings()
            contest.put(level, (_after_rescoring(placing, scores) for placing in old))


def _after_rescoring(placing: Placing, scores: dict[Placing, float]) -> Placing:
    """A team is judged again if it was stopped behind one that is no longer ahead of it."""
    if placing in scores:
        return placing._replace(score=scores[placing])
    if placing.verdict is not Verdict.STOP:
        return placing
    came_before = (other for other in scores if other.among <= placing.among)
    overtaken = sum(other.score < placing.score <= scores[other] for other in came_before)
    if overtaken:
        return placing._replace(rank=max(1, placing.rank - overtaken), verdict=Verdict.WAIT)
    return placing


def _readmit(contest: Contest, teams: Sequence[Team]) -> None:
    """A team that was placed last so that nobody would wait for it may be running again."""
    by_id = {team_id(team): team for team in teams}

    def stands(placing: Placing, level: int) -> bool:
        if placing.score < math.inf or not placing.rank:
            return True
        mark = contest.mark_of(by_id[placing.team], level)
        return bool(mark and mark.bar == math.inf)

    for level in range(len(contest.terms.rungs)):
        placings = contest.boards[level].placings()
        contest.put(level, [placing for placing in placings if stands(placing, level)])


def _undecided(placing: Placing) -> Placing:
    return placing._replace(verdict=Verdict.WAIT) if placing.rank else placing
