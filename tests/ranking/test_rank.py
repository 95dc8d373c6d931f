from math import inf, nan

import pytest

from gridlib import UsageError
from gridlib.ranking.configs import RunConfig, configs_of, refuse_split_seeds
from gridlib.ranking.objective import Objective
from gridlib.ranking.rank import rank


def test_whole_configs_are_ranked_by_their_means_and_nan_is_last():
    configs = [[nan, 0], [0, None], [inf], [1, 3], [2], [inf, -inf], [5]]
    assert rank(configs, Objective("m", "min")) == ([3, 4, 6, 2], [3, 4], [0, 5])
    assert rank(configs, Objective("m", "max")) == ([2, 6, 3, 4], [2], [0, 5])


def test_the_same_values_tie_in_any_order():
    configs = [[0.1, 0.2, 0.3], [0.3, 0.2, 0.1], [1e308, 1.5e308]]
    assert rank(configs, Objective("m", "min")) == ([0, 1, 2], [0, 1], [])


def runs_of(*configs):
    return [RunConfig(config, list(config), config.get("@main", "")) for config in configs]


def crossed(more):
    points = [{"model": model, "seed": seed} for model in ("a1", "b0") for seed in range(2)]
    return runs_of(*(point | more(**point) for point in points))


@pytest.mark.parametrize(
    ("more", "culprits"),
    [
        (lambda model, seed: {"name": f"{model}-{seed}"}, "name"),
        (lambda model, seed: {"name": f"run{seed}", "out": f"/{model}/{seed}"}, "name, out"),
        (lambda model, seed: {"data_seed": seed + 7}, "data_seed"),
        (lambda model, seed: {"name": f"run{seed}" if model == "b0" else ""}, "name"),
    ],
)
def test_what_keeps_seeds_apart_is_named(more, culprits):
    with pytest.raises(UsageError, match=f"also differ in {culprits}\\."):
        refuse_split_seeds(crossed(more), ["seed"])
    over = ["seed", *culprits.split(", ")]
    refuse_split_seeds(crossed(more), over)
    runs = crossed(more)
    assert configs_of(runs, over) == [runs[:2], runs[2:]]


def test_repetitions_do_not_hide_that_seeds_are_apart():
    points = [{"seed": s, "name": f"s{s}", "@repetition": r} for s in (0, 1) for r in (0, 1)]
    with pytest.raises(UsageError, match="differ in name"):
        refuse_split_seeds(runs_of(*points), ["seed"])


@pytest.mark.parametrize(
    "configs",
    [
        [{"lr": 1, "seed": 0}, {"lr": 2, "seed": 0}],
        [{"lr": 1, "seed": 0}, {"lr": 1, "seed": 1}, {"lr": 2, "seed": 0}, {"lr": 3, "seed": 1}],
        [{"@main": "prepare"}, {"lr": 1, "seed": 0}, {"@main": "test", "seed": 1}],
    ],
)
def test_one_seed_or_uneven_seeds_are_no_mistake(configs):
    refuse_split_seeds(runs_of(*configs), ["seed"])


@pytest.mark.parametrize(
    ("over", "key"), [("repetition", "seed"), ("seed", "trainer.seed"), ("seed", "data_seed")]
)
def test_seeds_of_another_name_are_named(over, key):
    runs = runs_of(*({"seed": 0, "lr": lr, key: n} for lr in (1, 2) for n in (0, 1)))
    with pytest.raises(UsageError, match=f"average over {over},{key}"):
        refuse_split_seeds(runs, [over])
    refuse_split_seeds(runs, [over, key])
