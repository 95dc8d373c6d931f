"""A search ends on a target, on patience or on GPU hours, says which, and stays ended."""

import math

import pytest

from gridlib import UsageError, function_main, run_grid
from gridlib.ranking.objective import Objective
from gridlib.search.limits import Limits

from ..shepherd.unattended.study import await_closed, tell_finish
from ..stopping.racer import racing
from ..support.project import states

C = "completed"
LISTED = """
    import optuna

    class Listed(optuna.samplers.RandomSampler):
        def __init__(self, *values):
            super().__init__()
            self.values = values

        def sample_independent(self, study, trial, name, distribution):
            return self.values[trial.number]
"""


def search(project, xs, options, launcher="launcher.bind(epochs=1)", then=""):
    """Its trials have these `xs`, and a loss of x + 1."""
    body = f"""
        from ..listed import Listed
        space = lambda trial: dict(
            x=(x := trial.suggest_int("x", 0, 99)), mode="late" if x == 0 else "asks"
        )
        trials = {launcher}.search(space, "valid.loss", sampler=Listed{xs}, {options})
        {then}
    """
    project.write("lab/listed.py", LISTED)
    racing(project, body)


def test_a_target_ends_it_unattended_and_a_harder_one_lets_it_go_on(project):
    xs = (5, 3, 1, 7)
    search(project, xs, "parallel=1, target=4", then="use(source=trials.best())")
    finished = tell_finish(project)
    assert project.launch()[1]["name"] == "(more trials)"
    assert finished()[0]["states"] == {C: 3}
    assert "ends with 2 trials: it has reached target=4." in project.run("status", "g").stdout
    await_closed(project)
    search(project, xs, "parallel=1, target=0, trials=3")
    assert "ends with 3 trials: it has reached trials=3." in project.run("grid", "g").stdout
    assert project.started() == [0, 1, 3, 5]


def test_a_late_gain_counts_for_the_best_and_only_more_patience_goes_on(local):
    xs = (0, 3, 4, 5, 6, 7)
    then = "use(source=trials.best())"
    search(local, xs, "parallel=2, patience=2, trials=5", then=then)
    assert local.launch()[2]["name"] == "(up to 3 more trials)"
    local.await_states("running", C, C, C, "pending")
    local.open("second")
    rows = local.finish()
    assert states(rows) == [C] * 5 and rows[4]["needs"] == [rows[0]["sig"]]
    for options in ("patience=2, trials=9", "patience=1"):
        search(local, xs, f"parallel=2, {options}", then=then)
        shown = local.run("grid", "g").stdout
        assert "ends with 4 trials" in shown and "brought no gain (patience)" in shown
    search(local, xs, "parallel=2, patience=3, trials=5", then=then)
    assert states(local.finish()) == [C] * 6


def test_gpu_hours_end_it_and_a_machine_without_a_gpu_stops_it(local):
    launcher = "launcher.bind(epochs=1).slurm(gpus=1)"
    search(local, (1, 2, 3), "parallel=1, gpu_hours=1e-9", launcher)
    shown = local.run("grid", "g", env={"CUDA_VISIBLE_DEVICES": ""}, status=1).stdout
    assert "its trials have run without a GPU" in shown
    await_closed(local)
    shown = local.run("grid", "g", "--clear", "--yes", env={"CUDA_VISIBLE_DEVICES": "0"}).stdout
    assert "ends with 1 trial: it has spent gpu_hours=1e-09." in shown
    assert local.started() == [1, 1]


def test_a_race_that_pauses_waits_for_no_trial_that_may_never_come(local):
    race = "launcher.race('valid.loss', 4, pause=True).bind(epochs=4)"
    search(local, (3, 1, 2), "parallel=1, target=2", race, then="use(source=trials.best())")
    rows = local.finish()
    assert states(rows) == [C] * 3 and rows[2]["needs"] == [rows[1]["sig"]]


@pytest.mark.parametrize(
    ("limits", "direction", "means", "reached"),
    [
        (Limits(target=0.9), "max", [0.5, 0.9], "target"),
        (Limits(target=0.9), "max", [0.5, math.nan, None], ""),
        (Limits(target=0), "min", [-1], "target"),
        (Limits(patience=2), "max", [1, 1, 1], "patience"),
        (Limits(patience=2), "max", [1, 0, 2, 0], ""),
        (Limits(patience=2), "min", [1, None, math.nan], "patience"),
        (Limits(patience=2), "min", [None, math.nan, None], ""),
    ],
)
def test_a_tie_or_a_crash_is_no_gain(limits, direction, means, reached):
    assert limits.reached(Objective("gap", direction), means, spent=0) == reached


@function_main
def main(x: int = 0):
    pass


@pytest.mark.usefixtures("here")
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gpu_hours": 5}, "ask for no GPU"),
        ({"gpu_hours": 0}, "`gpu_hours` must be"),
        ({"gpu_hours": "5"}, "`gpu_hours` must be"),
        ({"target": math.nan}, "`target` must be"),
        ({"target": True}, "`target` must be"),
        ({"patience": 0}, "`patience` must be"),
        ({"patience": 2.5}, "`patience` must be"),
        ({"patience": 2, "trials": 0}, "`trials` must be"),
    ],
)
def test_a_bad_limit_is_refused(options, message):
    with pytest.raises(UsageError, match=message):
        run_grid(main, lambda go: go.search({"x": [1]}, "loss", **options), "g", dry_run=True)


@pytest.mark.parametrize(("means", "limit"), [([math.nan] * 2, "patience"), ([None] * 2, "")])
def test_trials_that_all_diverge_use_up_the_patience(means, limit):
    assert Limits(patience=2).reached(Objective("loss", "min"), means, 0) == limit
