from dataclasses import replace

import pytest

from gridlib import UsageError
from gridlib.ranking.objective import (
    Objective,
    direction_of,
    objective_for,
    objective_of,
    overruled,
    refuse_conflict,
)

LOWER = "loss valid.loss val_loss train/loss Loss/val eval_wer test.loss.min".split()  # noqa: SIM905
HIGHER = "accuracy valid.acc val_f1 eval/reward validation-accuracy accuracy.max".split()  # noqa: SIM905
UNKNOWN = """neg_log_loss loss_scale accuracy_drop val_neg_mse attack.loss reward_std loss.std
error_reduction valid.gap train val_loss_weight""".split()  # noqa: SIM905


def test_a_name_decides_only_if_it_is_wholly_a_usual_one():
    expected = dict.fromkeys(LOWER, "min") | dict.fromkeys(HIGHER, "max") | dict.fromkeys(UNKNOWN)
    assert {name: direction_of(name, ()) for name in expected} == expected


@pytest.mark.parametrize(
    ("metric", "keywords", "declared", "direction"),
    [
        ("loss", {"maximize": True}, [], "max"),
        ("gap", {"maximize": False}, [], "min"),
        ("gap", {"minimize": "valid.gap"}, [], "min"),
        ("loss", {"maximize": "gap"}, [], "min"),
        ("valid.gap", {}, [Objective("gap", "max")], "max"),
        ("gap", {}, [Objective("valid.gap", "max")], "max"),
        ("loss", {}, [Objective("attack.loss", "max")], "min"),
    ],
)
def test_a_direction_is_told_or_declared(metric, keywords, declared, direction):
    objective = objective_of("best", metric, keywords, declared)
    assert objective.direction == direction
    refuse_conflict(objective, declared)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({}, "Which gap is best.*maximize=True"),
        ({"maximize": True, "minimize": True}, "maximize and to minimize"),
        ({"maximize": True, "at": "first"}, '"last" or "best"'),
    ],
)
def test_mistakes(keywords, message):
    with pytest.raises(UsageError, match=message):
        objective_of("best", "gap", keywords)


@pytest.mark.parametrize("other", ["gap", "valid.gap"])
def test_two_directions_of_one_metric_conflict(other):
    with pytest.raises(UsageError, match=f"minimize {other}.*maximize gap"):
        refuse_conflict(Objective("gap", "max"), [Objective(other, "min")])


def test_a_best_beats_its_race_and_calls_that_disagree_leave_the_defaults():
    race = Objective("loss", "min", ("seed",), "last", "race")
    best = Objective("loss", "min", (), "best", "best")
    assert objective_for("valid.loss", [race]).over == ("seed",)
    assert objective_for("valid.loss", [race, best]).at == "best"
    other = Objective("loss", "min", ("seed",), "last", "best")
    assert objective_for("loss", [best, other]) == Objective("loss", "min", call="best")
    assert objective_for("loss", [replace(best, over=("seed",)), other]).over == ("seed",)


def test_a_reader_overrules_the_direction_and_nothing_else():
    declared = overruled([Objective("valid.gap", "min", ("seed",), call="best")], {"gap": "max"})
    objective = objective_for("valid.gap", declared)
    assert (objective.direction, objective.over) == ("max", ("seed",))
