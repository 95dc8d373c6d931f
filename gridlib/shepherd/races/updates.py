"""Judging a whole race in a pass: `read_update` only reads, and `write_update` stores it."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from ...experiment.state import State
from ...status.status import Status
from ...stopping.contest import Racer, Ruling, team_id
from ...stopping.revision import reconsider
from ...stopping.scoreboard import merged
from ...stopping.terms import RaceTerms
from ...store.layout import Store
from ...store.races import Entrant, RaceFolder, RaceRecord
from ...worker.racing.stored_race import (
    StoredRace,
    agreed_ruling,
    stored_ruling,
    stored_scorecard,
    without_scores,
)

FAILED = (State.FAILED, State.LOST)


@dataclass(frozen=True)
class RaceUpdate:
    folder: RaceFolder
    rulings: Mapping[str, Ruling]
    staying: Collection[bytes]
    """The teams whose placings are kept."""
    before: Mapping[int, bytes]
    after: Mapping[int, bytes]
    """Each rung's scoreboard, as it was read and as it is to be."""
    fault: str


def read_update(
    folder: RaceFolder,
    race: RaceRecord,
    racer_of: Callable[[RaceTerms, str], Racer],
    to_check: Collection[str],
    afresh: Collection[str] = (),
    pickled_rule: bytes = b"",
) -> RaceUpdate:
    """The scores of the XPs in `to_check` may be out of date. Those of the `afresh` are void."""
    terms = RaceTerms(**race.rule)
    stored = StoredRace(folder, terms, pickled_rule)
    contest = stored.contest(lambda sig: racer_of(terms, sig))
    staying = {team_id(team) for team in race.teams if not any(sig in afresh for sig in team)}
    doubtful = [team for team in race.teams if any(sig in to_check for sig in team)]
    rulings = reconsider(contest, race.teams, staying, doubtful, race.to_come)
    after = {level: bytes(board) for level, board in contest.boards.items()}
    return RaceUpdate(folder, rulings, staying, contest.boards.as_read, after, stored.fault)


def write_update(update: RaceUpdate) -> None:
    folder = update.folder
    with folder.locked():
        folder.note_fault(update.fault)
        for level, after in update.after.items():
            now = folder.read_rung(level)
            data = merged(update.before[level], after, now, update.staying)
            if data != now:
                folder.write_rung(level, data)


def racer_from(terms: RaceTerms, status: Status) -> Racer:
    if status.is_under_way or (status.is_unsubmitted and not status.is_done):
        return without_scores(terms)  # Its own supervisor will enter it.
    has_quit = status.is_done and status.state not in (State.COMPLETED, State.STOPPED)
    scorecard = stored_scorecard(status.xp.files, terms)
    return Racer(scorecard, status.state is State.COMPLETED, has_quit, status.state in FAILED)


def ruling_after(
    store: Store,
    sig: str,
    entrants: list[Entrant],
    updates: Mapping[tuple[str, str], RaceUpdate],
    also_in: Collection[str] = (),
) -> Ruling | None:
    """That of all its races, once the `updates` are written. They are by grid and race."""

    def ruling_in(entrant: Entrant) -> Ruling | None:
        update = updates.get((entrant.grid, entrant.race))
        return update.rulings.get(sig) if update else stored_ruling(store, sig, entrant)

    return agreed_ruling(store, sig, entrants, ruling_in, also_in)
