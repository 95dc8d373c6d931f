"""Judging XPs that have no supervisor: those that are paused, have died or have completed."""

import functools

from ...experiment.attempt.claim import is_complete
from ...status.status import Status
from ...stopping.curve import Curve
from ...stopping.judging import Run, Verdict
from ...stopping.rule import Rule
from ...store.agenda import Agenda
from ...store.layout import Store
from ...store.races import Entrant, RaceFolder, stored_races
from ...worker.racing.halting import halt_of
from ...worker.racing.referee import judged, stored_curve, stored_run, verdict_of_all


def decide_paused(store: Store, grid: str, agenda: Agenda) -> list[str]:
    """The grid's paused XPs that need wait no longer.

    It enters the XPs that could not enter themselves, such as those that have died.
    """

    def run_of(rule: Rule, sig: str) -> Run:
        if sig in agenda.queued or sig in agenda.held:
            return Run(lambda: Curve(rule))
        curve = stored_curve(files := store.xp(sig), rule)
        if sig in agenda.paused:
            return Run(curve)
        attempt = files.last_attempt()
        ran_in_dora = not attempt and bool(files.dora_job_file())
        has_completed = ran_in_dora or is_complete(files.record_if_readable(), attempt)
        return Run(curve, has_completed, has_failed=not has_completed)

    waiting = set[str]()
    for name, race in stored_races(store, grid).items():
        runs = functools.cache(functools.partial(run_of, rule := Rule(**race.rule)))
        verdicts = judged(RaceFolder(store, grid, name), rule, race.teams, runs)
        waiting.update(sig for sig, verdict in verdicts.items() if not verdict.is_final)
    return [sig for sig in agenda.paused if sig not in waiting and store.grid(grid).holds(sig)]


def halts_again(status: Status) -> bool:
    """Whether a paused XP's own supervisor would halt it at once. If so, that is recorded."""
    store, sig, facts = status.xp.store, status.xp.sig, status.facts
    assert facts.record and facts.attempt
    entrants = [Entrant(**own) for own in facts.record.races]
    verdict = verdict_of_all(store, sig, entrants, functools.partial(stored_verdict, store, sig))
    if verdict:
        halt_of(verdict, facts.attempt.number).write(status.xp.files.halt_file)
    return bool(verdict)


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
