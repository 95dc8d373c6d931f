"""`launcher.search`: from its arguments to the XPs that have been proposed so far."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, overload

from ..errors import UsageError
from ..experiment.xp import XP
from ..ranking.objective import Objective
from ..search.given import given_by
from ..text import count
from .best import best_of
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
        options = with_defaults(how, self._objective)
        return best_of(self._declaration, self._xps, self._objective.metric, top, options)


def with_defaults(how: Mapping[str, Any], objective: Objective) -> dict[str, Any]:
    """The options of a call on a race or a search, whose objective has those that are not given."""
    given = {name: value for name, value in how.items() if value is not None}
    return {"over": objective.over, "at": objective.at} | given


def check_search(search: Search, space: object) -> None:
    for name, value in (("trials", search.trials), ("parallel", search.parallel)):
        if value is None:
            raise UsageError(
                f"A search needs `{name}`, as in search(space, trials=20, parallel=4)."
            )
        if type(value) is not int or not 0 < value <= MOST_TRIALS:
            raise UsageError(f"`{name}` must be a number from 1 to {MOST_TRIALS:,}, not {value!r}.")
    if type(search.seed) is not int:
        raise UsageError(f"`seed` must be a whole number, not {search.seed!r}.")
    for name in given_by(search.sampler).values:
        if isinstance(space, Mapping) and name not in space:
            raise UsageError(
                f"The sampler gives values for {name}, which the space does not have. Add it "
                "there, or take it out of the sampler."
            )


def likely_slips(space: object) -> Iterator[str]:
    for name, axis in space.items() if isinstance(space, Mapping) else ():
        if isinstance(axis, tuple) and len(axis) == 2 and float in map(type, axis):
            yield f"The axis {name} is a choice of two values. For a range: sweep.uniform{axis}"


def later_trials(found: Found, example: XP) -> LaterTrials:
    text = f"({count(found.to_come, 'more trial' if found.points else 'trial')})"
    return LaterTrials(text, found.why_later, found.is_blocked, example)
