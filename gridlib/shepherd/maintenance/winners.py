"""The winners of a grid's choices, races and searches, from the store alone."""

import contextlib
from collections.abc import Collection, Iterator, Sequence

from ...errors import UsageError
from ...experiment.state import RETRIABLE, State
from ...ranking.configs import by_main, configs_of, fitting_over, runs_of
from ...ranking.objective import Objective
from ...ranking.rank import rank
from ...status.outlook import outlook_of
from ...status.status import Status
from ...store.layout import Store
from ...store.races import stored_races
from ...tables.measure.metrics import metrics_of
from ..declare.candidates import configs_among
from ..lookup import stored_objectives


def winners_of(store: Store, grid: str, statuses: Sequence[Status]) -> set[str]:
    """With all their seeds. Where the store cannot tell who has won, all who may have."""
    order = store.grid(grid).read()
    outlook = outlook_of(store, grid)
    objectives = stored_objectives(order, statuses, outlook)
    won = set(order.winners or ())
    fields = list(_fields(store, grid))
    if order.winners is None:  # It was pulled, or launched before winners were recorded.
        won.update(sig for choice in outlook.contests for sig in choice.candidates)
        fields += [order.sigs] if any(objective.call for objective in objectives) else []
    chosen = frozenset(won)
    for field in map(set, fields):
        rivals = [status for status in statuses if status.xp.sig in field]
        best = _best_by_any(rivals, objectives)
        if chosen.isdisjoint(field) and (order.has_hook or not best):
            best = _completed(rivals)
        won |= best
    return won


def contenders_of(
    store: Store, grid: str, statuses: Sequence[Status], given_up: Collection[str]
) -> set[str]:
    """The XPs that may yet win. `given_up` are the states of XPs that will not be retried."""
    outlook = outlook_of(store, grid)
    folder = store.agenda(grid)
    agenda = folder.is_open() and folder.read_if_whole()
    may_resume = agenda and agenda.has_pauses
    sigs = {status.xp.sig for status in statuses if may_resume and status.state is State.STOPPED}
    has_rivals_left = any(status.is_cancellable for status in statuses)
    if not outlook.is_whole or (has_rivals_left and any(_fields(store, grid))):
        return sigs | _completed(statuses)
    failed = (status for status in statuses if status.state in RETRIABLE)
    to_retry = {status.xp.sig for status in failed if status.state.value not in given_up}
    objectives = stored_objectives(store.grid(grid).read(), statuses, outlook) if to_retry else []
    for objective in objectives:
        for runs in by_main(runs_of(status.xp for status in statuses)):
            configs = configs_of(runs, fitting_over(objective.over, runs))
            seeds = ({run.sig for run in config} for config in configs)
            sigs.update(*(own for own in seeds if own & to_retry))
    return sigs & {s.xp.sig for s in statuses if s.state in (State.COMPLETED, State.STOPPED)}


def _completed(statuses: Sequence[Status]) -> set[str]:
    return {status.xp.sig for status in statuses if status.state is State.COMPLETED}


def _fields(store: Store, grid: str) -> Iterator[Collection[str]]:
    """The XPs of each race and of each search."""
    yield from (race.members for race in stored_races(store, grid).values())
    proposals = store.read_proposals(grid)
    yield from (proposals.sigs_of(log) for log in proposals.searches if not log.get("is_replaced"))


def _best_by_any(rivals: Sequence[Status], objectives: Sequence[Objective]) -> set[str]:
    done = [status for status in rivals if status.state is State.COMPLETED]
    best = set()
    for objective in objectives:
        with contextlib.suppress(UsageError):  # It may be the objective of other XPs.
            values = map(objective.value_in, metrics_of(done, None, objective))
            scores = {status.xp.sig: value for status, value in zip(done, values, strict=True)}
            configs = configs_among(rivals, objective.over)
            ranking = rank([[scores.get(s.xp.sig) for s in runs] for runs in configs], objective)
            best |= {status.xp.sig for place in ranking.best[:1] for status in configs[place]}
    return best
