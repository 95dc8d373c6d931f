"""The values that a user gives a GridSampler or a PartialFixedSampler. They run as they are.

They are read from the sampler, not asked of it. A study would turn some into others, such as True
into 1, and does not tell when a grid is through.
"""

import functools
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..errors import UsageError
from ..experiment.values import unwrap
from .space import (
    Axis,
    Misfit,
    Point,
    Range,
    Space,
    Trial,
    choice_of,
    draw,
    point_at,
    point_of,
    size_of,
)


@dataclass(frozen=True)
class Given:
    sampler: Any = None
    """The one that picks all other values. With a grid there is none."""
    values: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """Those that each parameter may take."""
    fixed: Mapping[str, Any] = field(default_factory=dict)
    grid_names: Sequence[str] = ()
    grid: Sequence[Sequence[Any]] = ()
    """Each combination's values for `grid_names`, in the sampler's order."""

    def grid_points(self, space: Space, seed: int) -> Iterator[Point]:
        """Those that the space does not refuse."""
        for combination in self.grid:
            values = dict(zip(self.grid_names, combination, strict=True)) | dict(self.fixed)
            pick = functools.partial(_beyond_the_grid, f"{seed} {combination}")
            if point := point_of(pinned(space, values), pick):
                yield point

    def point_at(self, space: Space, params: Mapping[str, Any]) -> Point | None:
        """The point with these stored values, if it is one that the sampler could give."""
        nearest = {}
        for name, values in self.values.items():
            try:
                nearest[name] = choice_of(values, params[name])
            except (KeyError, Misfit):  # The point fits only if it does not use this parameter.
                nearest[name] = values[0]
        return point_at(pinned(space, nearest), params)


def given_by(sampler: Any) -> Given:
    kind = optuna_kind(sampler)
    if kind == "GridSampler":
        return Given(None, sampler._search_space, {}, sampler._param_names, sampler._all_grids)
    if kind == "PartialFixedSampler":
        base, fixed = given_by(sampler._base_sampler), sampler._fixed_params
        values = {name: [value] for name, value in fixed.items()}
        return replace(base, values={**base.values, **values}, fixed={**base.fixed, **fixed})
    return Given(sampler)


def optuna_kind(sampler: Any) -> str | None:
    """The name of its class, if that is Optuna's. A subclass may behave in any way."""
    kind = type(sampler)
    return kind.__name__ if kind.__module__.startswith("optuna.") else None


def pinned(space: Space, values: Mapping[str, Any]) -> Space:
    """The space in which these parameters have only these values."""

    def narrowed(trial: Trial) -> Mapping[str, Any] | None:
        def pick(name: str, axis: Axis) -> Any:
            if name in values:
                axis = [_on_axis(name, axis, values[name])]
            return trial.suggest(name, axis)

        return space(Trial(pick))

    return narrowed


def _on_axis(name: str, axis: Axis, value: Any) -> Any:
    """As in Optuna, a value may lie outside a range, but must be one of a list's."""
    try:
        if isinstance(axis, Range):
            return axis.fitted(unwrap(value))
        return value if callable(axis) else choice_of(axis, value)
    except Misfit:
        if isinstance(axis, Range):
            return unwrap(value)
        raise UsageError(
            f"The sampler gives {name}={value!r}, which is not among the space's choices {axis}. "
            "Add it there, or take it out of the sampler."
        ) from None


def _beyond_the_grid(seed: str, name: str, axis: Axis) -> Any:
    """Seeded by the combination, so that each one makes the same point whenever it is asked."""
    is_function = callable(axis) and not isinstance(axis, Range)
    if not (is_function or size_of(axis) == 1):
        raise UsageError(
            f"The space has {name}, and the GridSampler has no values for it. Add some."
        )
    return draw(axis, random.Random(f"{seed} {name}"))
