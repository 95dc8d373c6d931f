"""The values that a user has given a sampler: those of its grid, and those that it fixes."""

import contextlib
import functools
import random
from collections.abc import Iterator, Mapping, Sequence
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

Fixed = dict[str, Any]


def unfixed(sampler: Any) -> tuple[Any, Fixed]:
    """The sampler that picks the values which are not fixed, and the fixed ones."""
    if optuna_kind(sampler) != "PartialFixedSampler":
        return sampler, {}
    base, fixed = unfixed(sampler._base_sampler)
    return base, {**fixed, **sampler._fixed_params}


def given_values(sampler: Any) -> dict[str, Sequence[Any]]:
    """Those that each parameter may take."""
    base, fixed = unfixed(sampler)
    grid = base._search_space if optuna_kind(base) == "GridSampler" else {}
    return grid | {name: [value] for name, value in fixed.items()}


def grid_points(space: Space, grid: Any, fixed: Fixed, seed: int) -> Iterator[Point]:
    """Those of a GridSampler that the space does not refuse, in the sampler's order."""
    for combination in grid._all_grids:
        values = dict(zip(grid._param_names, combination, strict=True)) | fixed
        pick = functools.partial(_beyond_the_grid, f"{seed} {combination}")
        point = point_of(pinned(space, values), pick)
        if point:
            yield point


def given_point(space: Space, sampler: Any, params: Mapping[str, Any]) -> Point | None:
    """The point with these stored values, if it is one that the sampler could give."""
    nearest = {}
    for name, values in given_values(sampler).items():
        try:
            nearest[name] = choice_of(values, params[name])
        except (KeyError, Misfit):  # The point fits only if it does not use this parameter.
            nearest[name] = values[0]
    return point_at(pinned(space, nearest), params)


def optuna_kind(sampler: Any) -> str | None:
    """The name of its class, if that is Optuna's. A subclass may behave in any way."""
    kind = type(sampler)
    return kind.__name__ if kind.__module__.startswith("optuna.") else None


def pinned(space: Space, values: Mapping[str, Any]) -> Space:
    """The space in which these parameters have only these values."""
    if not values:
        return space

    def suggest(trial: Trial, name: str, axis: Axis) -> Any:
        if name in values:
            axis = [_on_axis(name, axis, values[name])]
        return trial.suggest(name, axis)

    return lambda trial: space(Trial(functools.partial(suggest, trial)))


def _on_axis(name: str, axis: Axis, value: Any) -> Any:
    """As in Optuna, a value may lie outside a range, but must be one of a list's."""
    if isinstance(axis, Range):
        with contextlib.suppress(Misfit):
            return axis.fitted(unwrap(value))
        return unwrap(value)
    try:
        return value if callable(axis) else choice_of(axis, value)
    except Misfit:
        raise UsageError(
            f"The sampler gives {name}={value!r}, which is not among the space's choices {axis}. "
            "Add it there, or take it out of the sampler."
        ) from None


def _beyond_the_grid(seed: str, name: str, axis: Axis) -> Any:
    """Seeded by the combination, so that each one makes the same point whenever it is asked."""
    if isinstance(axis, Range | list) and size_of(axis) != 1:
        raise UsageError(
            f"The space has {name}, and the GridSampler has no values for it. Add some."
        )
    return draw(axis, random.Random(f"{seed} {name}"))
