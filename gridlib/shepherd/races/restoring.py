"""After `gridlib restore`, a race goes by the restored histories, and not by those in the trash."""

from ...experiment.state import State
from ...status.refresh import refresh_to_act
from ...status.status import stored
from ...status.workspace import Workspace
from ...stopping.contest import team_id
from ...stopping.revision import reconsider
from ...stopping.rule import Verdict
from ...stopping.terms import RaceTerms
from ...store.races import RaceFolder, RaceRecord, stored_races
from ...worker.racing.stored_race import StoredRace
from .members import members_of
from .updates import racer_from


def enter_restored(workspace: Workspace, sigs: set[str]) -> None:
    for grid in workspace.store.grid_names():
        for name, race in stored_races(workspace.store, grid).items():
            if sigs & members_of(race):
                _enter(workspace, RaceFolder(workspace.store, grid, name), race, sigs)


def _enter(workspace: Workspace, folder: RaceFolder, race: RaceRecord, sigs: set[str]) -> None:
    terms = RaceTerms(**race.rule)
    members = [stored(workspace.store, sig) for sig in members_of(race)]
    statuses = {status.xp.sig: status for status in refresh_to_act(workspace, members)}
    staying = {team_id(team) for team in race.teams if sigs.isdisjoint(team)}
    with StoredRace(folder, terms).changing(
        lambda sig: racer_from(terms, statuses[sig])
    ) as contest:
        reconsider(contest, race.teams, staying, [], race.to_come)
        for team in race.teams:
            halt = statuses[team[0]].facts.halt
            was_stopped = statuses[team[0]].state is State.STOPPED and team_id(team) not in staying
            # Its verdict comes back with it, although it now meets others at the rung.
            if was_stopped and halt and halt.step in terms.rungs and not terms.pause:
                board = contest.boards[terms.rungs.index(halt.step)]
                for placing in board.find([team_id(team)]).values():
                    board.update(placing._replace(verdict=Verdict.STOP))
