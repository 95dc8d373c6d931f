"""The next points of a search: its sampler's, and random ones once that has no new point.

The values that a user gives a GridSampler or a PartialFixedSampler are read from it, and run as
they are. A study would turn True into 1, and does not tell when a grid is through.
"""

import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from ..errors import UsageError, import_extra
from .given import grid_points, optuna_kind, pinned, unfixed
from .space import DRAWS_FOR_EACH, Point, Space, as_stored, drawn_points, point_at
from .study import MOST_SKIPPED, Notes, SamplerState, Study, TrialResult

ASKS_OF_A_USERS_SAMPLER = 1000
"""Nothing may stand in for such a sampler, so the search ends when it has no new point."""


class Proposal(NamedTuple):
    point: Point
    notes: Notes
    state: SamplerState
    """The sampler's, with which the next study goes on."""


def proposals(
    space: Space,
    sampler: Any,
    seed: int,
    known: Sequence[TrialResult],
    is_new: Callable[[Point], bool],
    state: SamplerState,
) -> Iterator[Proposal]:
    """New points, until the space is used up. Each then counts as running."""
    optuna = import_extra("optuna", "search")
    if not isinstance(sampler, optuna.samplers.BaseSampler | None):
        raise UsageError(
            f"`sampler` must be one of Optuna's, such as TPESampler(), not {sampler!r}."
        )
    sampler, fixed = unfixed(sampler)
    if optuna_kind(sampler) == "GridSampler":
        for point in filter(is_new, grid_points(space, sampler, fixed, seed)):
            yield Proposal(point, {}, {})
        return
    space = pinned(space, fixed)
    study = Study(space, sampler, fixed, seed)
    study.resume(known, state)
    if not study.draws:
        while found := study.ask(ASKS_OF_A_USERS_SAMPLER + DRAWS_FOR_EACH * len(known), is_new):
            yield Proposal(*found, study.state)
        return
    # Without its state, a sampler that has a seed begins with the points that it gave before.
    asks = MOST_SKIPPED + 1 + (0 if state else len(known))
    for point, notes in _asked_or_drawn(study, space, asks, seed, known, is_new):
        yield Proposal(point, notes, study.state)


def _asked_or_drawn(
    study: Study,
    space: Space,
    asks: int,
    seed: int,
    known: Sequence[TrialResult],
    is_new: Callable[[Point], bool],
) -> Iterator[tuple[Point, Notes]]:
    seen = {result.point.key for result in known}
    source = random.Random(f"{seed} {len(known)} drawn")
    drawn = ((point, Notes()) for point in drawn_points(space, source, seen) if is_new(point))
    while found := study.ask(asks, lambda p: p.key not in seen and is_new(p)) or next(drawn, None):
        seen.add(found[0].key)
        yield found
    # What is left of the space are the grid's other XPs. As trials, they stay in the grid.
    for result in known:
        left = point_at(space, as_stored(result.point.params))
        if left and is_new(left):
            yield left, {}
