"""Optuna's study, built anew from what is logged so that it goes on as if it had never stopped."""

import contextlib
import copy
import functools
import hashlib
import json
import math
import random
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..errors import UsageError, import_extra
from ..experiment.values import unwrap
from .given import Fixed, optuna_kind
from .sampler_state import MOST_SEED, generators_of, restore, states_of
from .space import Axis, Misfit, Point, Range, Space, as_stored, draw, point_of, stored_value

CRASHED = "CRASHED"
MOST_SKIPPED = 20
"""So many asks that gave nothing to run are logged with a trial. Any more are forgotten."""

Notes = dict[str, Any]
"""What a later study needs of a trial: its `unrounded` values, the sampler's `memo` on it, such as
its generation, and the asks that were `skipped` before it. Each of those has notes and `params`."""
SamplerState = Mapping[str, Any]
"""Its `random` generators, what it has `kept` in the study, and the `digest` of that study."""


class TrialResult(NamedTuple):
    """What a sampler is told of a trial."""

    point: Point
    state: str
    """CRASHED, or the name of one of Optuna's TrialStates."""
    score: float | None = None
    """Less is better."""
    step: float = 0
    """Where it was stopped."""
    notes: Mapping[str, Any] = {}


class Study:
    """Of the parameters that are not `fixed`. It leaves the user's sampler as it was."""

    def __init__(self, space: Space, sampler: Any, fixed: Fixed, seed: int) -> None:
        self._optuna = optuna = import_extra("optuna", "search")
        self._space = space
        self._fixed = fixed
        self._seed = seed
        self._by_point: dict[str, TrialResult] = {}
        """The result of each point that has run, or runs."""
        self._storage = optuna.storages.InMemoryStorage()
        with self._quietly():
            if sampler is None:
                sampler = optuna.samplers.TPESampler(seed=seed & MOST_SEED, constant_liar=True)
            with contextlib.suppress(TypeError):  # A user's own may hold what cannot be copied.
                sampler = copy.deepcopy(sampler)
            self._study = optuna.create_study(storage=self._storage, sampler=sampler)
        self._id = self._storage.get_study_id_from_name(self._study.study_name)
        self._generators = generators_of(sampler)
        self.draws = _draws_at_random(sampler)

    def resume(self, known: Sequence[TrialResult], state: SamplerState) -> None:
        self._by_point = {result.point.key: result for result in known}
        with self._quietly():
            for result in known:
                skipped = map(self._skipped_again, result.notes.get("skipped", ()))
                self._study.add_trials(map(self._frozen, [*skipped, result]))
        if state:
            restore(self._generators, state["random"])
        # Anything but a counter may name trials by their numbers, which shift if one has left.
        is_unchanged = state.get("digest") == self._digest
        for name, value in state.get("kept", {}).items():
            if is_unchanged or type(value) is int:
                self._storage.set_study_system_attr(self._id, name, value)

    @property
    def state(self) -> SamplerState:
        return {
            "random": states_of(self._generators),
            "kept": as_stored(self._storage.get_study_system_attrs(self._id)),
            "digest": self._digest,
        }

    @property
    def _digest(self) -> str:
        params = [trial.params for trial in self._study.get_trials(deepcopy=False)]
        return hashlib.sha1(json.dumps(as_stored(params)).encode()).hexdigest()

    def ask(self, asks: int, is_new: Callable[[Point], bool]) -> tuple[Point, Notes] | None:
        """The first new point. Until then the sampler is told what Optuna's own loop would tell."""
        skipped: list[Notes] = []
        source = random.Random(f"{self._seed} {len(self._by_point)}")
        with self._quietly():
            for _ in range(asks):
                trial = self._study.ask()
                point, picked = self._picked(functools.partial(self._pick, trial, source))
                notes = self._notes(trial, picked)
                if point and is_new(point):
                    self._by_point[point.key] = TrialResult(point, "RUNNING")
                    is_logged = 0 < len(skipped) <= MOST_SKIPPED
                    return point, notes | ({"skipped": skipped} if is_logged else {})
                skipped.append({"params": as_stored(picked.params), **notes})
                try:
                    self._tell(trial, self._instead_of_a_run(point, picked))
                except RuntimeError:  # A sampler that is through calls study.stop(), which raises.
                    break
        return None

    def _picked(self, pick: Callable[[str, Axis], Any]) -> tuple[Point | None, Point]:
        """The point, unless the space refuses it, and what was picked in any case."""
        picked = Point({}, {}, {})

        def noting(name: str, axis: Axis) -> Any:
            picked.params[name] = pick(name, axis)
            picked.axes[name] = axis
            return picked.params[name]

        return point_of(self._space, noting), picked

    def _instead_of_a_run(self, point: Point | None, picked: Point) -> TrialResult:
        """A refused point was pruned, and a repeated one has the result that it had before."""
        if not point:
            return TrialResult(picked, "PRUNED")
        return self._by_point.get(point.key, TrialResult(point, "FAIL"))._replace(point=point)

    def _skipped_again(self, notes: Notes) -> TrialResult:
        point, picked = self._picked(functools.partial(stored_value, notes["params"]))
        if picked.params.keys() != notes["params"].keys():  # The space has changed since.
            return TrialResult(picked, "FAIL")
        return self._instead_of_a_run(point, picked)._replace(notes=notes)

    def _notes(self, trial: Any, picked: Point) -> Notes:
        ranges = [name for name, axis in picked.axes.items() if isinstance(axis, Range)]
        asked = self._study.get_trials(deepcopy=False)[-1]
        values = {name: unwrap(asked.params[name]) for name in ranges}
        unrounded = {name: value for name, value in values.items() if value != picked.params[name]}
        notes = {"unrounded": unrounded, "memo": as_stored(asked.system_attrs)}
        return {name: note for name, note in notes.items() if note}

    def _pick(self, trial: Any, source: random.Random, name: str, axis: Axis) -> Any:
        if isinstance(axis, Range):
            return self._pick_number(trial, name, axis)
        if callable(axis):
            return draw(axis, source)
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

    def _tell(self, trial: Any, result: TrialResult) -> None:
        frozen = self._frozen(result)
        for step, score in frozen.intermediate_values.items():
            trial.report(score, step)
        if result.state != "RUNNING":
            value = None if frozen.intermediate_values else frozen.value
            self._study.tell(trial, value, frozen.state)

    def _frozen(self, result: TrialResult) -> Any:
        optuna = self._optuna
        # TPE ranks any complete trial above all pruned ones. Most others look only at the complete.
        if result.state == CRASHED and isinstance(self._study.sampler, optuna.samplers.TPESampler):
            result = result._replace(state="PRUNED")
        elif result.state == CRASHED:
            result = result._replace(state="COMPLETE", score=math.inf)
        was_stopped = result.state == "PRUNED" and result.score is not None
        params, distributions = self._as_suggested(result)
        return optuna.trial.create_trial(
            state=optuna.trial.TrialState[result.state],
            value=result.score,
            params=params,
            distributions=distributions,
            intermediate_values={round(result.step): result.score} if was_stopped else {},
            system_attrs=dict(result.notes.get("memo", {})),
        )

    def _as_suggested(self, result: TrialResult) -> tuple[dict[str, Any], dict[str, Any]]:
        """The sampler's own values, and their distributions."""
        kinds = self._optuna.distributions
        unrounded = result.notes.get("unrounded", {})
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
                # The range may have got steps since, between which the unrounded value lies.
                if not axis.step or math.isclose(unrounded.get(name, value), value):
                    value = unrounded.get(name, value)
                params[name] = min(max(span.low, value), span.high)  # Its last step may end lower.
            elif not callable(axis):
                labels = _labels(axis)
                distributions[name] = kinds.CategoricalDistribution(labels)
                params[name] = labels[[choice is value for choice in axis].index(True)]
        return params, distributions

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
