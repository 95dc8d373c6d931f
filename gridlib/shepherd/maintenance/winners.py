"""The winners of a grid's choices, races and searches, from the store alone."""

import contextlib
from collections.abc import Collection, Iterator, Sequence

from ...errors import UsageError
from ...experiment.state import State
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
    objectives = stored_objectives(store, grid, statuses, outlook)
    won = set(order.winners or ())
    fields = list(_fields(store, grid))
    if order.winners is None:  # It was pulled, or launched before winners were recorded.
        won.update(sig for c in outlook.choices if not c.is_a_listing for sig in c.candidates)
        fields += [order.sigs] if any(objective.call for objective in objectives) else []
    for field in filter(won.copy().isdisjoint, map(set, fields)):
        rivals = [status for status in statuses if status.xp.sig in field]
        best = set() if order.has_hook else _best_by_any(rivals, objectives)
        won |= best or {status.xp.sig for status in rivals if status.state is State.COMPLETED}
    return won


def is_undecided(store: Store, grid: str, statuses: Sequence[Status]) -> bool:
    """Whether one of its completed XPs may yet become a winner."""
    outlook = outlook_of(store, grid)
    has_rivals_left = any(status.is_cancellable for status in statuses)
    return not outlook.is_whole or (has_rivals_left and any(_fields(store, grid)))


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
