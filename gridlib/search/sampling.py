"""Asking one of Optuna's samplers for the next points. Its study is built anew each time."""

import contextlib
import functools
import json
import random
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..errors import UsageError, import_extra
from .space import Axis, Point, Range, Space, as_stored, draw, drawn_points, point_of

ASKS = 20
"""After so many points in a row that have run already, the next is drawn at random."""


class Result(NamedTuple):
    """What a sampler is told of a trial."""

    point: Point
    state: str
    """The name of one of Optuna's TrialStates."""
    score: float | None = None
    """Less is better."""
    step: float = 0
    """Where it was stopped."""
    memo: Mapping[str, Any] = {}
    """What the sampler had noted on it, such as its generation."""


def proposals(
    space: Space, sampler: Any, seed: int, known: Sequence[Result], is_new: Callable[[Point], bool]
) -> Iterator[tuple[Point, dict[str, Any]]]:
    """New points, each with its memo, until the space is used up. Each then counts as running."""
    optuna = import_extra("optuna", "search")
    if not isinstance(sampler, optuna.samplers.BaseSampler | None):
        raise UsageError(
            f"`sampler` must be one of Optuna's, such as TPESampler(), not {sampler!r}."
        )
    source, seen = random.Random(f"{seed} {len(known)}"), {own.point.key for own in known}
    # A sampler with a seed of its own begins with the same points in each new study.
    asks = ASKS + (len(known) if sampler else 0)
    with _quietly(optuna):
        own_seed = int(source.random() * 2**32)
        sampler = sampler or optuna.samplers.TPESampler(seed=own_seed, constant_liar=True)
        study = optuna.create_study(sampler=sampler)
        study.add_trials([_frozen(optuna, result) for result in known])

    def asked() -> tuple[Point, dict[str, Any]] | None:
        for _ in range(asks):
            point = point_of(space, functools.partial(_pick, trial := study.ask(), source))
            if point and point.key not in seen and is_new(point):
                seen.add(point.key)
                return point, as_stored(study.get_trials(deepcopy=False)[-1].system_attrs)
            with contextlib.suppress(RuntimeError):  # A GridSampler that is through raises it.
                study.tell(trial, state=optuna.trial.TrialState.FAIL)
        return None

    # These two keep to a part of the space, which a random point would leave.
    is_bound = type(sampler).__name__ in ("GridSampler", "PartialFixedSampler")
    drawn = filter(is_new, () if is_bound else drawn_points(space, source, seen))
    while True:
        with _quietly(optuna):
            found = asked() or next(((point, {}) for point in drawn), None)
        if not found:
            return
        yield found


def _pick(trial: Any, source: random.Random, name: str, axis: Axis) -> Any:
    if isinstance(axis, Range):
        suggest = trial.suggest_int if axis.is_whole else trial.suggest_float
        return axis.rounded(
            suggest(name, *sorted([axis.low, axis.high]), step=axis.step, log=axis.log)
        )
    if callable(axis):
        return draw(axis, source)
    labels = _labels(axis)
    return axis[labels.index(trial.suggest_categorical(name, labels))]


def _labels(values: list[Any]) -> list[Any]:
    """Optuna takes only simple values, and cannot tell 1 from True."""
    stored = as_stored(values)
    is_simple = not any(isinstance(value, list | dict) for value in stored)
    return (
        stored if is_simple and len(set(stored)) == len(stored) else list(map(json.dumps, stored))
    )


def _frozen(optuna: Any, result: Result) -> Any:
    kinds, params, distributions = optuna.distributions, {}, {}
    for name, axis in result.point.axes.items():
        value = result.point.params[name]
        if isinstance(axis, Range):
            kind = kinds.IntDistribution if axis.is_whole else kinds.FloatDistribution
            distributions[name] = kind(*sorted([axis.low, axis.high]), axis.log, axis.step)
            params[name] = value
        elif not callable(axis):
            distributions[name] = kinds.CategoricalDistribution(labels := _labels(axis))
            params[name] = next(a for a, own in zip(labels, axis, strict=True) if own is value)
    was_stopped = result.state == "PRUNED" and result.score is not None
    return optuna.trial.create_trial(
        state=optuna.trial.TrialState[result.state],
        value=result.score,
        params=params,
        distributions=distributions,
        intermediate_values={round(result.step): result.score} if was_stopped else {},
        system_attrs=dict(result.memo),
    )


@contextlib.contextmanager
def _quietly(optuna: Any) -> Iterator[None]:
    """Its messages are about a study that the user never sees."""
    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        optuna.logging.set_verbosity(before)
