"""Asking one of Optuna's samplers for the next points. Its study is built anew each time.

The values that a user gives a GridSampler or a PartialFixedSampler are read from it, and run as
they are. A study would turn True into 1, and does not tell when a grid is through.
"""

import contextlib
import functools
import json
import math
import random
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..errors import UsageError, import_extra
from ..experiment.values import unwrap
from .given import Fixed, grid_points, optuna_kind, pinned, unfixed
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
Proposal = tuple[Point, Memo]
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
) -> Iterator[Proposal]:
    """New points, each with its memo, until the space is used up. Each then counts as running."""
    optuna = import_extra("optuna", "search")
    if not isinstance(sampler, optuna.samplers.BaseSampler | None):
        raise UsageError(
            f"`sampler` must be one of Optuna's, such as TPESampler(), not {sampler!r}."
        )
    sampler, fixed = unfixed(sampler)
    if optuna_kind(sampler) == "GridSampler":
        for point in filter(is_new, grid_points(space, sampler, fixed, seed)):
            yield point, {}
        return
    source = random.Random(f"{seed} {len(known)}")
    space = pinned(space, fixed)
    study = _Study(sampler, fixed, source, known)
    if not study.draws:
        asks = ASKS_OF_A_USERS_SAMPLER + DRAWS_FOR_EACH * len(known)
        seen: set[str] = set()
        while found := study.ask(space, asks, seen, is_new):
            yield found
        return
    # One with a seed of its own begins with the same points in each study.
    asks = ASKS + len(known) if sampler else ASKS
    seen = {result.point.key for result in known}
    drawn = ((point, Memo()) for point in drawn_points(space, source, seen) if is_new(point))
    while found := study.ask(space, asks, seen, is_new) or next(drawn, None):
        yield found
    # What is left of the space are the grid's other XPs. As trials, they stay in the grid.
    for result in known:
        left = point_at(space, as_stored(result.point.params))
        if left and is_new(left):
            yield left, {}


class _Study:
    """Optuna's, of the parameters that are not `fixed`."""

    def __init__(
        self, sampler: Any, fixed: Fixed, source: random.Random, known: Sequence[TrialResult]
    ) -> None:
        self._optuna = optuna = import_extra("optuna", "search")
        self._fixed = fixed
        self._source = source
        with self._quietly():
            seed = int(source.random() * 2**32)
            sampler = sampler or optuna.samplers.TPESampler(seed=seed, constant_liar=True)
            self._study = optuna.create_study(sampler=sampler)
            self._study.add_trials(list(map(self._frozen, known)))
        self.draws = _draws_at_random(sampler)

    def ask(self, space: Space, asks: int, seen: set[str], is_new: IsNew) -> Proposal | None:
        with self._quietly():
            for _ in range(asks):
                trial = self._study.ask()
                point = point_of(space, functools.partial(self._pick, trial))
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
        if self.draws:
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

    def _frozen(self, result: TrialResult) -> Any:
        optuna = self._optuna
        kinds = optuna.distributions
        params = {}
        distributions = {}
        for name, axis in result.point.axes.items():
            value = result.point.params[name]
            if name in self._fixed:
                continue
            if isinstance(axis, Range):
                kind = kinds.IntDistribution if axis.is_whole else kinds.FloatDistribution
                span = kind(*sorted([axis.low, axis.high]), axis.log, axis.step)
                distributions[name] = span
                params[name] = min(max(span.low, value), span.high)  # Its last step may end lower.
            elif not callable(axis):
                labels = _labels(axis)
                distributions[name] = kinds.CategoricalDistribution(labels)
                params[name] = labels[[choice is value for choice in axis].index(True)]
        # TPE ranks any complete trial above all pruned ones. Most others look only at the complete.
        if result.state == CRASHED and isinstance(self._study.sampler, optuna.samplers.TPESampler):
            result = result._replace(state="PRUNED")
        elif result.state == CRASHED:
            result = result._replace(state="COMPLETE", score=math.inf)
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
    def _quietly(self) -> Iterator[None]:
        """Optuna's messages are about a study that the user never sees."""
        logging = self._optuna.logging
        before = logging.get_verbosity()
        logging.set_verbosity(logging.ERROR)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                yield
        finally:
            logging.set_verbosity(before)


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
