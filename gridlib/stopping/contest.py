"""Who goes on in a race. Jobs, passes and the benchmark all decide it here.

A team is the XPs that are ranked as one: a single XP, or with `over`, the seeds of a config.
A verdict is kept on the rung's scoreboard, so the rule is asked only until it has decided.
"""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from .rule import Rung, StoppingRule, Verdict
from .scoreboard import FirstScores, Placing, Scoreboard
from .scorecard import LAST_PLACE, UNKNOWN, Mark, Scorecard
from .terms import RaceTerms

Team = Sequence[str]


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

    is_final: bool
    """If not, it depends on others that have yet to reach the rung."""
    step: float
    note: str


GOES_ON = Ruling(False, 0, "about to go on")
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


class Contest:
    """One race, in memory. The caller stores the boards that have changed."""

    def __init__(
        self, terms: RaceTerms, rule: StoppingRule, boards: Boards, racer_of: Callable[[str], Racer]
    ) -> None:
        self.terms = terms
        self.rule = rule
        self.boards = boards
        self.racer_of = racer_of

    def judge(self, teams: Iterable[Team], are_all: bool = False) -> dict[str, Ruling]:
        """Enter the teams in the rungs that they have reached. XPs that may go on get no ruling."""
        going = {team_id(team): team for team in teams}
        completed_losers: dict[bytes, Team] = {}
        rulings: dict[str, Ruling] = {}
        for level in range(len(self.terms.rungs)):
            if are_all and self.terms.pause:  # Only those that have come so far take a place.
                self.put(level, self.boards[level].find(going).values())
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

    def put(self, level: int, placings: Iterable[Placing]) -> None:
        """Make these the whole of a board."""
        board = self.boards[level]
        wanted = set(placings)
        if wanted != set(board.placings()):
            self.boards[level] = Scoreboard.of(wanted, board.entrants)

    def mark_of(self, team: Team, level: int) -> Mark | None:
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
        score = sum(mark.score for mark in marks) / len(marks)
        if any(racer.has_failed for racer in racers):  # It cannot win until it is retried.
            return LAST_PLACE._replace(score=score)
        return Mark(score, bar=sum(mark.bar for mark in marks) / len(marks))

    def _enter(self, level: int, teams: dict[bytes, Team]) -> dict[bytes, Placing]:
        """The placings of those that have reached the rung, decided as far as they can be."""
        board = self.boards[level]
        placings = board.find(teams)
        found = {key: self.mark_of(teams[key], level) for key in teams if key not in placings}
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
            rank, among = placing.rank, placing.among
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
            return Ruling(True, step, f"{place}, {rank}")
        return Ruling(False, step, f"{place}, until others are there")
