"""One at a time, a search proposes the points of Optuna's own loop, less repeats and refusals."""

import functools
import json
import random

import pytest

from gridlib import sweep
from gridlib.search.sampling import proposals
from gridlib.search.space import Range, as_space, point_of
from gridlib.search.study import TrialResult

from ..stopping.racer import racing

pytestmark = pytest.mark.filterwarnings("ignore")

MIXED = {"x": sweep.uniform(0, 10), "lr": sweep.log_uniform(1e-4, 1), "kind": ["a", "b", "c"]}
REPEATING = {"x": sweep.integers(0, 9), "lr": sweep.uniform(0, 0.7, step=0.1)}


def refusing(trial):
    import optuna

    if trial.suggest_float("x", 0, 10) > 7:
        raise optuna.TrialPruned
    if trial.suggest_categorical("kind", ["a", "b"]) == "a":
        trial.suggest_float("lr", 1e-4, 1, log=True)


@pytest.fixture
def kinds():
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    return optuna.samplers


def loss_of(values):
    return abs(values["x"] - 3) + values.get("lr", 0.5) + (values.get("kind") == "b")


def by_optuna(space, sampler, trials, loss=loss_of):
    """Its objective sees the values rounded, as a program does."""
    import optuna

    def pick(trial, name, axis):
        if not isinstance(axis, Range):
            return trial.suggest_categorical(name, axis)
        suggest = trial.suggest_int if axis.is_whole else trial.suggest_float
        return axis.rounded(suggest(name, axis.low, axis.high, step=axis.step, log=axis.log))

    def objective(trial):
        point = point_of(as_space(space), functools.partial(pick, trial))
        if not point:
            raise optuna.TrialPruned
        found.setdefault(point.key, point.values)
        return loss(point.values)

    found = {}
    study = optuna.create_study(sampler=sampler)
    while len(found) < trials:
        study.optimize(objective, 1)
    return list(found.values())


def by_gridlib(space, sampler, trials, seed=0):
    """As passes do it: all that is kept between two proposals is JSON."""
    known = []
    state = {}

    def is_new(point):
        return all(point.key != result.point.key for result in known)

    for _ in range(trials):
        point, *kept = next(proposals(as_space(space), sampler, seed, known, is_new, state))
        notes, state = json.loads(json.dumps(kept))
        known.append(TrialResult(point, "COMPLETE", loss_of(point.values), notes=notes))
    return [result.point.values for result in known]


@pytest.mark.parametrize("space", [MIXED, REPEATING, refusing], ids=["mixed", "few", "refusing"])
def test_the_default_is_tpe_with_that_seed(kinds, space):
    assert by_gridlib(space, None, 20, seed=7) == by_optuna(space, kinds.TPESampler(seed=7), 20)


@pytest.mark.parametrize(
    "make",
    [
        lambda kinds: kinds.TPESampler(seed=1, n_startup_trials=3, multivariate=False),
        lambda kinds: kinds.TPESampler(seed=1, n_startup_trials=3, multivariate=True, group=True),
        lambda kinds: kinds.RandomSampler(1),
        lambda kinds: kinds.QMCSampler(scramble=True, seed=1),
        lambda kinds: kinds.NSGAIISampler(population_size=4, seed=1),
        lambda kinds: kinds.PartialFixedSampler({"kind": "a"}, kinds.TPESampler(seed=1)),
    ],
    ids=["independent", "grouped", "random", "quasi-random", "genetic", "partly fixed"],
)
def test_a_sampler_goes_on_from_its_own_seed(kinds, make):
    assert by_gridlib(MIXED, make(kinds), 14) == by_optuna(MIXED, make(kinds), 14)


@pytest.mark.parametrize("library", ["python", "numpy"])
def test_no_earlier_ask_is_made_again(kinds, library):
    import numpy as np

    asked = []

    class Sampler(kinds.RandomSampler):
        def sample_independent(self, study, trial, name, distribution):
            asked.append(self.source.random())
            return asked[-1]

    sampler = Sampler()
    sampler.source = random.Random(0) if library == "python" else np.random.default_rng(0)
    found = by_gridlib({"x": sweep.uniform(0, 1)}, sampler, 5)
    assert [point["x"] for point in found] == asked == [sampler.source.random() for _ in range(5)]


def test_so_do_two_searches_of_a_real_launch(local, kinds):
    body = """
        from optuna.samplers import TPESampler
        launcher.bind_(epochs=1)
        space = {"x": sweep.uniform(0, 10)}
        launcher.search(space, "valid.loss", 4, 1, TPESampler(seed=5, n_startup_trials=2))
        launcher.search(space, "valid.loss", 3, 1, seed=6)
    """
    racing(local, body)
    optunas = functools.partial(by_optuna, {"x": sweep.uniform(0, 10)}, loss=lambda p: p["x"] + 1)
    given = optunas(kinds.TPESampler(seed=5, n_startup_trials=2), 4)
    default = optunas(kinds.TPESampler(seed=6), 3)
    assert [{"x": row["config"]["x"]} for row in local.finish()] == given + default
