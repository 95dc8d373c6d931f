"""A sampler learns that a crash is bad, and nothing from a lost node."""

import math

import optuna
import pytest

from gridlib import sweep
from gridlib.experiment.state import State
from gridlib.search.sampling import proposals
from gridlib.search.space import as_space, point_at
from gridlib.search.study import CRASHED, TrialResult
from gridlib.shepherd.declare.trial_results import has_crashed
from gridlib.status.status import Facts, Status
from gridlib.store.xp.attempts import Attempt

SPACE = as_space({"x": sweep.uniform(0, 1)})


def results(states):
    return [
        TrialResult(point_at(SPACE, {"x": n / len(states)}), state, n if n < 20 else None, step=3)
        for n, state in enumerate(states)
    ]


@pytest.mark.parametrize("others", ["COMPLETE", "PRUNED"])
def test_tpe_keeps_away_from_crashes_even_if_few_trials_have_completed(others):
    known = results(["COMPLETE"] + [others] * 19 + [CRASHED] * 20)
    points = [next(proposals(SPACE, None, seed, known, bool, {}))[0] for seed in range(10)]
    assert max(point.values["x"] for point in points) < 0.5


def test_another_sampler_finds_the_worst_value():
    values = []

    class Sampler(optuna.samplers.RandomSampler):
        def before_trial(self, study, trial):
            values.extend(trial.value for trial in study.trials)

    next(proposals(SPACE, Sampler(), 0, results(["COMPLETE", CRASHED]), bool, {}))
    assert values == [0, math.inf, None]


@pytest.mark.parametrize(
    ("state", "outcome", "exit_code", "limit", "is_bad"),
    [
        (State.FAILED, "failed", 1, None, True),
        (State.FAILED, None, None, "memory", True),
        (State.FAILED, None, None, None, False),  # Its node failed.
        (State.FAILED, "failed", None, None, False),  # Its program never started.
        (State.LOST, None, None, None, False),
        (State.CANCELLED, "cancelled", None, None, False),
    ],
)
def test_only_its_own_failure_counts(state, outcome, exit_code, limit, is_bad):
    attempt = Attempt(1, "node", 1, 0, "python", outcome=outcome, exit_code=exit_code)
    assert has_crashed(Status(None, 0, Facts(attempt=attempt), state, limit=limit)) is is_bad
