"""Who goes on in a race. Jobs, passes and the benchmark all decide it here.

A team is the XPs that are ranked as one: a single XP, or with `over`, the seeds of a config.
A verdict is kept on the rung's scoreboard, so the rule is asked only until it has decided.
"""

import hashlib
import itertools
import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..experiment.state import State
from ..ranking.statistics import mean
from .rule import Rung, StoppingRule, Verdict
from .scoreboard import FirstScores, Placing, Scoreboard
from .scorecard import LAST_PLACE, UNKNOWN, Mark, Scorecard
from .terms import RaceTerms

Team = Sequence[str]
Teams = Sequence[Team]


class Racer(NamedTuple):
    """An XP, as a race sees it."""

    scorecard: Callable[[], Scorecard]
    """It is called only if need be, since it may have to read a history."""
    is_complete: bool = False
    has_quit: bool = False
    """Whether it has ended in any other way than by completing or by the race's word."""
    has_failed: bool = False
    """Whether it has quit by failing. It then sets no bar."""


class Ruling(NamedTuple):
    """Why an XP may not go on."""

    state: str
    """It is paused if that depends on others that have yet to reach the rung, and else stopped."""
    step: float
    note: str

    @property
    def is_final(self) -> bool:
        return self.state == State.STOPPED


GOES_ON = Ruling(State.PAUSED.value, 0, "about to go on")
"""For an XP that has made the cut, and has no job."""


def team_id(team: Team) -> bytes:
    return hashlib.sha1(" ".join(team).encode()).digest()[:8]


class Boards(dict[int, Scoreboard]):
    """A race's scoreboards by level. Each is read when it is first needed."""

    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read = read
        self.as_read: dict[int, bytes] = {}

    def __missing__(self, level: int) -> Scoreboard:
        self.as_read[level] = self._read(level)
        return self.setdefault(level, Scoreboard(self.as_read[level]))


