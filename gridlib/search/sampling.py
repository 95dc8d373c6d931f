"""Asking one of Optuna's samplers for the next points. Its study is built anew each time."""

import contextlib
import functools
import json
import math
import random
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..errors import UsageError, import_extra
from ..experiment.values import unwrap
from .given import Given, given_by, optuna_kind, pinned
from .space import (
    DRAWS_FOR_EACH,
    Axis,
    Misfit,
    Point,
    Range,
    Space,
    as_stored,
    draw,
    drawn_points,
    point_at,
    point_of,
)

ASKS = 20
"""After so many points in a row that cannot run, Optuna's samplers give way to a random draw."""
ASKS_OF_A_USERS_SAMPLER = 1000
"""Nothing may stand in for such a sampler, so the search ends when it has no new point."""

CRASHED = "CRASHED"

Memo = dict[str, Any]
IsNew = Callable[[Point], bool]


class TrialResult(NamedTuple):
    """What a sampler is told of a trial."""

    point: Point
    state: str
    """CRASHED, or the name of one of Optuna's TrialStates."""
    score: float | None = None
    """Less is better."""
    step: float = 0
    """Where it was stopped."""
    memo: Mapping[str, Any] = {}
    """What the sampler had noted on it, such as its generation."""


def proposals(
    space: Space, sampler: Any, seed: int, known: Sequence[TrialResult], is_new: IsNew
) -> Iterator[tuple[Point, Memo]]:
    """New points, each with its memo, until the space is used up. Each then counts as running."""
    optuna = import_extra("optuna", "search")
    if not isinstance(sampler, optuna.samplers.BaseSampler | None):
        raise UsageError(
            f"`sampler` must be one of Optuna's, such as TPESampler(), not {sampler!r}."
        )
    given = given_by(sampler)
    if given.grid_names:
        return ((point, {}) for point in given.grid_points(space, seed) if is_new(point))
    return _Study(optuna, space, given, seed, known).proposals(is_new)


class _Study:
    """Optuna's, of the parameters that are not fixed."""

    def __init__(
        self, optuna: Any, space: Space, given: Given, seed: int, known: Sequence[TrialResult]
    ) -> None:
        self._optuna = optuna
        self._space = pinned(space, given.fixed)
        self._fixed = given.fixed
        self._known = known
        self._source = random.Random(f"{seed} {len(known)}")
        default_seed = int(self._source.random() * 2**32)
        with _quietly(optuna):
            default = optuna.samplers.TPESampler(seed=default_seed, constant_liar=True)
            self._study = optuna.create_study(sampler=given.sampler or default)
            is_tpe = isinstance(self._study.sampler, optuna.samplers.TPESampler)
            results = (_ranked_last_if_crashed(result, is_tpe) for result in known)
            self._study.add_trials([_frozen(optuna, result, given.fixed) for result in results])
        self._draws = _draws_at_random(self._study.sampler)
        self._asks = ASKS
        if given.sampler:  # One with a seed of its own begins with the same points in each study.
            self._asks += len(known)

    def proposals(self, is_new: IsNew) -> Iterator[tuple[Point, Memo]]:
        if self._draws:
            yield from self._until_the_space_is_used_up(is_new)
            return
        asks = ASKS_OF_A_USERS_SAMPLER + DRAWS_FOR_EACH * len(self._known)
        seen: set[str] = set()
        while found := self._ask(asks, seen, is_new):
            yield found

    def _until_the_space_is_used_up(self, is_new: IsNew) -> Iterator[tuple[Point, Memo]]:
        seen = {result.point.key for result in self._known}
        drawn = filter(is_new, drawn_points(self._space, self._source, seen))
        while True:
            if found := self._ask(self._asks, seen, is_new):
                yield found
            elif point := next(drawn, None):
                yield point, {}
            else:
                break
        # What is left of the space are the grid's other XPs. As trials, they stay in the grid.
        for result in self._known:
            point = point_at(self._space, as_stored(result.point.params))
            if point and is_new(point):
                yield point, {}

    def _ask(self, asks: int, seen: set[str], is_new: IsNew) -> tuple[Point, Memo] | None:
        with _quietly(self._optuna):
            for _ in range(asks):
                trial = self._study.ask()
                point = point_of(self._space, functools.partial(self._pick, trial))
                if point and point.key not in seen:
                    seen.add(point.key)
                    if is_new(point):
                        asked = self._study.get_trials(deepcopy=False)[-1]
                        return point, as_stored(asked.system_attrs)
                try:
                    self._study.tell(trial, state=self._optuna.trial.TrialState.FAIL)
                except RuntimeError:  # A sampler that is through calls study.stop(), which raises.
                    break
        return None

    def _pick(self, trial: Any, name: str, axis: Axis) -> Any:
        if isinstance(axis, Range):
            return self._pick_number(trial, name, axis)
        if callable(axis):
            return draw(axis, self._source)
        if name in self._fixed:
            return axis[0]
        labels = _labels(axis)
        return axis[labels.index(trial.suggest_categorical(name, labels))]

    def _pick_number(self, trial: Any, name: str, axis: Range) -> float:
        suggest = trial.suggest_int if axis.is_whole else trial.suggest_float
        value = suggest(name, *sorted([axis.low, axis.high]), step=axis.step, log=axis.log)
        if self._draws:
            return axis.rounded(value)
        exact = unwrap(trial.params[name])  # suggest_int has cut off any fraction.
        try:
            return axis.fitted(exact)
        except Misfit:
            steps = f" in steps of {axis.step}" if axis.step else ""
            raise UsageError(
                f"The sampler gives {name}={exact!r}, but the space has {axis.low} to "
                f"{axis.high}{steps}. Change one of the two."
            ) from None


def _ranked_last_if_crashed(result: TrialResult, is_tpe: bool) -> TrialResult:
    """TPE ranks any complete trial above all pruned ones. Most others look only at the complete."""
    if result.state != CRASHED:
        return result
    if is_tpe:
        return result._replace(state="PRUNED")
    return result._replace(state="COMPLETE", score=math.inf)


def _draws_at_random(sampler: Any) -> bool:
    """Whether any value would do as well as a near one. Of other samplers that is not known."""
    helpers = [value for value in vars(sampler).values() if hasattr(value, "sample_independent")]
    is_random = optuna_kind(sampler) not in (None, "GridSampler", "PartialFixedSampler")
    return is_random and all(map(_draws_at_random, helpers))


def _labels(values: list[Any]) -> list[Any]:
    """Optuna takes only simple values, and cannot tell 1 from True."""
    stored = as_stored(values)
    is_simple = not any(isinstance(value, list | dict) for value in stored)
    if is_simple and len(set(stored)) == len(stored):
        return list(stored)
    return list(map(json.dumps, stored))


def _frozen(optuna: Any, result: TrialResult, fixed: Collection[str]) -> Any:
    kinds = optuna.distributions
    params = {}
    distributions = {}
    for name, axis in result.point.axes.items():
        value = result.point.params[name]
        if name in fixed:
            continue
        if isinstance(axis, Range):
            kind = kinds.IntDistribution if axis.is_whole else kinds.FloatDistribution
            distributions[name] = span = kind(*sorted([axis.low, axis.high]), axis.log, axis.step)
            params[name] = min(max(span.low, value), span.high)  # Its last step may end lower.
        elif not callable(axis):
            labels = _labels(axis)
            distributions[name] = kinds.CategoricalDistribution(labels)
            params[name] = labels[[choice is value for choice in axis].index(True)]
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
