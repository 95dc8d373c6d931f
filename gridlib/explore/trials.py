"""`launcher.search`: from its arguments to the XPs that have been proposed so far."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast, overload

from ..errors import UsageError
from ..experiment.core import Experiment
from ..experiment.xp import XP, experiment_of
from ..mains.base import flat
from ..ranking.objective import Objective
from ..search.given import given_values
from ..search.space import as_space, example_of
from ..text import count
from .best import best_of
from .binding import Binding
from .declaration import MAX_XPS, Declaration, Found, Race, Search
from .undecided import LaterTrials, Undecided

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ..keywords import BestKeywords

MOST_TRIALS = MAX_XPS // 100
"""A sampler looks at all earlier trials for each new one."""


class Trials(Sequence[XP]):
    """A search's XPs, in the order in which they were proposed.

    While more are to come, the last stands for those, and is like an undecided `best`.
    """

    def __init__(
        self, declaration: Declaration, objective: Objective, xps: list[XP], race: Race | None
    ) -> None:
        self._declaration = declaration
        self._objective = objective
        self._xps = xps
        self._race = race

    @overload
    def __getitem__(self, index: int) -> XP: ...

    @overload
    def __getitem__(self, index: slice) -> list[XP]: ...

    def __getitem__(self, index: int | slice) -> XP | list[XP]:
        if isinstance(index, int) and index >= len(self) and isinstance(self._xps[-1], Undecided):
            return self._xps[-1]
        return self._xps[index]

    def __iter__(self) -> Iterator[XP]:
        return iter(self._xps)

    def __len__(self) -> int:
        return len(self._xps)

    @overload
    def best(self, *, top: int, **how: Unpack[BestKeywords]) -> list[XP]: ...

    @overload
    def best(self, *, top: None = None, **how: Unpack[BestKeywords]) -> XP: ...

    def best(self, *, top: int | None = None, **how: Unpack[BestKeywords]) -> XP | list[XP]:
        """`Launcher.best` of the trials, by the search's metric, once the search has ended."""
        if self._race:
            self._race.has_best = True
        metric = self._objective.metric
        return best_of(self._declaration, self._xps, metric, top, how, self._objective)


def declare_search(
    binding: Binding,
    space: Any,
    objective: Objective,
    trials: Any,
    parallel: int,
    sampler: Any = None,
    seed: int = 0,
) -> Trials:
    def build(point: Mapping[str, Any]) -> Experiment:
        return experiment_of(binding.get_xp(flat(point)))

    declaration = binding.declaration
    race = binding.open_race
    search = Search(as_space(space), objective, trials, parallel, sampler, seed, build)
    _check(search, space)
    declaration.notes += _likely_slips(space)
    example = binding.get_xp(flat(example_of(search.space).values))
    if isinstance(example, Undecided):
        found = Found([], trials, example.why, example.is_blocked)
        example = cast(XP, example.example)
    else:
        found = declaration.search(declaration, search)
        if race and not found.is_blocked:
            race.to_come += found.to_come
    xps = [binding.declare(flat(point)) for point in found.points]
    if found.to_come:
        declaration.end_certainty()
        text = f"({count(found.to_come, 'more trial' if xps else 'trial')})"
        later = LaterTrials(text, found.why_later, found.is_blocked, example)
        xps.append(binding.add_undecided(later, text))
    return Trials(declaration, objective, xps, race)


def _check(search: Search, space: object) -> None:
    for name, value in (("trials", search.trials), ("parallel", search.parallel)):
        if type(value) is not int or not 0 < value <= MOST_TRIALS:
            raise UsageError(
                f"A search needs `{name}`, as in search(space, trials=20, parallel=4). "
                f"`{name}` must be a number from 1 to {MOST_TRIALS:,}, not {value!r}."
            )
    if type(search.seed) is not int:
        raise UsageError(f"`seed` must be a whole number, not {search.seed!r}.")
    for name in given_values(search.sampler):
        if isinstance(space, Mapping) and name not in space:
            raise UsageError(
                f"The sampler gives values for {name}, which the space does not have. Add it "
                "there, or take it out of the sampler."
            )


def _likely_slips(space: object) -> Iterator[str]:
    for name, axis in space.items() if isinstance(space, Mapping) else ():
        if isinstance(axis, tuple) and len(axis) == 2 and float in map(type, axis):
            yield f"The axis {name} is a choice of two values. For a range: sweep.uniform{axis}"
