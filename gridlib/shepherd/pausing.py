"""Judging XPs that have no supervisor: those that are paused, have died or have completed."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..experiment.claim import is_complete
from ..experiment.state import State
from ..results.status import Status
from ..search.curve import Curve
from ..search.judging import Run, Verdict
from ..search.rule import Rule
from ..store.layout import Store
from ..store.races import RaceFolder, stored_races
from ..store.records import Agenda, Entrant
from ..worker.referee import judged, stored_curve, stored_run, verdict_of_all


def verdict_after(
    store: Store,
    grid: str,
    sig: str,
    races: Sequence[Mapping[str, Any]],
    verdicts: Callable[[str], Mapping[str, Verdict]],
) -> Verdict | None:
    """For an XP that is halted. `verdicts` has those of each of this grid's races."""

    def verdict_in(entrant: Entrant) -> Verdict | None:
        if entrant.grid == grid:
            return verdicts(entrant.race).get(sig)
        folder, rule = RaceFolder(store, entrant.grid, entrant.race), Rule(**entrant.rule)
        run_of = functools.cache(functools.partial(stored_run, store, rule))
        return judged(folder, rule, [entrant.team], run_of, only_looks=True).get(sig)

    return verdict_of_all(store, sig, [Entrant(**own) for own in races], verdict_in, [grid])


def verdicts_in_a_pass(store: Store, grid: str, agenda: Agenda) -> dict[str, dict[str, Verdict]]:
    """By race. It enters the XPs that could not enter themselves, such as those that have died."""

    def run_of(rule: Rule, sig: str) -> Run:
        if sig in agenda.queued or sig in agenda.held:
            return Run(lambda: Curve(rule))
        curve = stored_curve(files := store.xp(sig), rule)
        if sig in agenda.paused:
            return Run(curve)
        attempt = files.last_attempt()
        is_done = (
            is_complete(files.record_if_readable(), attempt) if attempt else files.dora_job_file()
        )
        return Run(curve, bool(is_done), not is_done)

    verdicts = {}
    for name, race in stored_races(store, grid).items():
        runs = functools.cache(functools.partial(run_of, rule := Rule(**race.rule)))
        verdicts[name] = judged(RaceFolder(store, grid, name), rule, race.teams, runs)
    return verdicts


def overran(store: Store, grid: str, statuses: Sequence[Status]) -> set[str]:
    """XPs that lost a race that pauses, and completed before the signal came.

    That is a matter of timing, which must not change the winner.
    """
    late, races = set(), stored_races(store, grid)
    for name, race in races.items():
        if (rule := Rule(**race.rule)).pause:
            runs = functools.cache(functools.partial(stored_run, store, rule))
            lost = judged(RaceFolder(store, grid, name), rule, race.teams, runs, only_looks=True)
            late |= {
                status.xp.sig
                for status in statuses
                if status.state is State.COMPLETED and (verdict := lost.get(status.xp.sig))
                if (attempt := status.facts.attempt) and attempt.race.get("overran")
                if verdict.is_final and attempt.race["reached"] > verdict.step
            }
    return late
