"""A race as the store has it. Jobs and passes judge by it, so a race needs no server."""

import contextlib
import functools
import importlib.util
from collections.abc import Callable, Collection, Iterable, Iterator

from ...experiment.attempt.claim import is_complete
from ...experiment.attempt.outcome import HALTS, Outcome
from ...stopping.contest import Boards, Contest, Racer, Ruling, Team
from ...stopping.revision import rescore
from ...stopping.rule import Rung, StoppingRule, Verdict, ask
from ...stopping.scorecard import Scorecard
from ...stopping.terms import RaceTerms
from ...store.files import read_file, stamp
from ...store.layout import Store
from ...store.races import Entrant, RaceFolder
from ...store.xp.attempts import Attempt
from ...store.xp.folder import XPFolder
from ...store.xp.history import read_history
from ...text import summarize


class StoredRace(StoppingRule):
    """It stands in for the race's rule, so that a user's rule that fails stops no run."""

    def __init__(self, folder: RaceFolder, terms: RaceTerms, pickled_rule: bytes = b"") -> None:
        self._folder = folder
        self._terms = terms
        self._pickled_rule = pickled_rule
        self.fault = ""
        """How the rule has failed, if it has."""

    def contest(self, racer_of: Callable[[str], Racer]) -> Contest:
        return Contest(self._terms, self, Boards(self._folder.read_rung), functools.cache(racer_of))

    @contextlib.contextmanager
    def changing(self, racer_of: Callable[[str], Racer]) -> Iterator[Contest]:
        """Under the race's lock. Its scoreboards are stored at the end."""
        with self._folder.locked():
            contest = self.contest(racer_of)
            yield contest
            self._folder.note_fault(self.fault)
            for level, board in contest.boards.items():
                before = contest.boards.as_read[level]
                added = board.added_to(before)
                if added:
                    self._folder.append_to_rung(level, added)
                elif added is None and bytes(board) != before:
                    self._folder.write_rung(level, bytes(board))

    def enter(
        self, team: Team, racer_of: Callable[[str], Racer], checks: bool
    ) -> dict[str, Ruling]:
        """Judge one team, and store that. With `checks`, its earlier scores may be out of date."""
        with self.changing(racer_of) as contest:
            # A job hears late that a launch has changed its team. The old one takes no place.
            race = self._folder.read()
            if race and team not in race.teams:
                return {}
            if checks and not self._terms.pause:  # There others have relied on those scores.
                rescore(contest, [team])
            return contest.judge([team])

    def judge(self, rung: Rung) -> Verdict:
        if not self._terms.custom:
            return self._rule.judge(rung)
        try:
            return ask(self._rule, rung)
        except (Exception, SystemExit) as error:
            self.fault = self.fault or f"at step {rung.step:.10g}: {summarize(error)}"
            return Verdict.GO_ON

    @functools.cached_property
    def _rule(self) -> StoppingRule:
        if not self._terms.custom:
            return self._terms.built_in_rule()
        from ...store.migrations.pickles import unpickled

        data = self._pickled_rule or read_file(self._folder.rule_file)
        if not data.startswith(importlib.util.MAGIC_NUMBER):  # Its bytecode could crash us.
            raise RuntimeError("the rule needs the version of Python that launched the grid")
        rule: StoppingRule = unpickled(data.removeprefix(importlib.util.MAGIC_NUMBER))
        return rule


def race_of(store: Store, entrant: Entrant) -> StoredRace:
    return StoredRace(RaceFolder(store, entrant.grid, entrant.race), RaceTerms(**entrant.rule))


def stored_ruling(store: Store, sig: str, entrant: Entrant) -> Ruling | None:
    """It only looks."""
    racer_of = functools.partial(stored_racer, store, RaceTerms(**entrant.rule))
    return race_of(store, entrant).contest(racer_of).judge([entrant.team]).get(sig)


def agreed_ruling(
    store: Store,
    sig: str,
    entrants: Iterable[Entrant],
    ruling_in: Callable[[Entrant], Ruling | None],
    also_in: Collection[str] = (),
) -> Ruling | None:
    """An XP is halted only if every grid that holds it agrees. So will the grids `also_in`."""

    def holds(grid: str) -> bool:
        return grid in also_in or store.grid(grid).holds(sig)

    entrants = [entrant for entrant in entrants if holds(entrant.grid)]
    rulings = list(map(ruling_in, entrants))
    if not (rulings and all(rulings)) or any(entrant.is_spared for entrant in entrants):
        return None
    if any(map(holds, {*store.grid_names(), *also_in} - {entrant.grid for entrant in entrants})):
        return None
    # Only one race can be the one to resume it.
    is_agreed = len(rulings) == 1 or all(ruling and ruling.is_final for ruling in rulings)
    return rulings[0] if is_agreed else None


def stored_racer(store: Store, terms: RaceTerms, sig: str) -> Racer:
    """As far as its own records tell. Only a pass learns of a job that has died silently."""
    files = store.xp(sig)
    record = files.read_record()
    attempt = files.last_attempt()
    scorecard = stored_scorecard(files, terms)
    if is_complete(record, attempt):
        return Racer(scorecard, is_complete=True)
    if not (record and attempt) or record.cancelled:
        return Racer(scorecard, has_quit=bool(record and record.cancelled))
    if attempt.outcome in HALTS:
        return Racer(scorecard)
    if attempt.number <= record.after or not (attempt.outcome or has_own_history(files, attempt)):
        return without_scores(terms)
    has_failed = attempt.outcome == Outcome.FAILED
    return Racer(scorecard, has_quit=has_failed, has_failed=has_failed)


def without_scores(terms: RaceTerms) -> Racer:
    """For an XP whose history is not to be entered now."""
    return Racer(lambda: Scorecard(terms))


def has_own_history(files: XPFolder, attempt: Attempt) -> bool:
    """Until an attempt has pushed, the history is an earlier one's, which it may replace."""
    if attempt.number == 1:
        return True
    history, start = stamp(files.history_file), stamp(files.attempt_file(attempt.number))
    return bool(history and start and history[2] >= start[2])  # Both are dated by the file system.


def stored_scorecard(files: XPFolder, terms: RaceTerms) -> Callable[[], Scorecard]:
    """An XP with metrics that cannot be read has none in a race."""

    def scorecard() -> Scorecard:
        attempt = files.last_attempt()
        if attempt and attempt.unreadable:
            return Scorecard(terms)
        return Scorecard(terms, read_history(files).entries)

    return functools.cache(scorecard)
