"""A search runs the values that were fixed, and all of them. Optuna's own study is the oracle."""

import itertools
import json
import math

import pytest

from gridlib import UsageError, function_main, get_xp, run_grid, sweep

pytestmark = [pytest.mark.usefixtures("here"), pytest.mark.filterwarnings("ignore")]


@function_main
def main(a="", b=""):
    get_xp().link.push_metrics({"loss": 0})


@pytest.fixture
def optuna():
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    return optuna


def launched(space, sampler=None, trials=99, parallel=99, dry_run=True, **options):
    """Each trial's parameters, as text in which 1, 1.0 and True differ."""

    def explorer(launcher):
        launcher.search(space, "loss", trials, parallel, sampler, **options)

    sheeps = run_grid(main, explorer, "g", dry_run=dry_run, silent=True)
    return [text(dict(sheep.xp.delta)) for sheep in sheeps]


def text(params):
    return json.dumps(params, sort_keys=True)


def by_optuna(optuna, space, sampler, trials=None):
    found = []

    def objective(trial):
        found.append(text(space(trial) or trial.params))
        return 0

    optuna.create_study(sampler=sampler).optimize(objective, trials)
    return found


def floats(trial):
    trial.suggest_float("a", 0, 1)
    trial.suggest_float("b", 1e-3, 1, log=True)


def steps(trial):
    trial.suggest_float("a", -0.3, 0.3, step=0.1)
    trial.suggest_int("b", 0, 4, step=2)


def mixed(trial):
    trial.suggest_categorical("a", [1, 1.5, True, "1", None, (1, 2), math.inf])
    trial.suggest_int("b", 0, 2**62)


def conditional(trial):
    if trial.suggest_categorical("a", ["plain", "deep"]) == "deep":
        trial.suggest_int("b", 1, 3)


def factors_of(product):
    def space(trial):
        import optuna

        if trial.suggest_int("a", 1, product) * trial.suggest_int("b", 1, product) != product:
            raise optuna.TrialPruned

    return space


@pytest.mark.parametrize(
    ("space", "grid"),
    [
        (floats, {"a": [1e-5, 1 / 3, 0.9999, 7.5], "b": [2**-9, 0.12345678901234568]}),
        (steps, {"a": [0.1 + 0.2, 0.25, 0.0], "b": [0, 3, 9]}),
        (mixed, {"a": ["1", None, (1, 2), 1.5, math.inf], "b": [2**61 + 1]}),
        (conditional, {"a": ["plain", "deep"], "b": [1, 3]}),
        (factors_of(12), {"a": range(1, 13), "b": range(1, 13)}),
    ],
    ids=["floats", "steps", "mixed", "conditional", "sparse"],
)
def test_a_grid_runs_as_in_optuna(optuna, space, grid):
    wanted = by_optuna(optuna, space, optuna.samplers.GridSampler(grid))
    assert launched(space, optuna.samplers.GridSampler(grid)) == list(dict.fromkeys(wanted))


def test_a_fixed_choice_keeps_its_type(optuna):
    for value in (1, 1.0, True, "1", [1], [True]):
        sampler = optuna.samplers.PartialFixedSampler({"a": value}, optuna.samplers.TPESampler())
        space = {"a": [True, 1.0, 1, "1", [True], [1]]}
        assert launched(space, sampler) == [text({"a": value})]


def test_only_what_is_drawn_is_rounded(optuna):
    kinds = optuna.samplers
    for base in (kinds.RandomSampler(0), kinds.TPESampler(seed=0)):
        sampler = kinds.PartialFixedSampler({"b": 0.00123456}, base)
        points = list(map(json.loads, launched(floats, sampler, trials=5)))
        assert [point["b"] for point in points] == [0.00123456] * 5
        assert all(point["a"] == round(point["a"], 3) for point in points)


def test_a_quasi_random_search_has_optunas_points(optuna):
    def sampler():
        return optuna.samplers.QMCSampler(independent_sampler=optuna.samplers.RandomSampler(0))

    for trials in (1, 3, 6):  # Each launch builds its study anew.
        found = launched(floats, sampler(), trials, dry_run=trials == 6)
    for point, wanted in zip(found, by_optuna(optuna, floats, sampler(), 6), strict=True):
        assert json.loads(point) == pytest.approx(json.loads(wanted), abs=6e-4)


@pytest.mark.parametrize("space", [steps, conditional, factors_of(12)])
def test_any_sampler_uses_up_a_small_space(optuna, space):
    kinds = optuna.samplers
    wanted = sorted(by_optuna(optuna, space, kinds.BruteForceSampler(0)))
    for sampler in (None, kinds.BruteForceSampler(0), kinds.QMCSampler(seed=0)):
        assert sorted(launched(space, sampler)) == wanted
    for base in (kinds.BruteForceSampler(0), kinds.RandomSampler(0)):
        found = launched(space, kinds.PartialFixedSampler({"b": 2}, base))
        assert sorted(found) == [point for point in wanted if json.loads(point).get("b", 2) == 2]