@dataclass
class Contest:
    """One race, in memory. The caller stores the boards that have changed."""

    terms: RaceTerms
    rule: StoppingRule
    boards: Boards
    racer_of: Callable[[str], Racer]

    def judge(self, teams: Iterable[Team], is_whole_race: bool = False) -> dict[str, Ruling]:
        """Enter the teams in the rungs that they have reached. XPs that may go on get no ruling."""
        going = {team_id(team): team for team in teams}
        completed_losers: dict[bytes, Team] = {}
        rulings: dict[str, Ruling] = {}
        for level in range(len(self.terms.rungs)):
            if is_whole_race and self.terms.pause:  # Only those that got here take a place.
                self._keep(level, going)
            elif not (going or completed_losers):
                break
            placings = self._enter(level, going | completed_losers)
            for key, team in list(going.items()):
                placing = placings.get(key)
                if placing and placing.verdict is Verdict.GO_ON:
                    continue
                del going[key]
                there = team if placing else [sig for sig in team if self._reached(sig, level)]
                rulings |= dict.fromkeys(there, self._ruling(level, placing))
                # What has completed all the same still sets the bar at later rungs.
                may_set_a_bar = placing and not self.terms.pause
                if may_set_a_bar and all(self.racer_of(sig).is_complete for sig in team):
                    completed_losers[key] = team
        return rulings

    def reconsider(
        self, teams: Teams, staying: Collection[bytes], to_check: Teams, to_come: int
    ) -> dict[str, Ruling]:
        """Judge the whole race, which XPs may have left. Only `staying` teams keep their places."""
        levels = range(len(self.terms.rungs))
        before = [bytes(self.boards[level]) for level in levels]
        for level in levels:
            self._keep(level, staying)
        self.rescore(to_check)
        if self.terms.pause:  # Its outcome follows from who is in it, so it is worked out again.
            self._readmit(teams)
            entrants = len(teams) + to_come
            has_changed = before != [bytes(self.boards[level]) for level in levels]
            if has_changed or entrants != self.boards[0].entrants:
                for level in levels:
                    placings = list(map(_undecided, self.boards[level].placings()))
                    self.boards[level] = Scoreboard.of(placings, 0 if level else entrants)
            return self.judge(teams, is_whole_race=True)
        rulings = self.judge(teams)
        for sig in itertools.chain(*teams):
            racer = self.racer_of(sig)
            if not racer.has_failed and (racer.is_complete or sig not in rulings):
                return rulings
        for level in levels:  # Those that they lost to are gone, so they rank among themselves.
            self._put(level, [])
        return self.judge(teams)

    def rescore(self, teams: Iterable[Team]) -> None:
        """Give these the scores of their present histories. A team that has failed ranks last."""
        by_id = {team_id(team): team for team in teams}
        boards = (self.boards[level] for level in range(len(self.terms.rungs)))
        found = list(itertools.takewhile(bool, (board.find(by_id).values() for board in boards)))
        placed = itertools.chain(*found)
        lost = {placing.team for placing in placed if placing.verdict is Verdict.STOP}
        for level, placings in enumerate(found):
            scores = {}
            for placing in placings:
                team = by_id[placing.team]
                if any(self.racer_of(sig).has_failed for sig in team):
                    score = placing.score if placing.team in lost else math.inf
                else:
                    mark = self._mark_of(team, level)
                    score = mark.bar if mark else placing.score
                if score != placing.score:
                    scores[placing] = score
            if scores:
                old = self.boards[level].placings()
                self._put(level, (_after_rescoring(placing, scores) for placing in old))

    def _readmit(self, teams: Teams) -> None:
        """A team that was placed last so that nobody would wait for it may be running again."""
        by_id = {team_id(team): team for team in teams}
        for level in range(len(self.terms.rungs)):
            placings = set(self.boards[level].placings())
            last = [placing for placing in placings if placing.rank and placing.score == math.inf]
            for placing in last:
                mark = self._mark_of(by_id[placing.team], level)
                if not (mark and mark.bar == math.inf):
                    placings.remove(placing)
            self._put(level, placings)

    def _keep(self, level: int, teams: Collection[bytes]) -> None:
        self._put(level, self.boards[level].find(teams).values())

    def _put(self, level: int, placings: Iterable[Placing]) -> None:
        """Make these the whole of a board."""
        board = self.boards[level]
        wanted = set(placings)
        if wanted != set(board.placings()):
            self.boards[level] = Scoreboard.of(wanted, board.entrants)

    def _mark_of(self, team: Team, level: int) -> Mark | None:
        """A team's mean, once all of it have reached the rung that ever will."""
        racers = [self.racer_of(sig) for sig in team]
        marks = []
        for racer in [racer for racer in racers if not racer.has_failed]:
            mark = racer.scorecard().mark_at(level, racer.is_complete)
            if mark:
                marks.append(mark)
            elif not (racer.is_complete or racer.has_quit):
                return None
        if not marks:
            return LAST_PLACE if self.terms.pause else None  # The others must not wait for it.
        if UNKNOWN in marks:
            return UNKNOWN
        score = mean([mark.score for mark in marks])
        if any(racer.has_failed for racer in racers):  # It cannot win until it is retried.
            return LAST_PLACE._replace(score=score)
        return Mark(score, bar=mean([mark.bar for mark in marks]))

    def _enter(self, level: int, teams: dict[bytes, Team]) -> dict[bytes, Placing]:
        """The placings of those that have reached the rung, decided as far as they can be."""
        board = self.boards[level]
        placings = board.find(teams)
        found = {key: self._mark_of(teams[key], level) for key in teams if key not in placings}
        marks = {key: mark for key, mark in found.items() if mark}
        placings |= board.enter(marks)
        entrants = missing = 0
        if self.terms.pause:
            entrants = self.boards[0].entrants
            stopped = sum(self.boards[earlier].count_stopped() for earlier in range(level))
            missing = max(0, entrants - stopped - len(board))
        for key, placing in placings.items():
            if placing.verdict is not Verdict.WAIT:
                continue
            rank = placing.rank
            among = placing.among
            if self.terms.pause:  # It is ranked among all, and not among those that came before.
                rank = 1 + board.ahead_of(placing.score, key)
                among = len(board)
            score = marks[key].score if key in marks else placing.score
            scores = FirstScores(board, among)
            rung = Rung(self.terms.rungs[level], level, score, scores, rank, missing, entrants)
            verdict = self.rule.judge(rung)
            if verdict is not Verdict.WAIT:
                placings[key] = Placing(placing.score, key, rank, among, verdict)
                board.update(placings[key])
        return placings

    def _reached(self, sig: str, level: int) -> bool:
        return len(self.racer_of(sig).scorecard().marks) > level

    def _ruling(self, level: int, placing: Placing | None) -> Ruling:
        terms = self.terms
        step = terms.rungs[level]
        place = f"at {terms.x or 'step'} {step:.10g}"
        if terms.steps:  # A race's steps need not be those that the program pushes.
            place += f" of {terms.steps:.10g}"
        if placing and placing.verdict is Verdict.STOP:
            rank = f"ranked {placing.rank:,} of {placing.among:,} by {terms.metric}"
            return Ruling(State.STOPPED.value, step, f"{place}, {rank}")
        return Ruling(State.PAUSED.value, step, f"{place}, until others are there")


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


def _undecided(placing: Placing) -> Placing:
    return placing._replace(verdict=Verdict.WAIT) if placing.rank else placing
