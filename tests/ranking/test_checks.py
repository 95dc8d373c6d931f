"""The checks under the table."""

import math
import random

import pytest

from gridlib import function_main, get_xp, sweep
from gridlib.ranking.checks import was_still_improving
from gridlib.ranking.objective import MIN, Objective

from ..support.choosing import CURVES, finished, reset

pytestmark = pytest.mark.usefixtures("here")


@function_main(name="other")
def other(depth: int = 1):
    get_xp().link.push_metrics({"reward": depth})


def checks(curves, **how):
    """`curves` is by `x`."""
    reset()
    CURVES.update({(x, 0): curve for x, curve in curves.items()})

    def explorer(launcher):
        runs = [launcher(x=x) for x in curves]
        launcher.best(runs, "reward", **how), launcher.best(runs, "reward", top=2, **how)

    return [line for line in str(finished(explorer)[0]).splitlines() if line.startswith("Check")]


@pytest.mark.parametrize(
    ("values", "wanted"),
    [
        ({1: 1, 2: 3, 3: 2}, ""),
        ({1: 1, 2: 2, 3: 3}, "x=3.0 at the high end"),
        ({0.001: 3, 0.01: 2, 0.1: 1}, "x=0.001 at the low end"),
        ({0.001: 1, 0.01: 3, 0.1: 2, 1: 1}, ""),
        ({0: 3, 0.1: 2, 0.2: 1}, ""),
        ({1: 1, 2: 2}, ""),
        ({1: 2, 2: 2, 3: 1}, ""),
        ({10 ** (n / 5): -abs(n - 1) for n in range(25)}, "at the low end"),
        ({10 ** (n / 5): -abs(n - 8) for n in range(25)}, ""),
    ],
)
def test_a_winner_at_the_edge_of_its_range(values, wanted):
    found = checks({x: [value] for x, value in values.items()})
    assert [wanted in line for line in found] == [True] * bool(wanted)


@pytest.mark.parametrize(("diverged", "wanted"), [(2, []), (3, ["3 of 6 XPs diverged"])])
def test_over_a_third_diverged(diverged, wanted):
    curves = {x: [1, math.nan if x < diverged else -abs(x - 4)] for x in range(6)}
    assert [line.split(": ")[1].partition(".")[0] for line in checks(curves, at="last")] == wanted


def test_only_the_winners_curve_counts():
    rising, level = list(range(10)), [0, 5, 8, *[9.5] * 7]
    assert not checks({1: rising, 2: level})
    (line,) = checks({3: [2 * value for value in rising], 4: level})
    assert "still improving at its last step, in reward." in line


@pytest.mark.parametrize(
    ("axis", "grid", "wanted"),
    [
        (sweep.integers(100, 300, step=100), None, ["x=300 at the high end"]),
        (sweep.uniform(100, 10_000), None, []),
        (sweep.uniform(100, 10_000), [100, 200, 300], ["x=300.0 at the high end"]),
    ],
)
@pytest.mark.parametrize("then", ["nothing", "best", "playoff"])
def test_a_search_goes_by_the_values_that_it_could_have_tried(axis, grid, wanted, then):
    from optuna.samplers import GridSampler

    reset()

    def explorer(launcher):
        trials = launcher.search({"x": axis}, "reward", 3, 3, grid and GridSampler({"x": grid}))
        {"nothing": list, "best": trials.best, "playoff": lambda: trials.playoff(2)}[then]()

    lines = str(finished(explorer)[0]).splitlines()
    assert [
        line.split(": ")[2].partition(". A")[0] for line in lines if line.startswith("Check")
    ] == wanted


def test_candidates_may_have_different_parameters():
    reset()
    CURVES[1, 0] = [9]

    def explorer(launcher):
        launcher.best([launcher(x=1), launcher.using(other)(depth=2)], "reward")

    assert "The best reward of 2 XPs" in str(finished(explorer)[0])


def test_several_winners_share_a_line():
    reset()
    CURVES.update({(x, 0): [x] for x in range(1, 7)})
    sigs = []

    def explorer(launcher):
        groups = [[launcher(x=x) for x in xs] for xs in ((1, 2, 3), (4, 5, 6))]
        sigs[:] = [runs[-1].sig for runs in groups]
        for runs in groups:
            launcher.best(runs, "reward")

    shown = str(finished(explorer)[0])
    assert "x=3.0 at the high end ({}), x=6.0 at the high end ({}).".format(*sigs) in shown


@pytest.mark.parametrize(
    ("curve", "is_improving"),
    [
        ([1 / step for step in range(1, 11)], True),
        ([3, 2, 1], True),
        ([0.5**step for step in range(20)], False),
        ([max(20 - step, 4) for step in range(20)], False),
        ([abs(step - 14) for step in range(20)], False),
        ([2, 1], False),
    ],
)
def test_what_counts_as_improving(curve, is_improving):
    assert was_still_improving(curve, Objective("loss", MIN)) == is_improving


@pytest.mark.parametrize("steps", [10, 50])
def test_noise_on_a_level_curve_seldom_does(steps):
    source = random.Random(0)
    curves = ([1, *(source.gauss(0, 0.1) for _ in range(steps))] for _ in range(400))
    assert sum(was_still_improving(curve, Objective("loss", MIN)) for curve in curves) < 0.06 * 400