def test_points_that_chance_would_miss_are_found(optuna):
    found = launched(factors_of(211), optuna.samplers.RandomSampler(0))
    assert sorted(found) == [text({"a": 1, "b": 211}), text({"a": 211, "b": 1})]


def listing(optuna, values):
    class Listing(optuna.samplers.RandomSampler):
        def sample_independent(self, study, trial, name, distribution):
            return values[trial.number % len(values)]

    return Listing()


def test_a_users_sampler_gets_its_values_and_no_others(optuna):
    values = [1e-5, 1 / 3, 0.9999]
    found = launched({"a": sweep.uniform(0, 1)}, listing(optuna, values))
    assert found == [text({"a": value}) for value in values]


def test_a_value_that_cannot_run_is_named(optuna):
    grid = optuna.samplers.GridSampler
    for space, sampler, message in [
        ({"a": sweep.uniform(0, 1)}, listing(optuna, [1.5]), "a=1.5, but the space has 0 to 1"),
        ({"a": sweep.integers(0, 9)}, listing(optuna, [2.5]), "a=2.5, but the space has 0 to 9"),
        ({"a": [1]}, grid({"a": [2]}), "a=2, which is not among"),
        ({"a": [1], "b": [1, 2]}, grid({"a": [1]}), "The space has b"),
        ({"a": [1]}, grid({"a": [1], "b": [1, 2]}), "values for b, which the space does not"),
        ({"a": range(10**7)}, None, "1,000,000 values at most"),
    ]:
        with pytest.raises(UsageError, match=message):
            launched(space, sampler)


def test_later_launches_keep_the_given_values_and_follow_a_change_of_them(optuna):
    def run(values, seed=0, **options):
        space = {"a": sweep.uniform(0, 1), "b": lambda source: source.random()}
        sampler = optuna.samplers.GridSampler({"a": values}, seed)
        return launched(space, sampler, **options)

    def values_of(points):
        return sorted(json.loads(point)["a"] for point in points)

    first = run([1e-5, 1 / 3, 7.5], trials=2, dry_run=False)
    whole = run([1e-5, 1 / 3, 7.5], seed=1, trials=3, dry_run=False)
    assert whole[:2] == first and values_of(whole) == [1e-5, 1 / 3, 7.5]
    assert run([1e-5, 1 / 3, 7.5], trials=9) == whole
    assert values_of(run([1 / 3, 0.5], trials=2)) == [1 / 3, 0.5]


def test_a_search_keeps_its_trials_when_one_like_it_comes_or_goes(optuna):
    def trials_with_2(*fixed):
        def explorer(launcher):
            space = {"a": [0, 1, 2], "b": sweep.integers(0, 999)}
            for a in fixed:
                base = optuna.samplers.RandomSampler()
                sampler = optuna.samplers.PartialFixedSampler({"a": a}, base)
                launcher.search(space, "loss", 2, 2, sampler)

        sheeps = run_grid(main, explorer, "g", silent=True)
        return [sheep.xp.sig for sheep in sheeps if str(sheep.xp.config["a"]) == "2"]

    first = trials_with_2(1, 2)
    assert len(first) == 2 and trials_with_2(0, 1, 2) == trials_with_2(2) == first


def test_earlier_trials_do_not_stand_for_values_that_are_fixed_later(optuna, here):
    space = {"a": sweep.uniform(0, 1)}
    drawn = launched(space, trials=2, dry_run=False)
    grid = optuna.samplers.GridSampler({"a": [1e-5, 2e-5]})
    assert sorted(launched(space, grid, trials=2)) == [text({"a": 1e-5}), text({"a": 2e-5})]
    assert launched(space, optuna.samplers.RandomSampler(), trials=2) == drawn
    log = here / "outputs/searches/g.json"
    log.write_text(log.read_text().replace(', "is_exact": true', ""))
    assert launched(space, grid, trials=2) == drawn, "what 0.2 logged stays, since it rounded all"


def test_logged_trials_are_found_again_whatever_their_values():
    space = {"a": [[1], [True], math.nan], "b": sweep.uniform(1 / 3, 1, step=2 / 3)}
    first = launched(space, trials=5, dry_run=False)
    whole = launched(space)
    assert whole[:5] == first and len(set(whole)) == len(whole) == 6
    assert sorted(launched(space, seed=1)) == sorted(whole), "another search finds them all too"


def test_the_helpers_hit_zero_and_keep_to_their_bounds():
    for start, num in itertools.product((-0.3, -0.7, 0.9), (7, 15, 19)):
        assert sweep.linear(start, -start, num)[num // 2] == 0
    points = sweep.sample(
        50, {"a": sweep.uniform(-0.3, 0.3, 0.1), "b": sweep.log_uniform(3e-4, 3e-4)}
    )
    assert {point["a"] for point in points} == {-0.3, -0.2, -0.1, 0, 0.1, 0.2, 0.3}
    assert {point["b"] for point in points} == {3e-4}
