"""The tests agree with SciPy's, and say nothing where the numbers cannot."""

import itertools
import math
import random

import pytest
from hypothesis import given, strategies as st

from gridlib.ranking.objective import MAX, MIN, Objective
from gridlib.ranking.significance import MOST_FOR_HOLM, Rivals, Sample
from gridlib.ranking.statistics import critical_t, estimate, p_of

HIGHER = Objective("score", MAX)


def rivals(*configs, paired=True, objective=HIGHER):
    def sample(values):
        return Sample(tuple(values), tuple(map(str, range(len(values)))) if paired else None)

    return Rivals([values and sample(values) for values in configs], objective)


def noisy(source, configs, seeds, spread=2):
    means = [source.gauss(0, spread) for _ in range(configs)]
    return [[source.gauss(mean, 1) for _ in range(seeds)] for mean in means]


def test_the_distribution_is_scipys():
    from scipy import stats

    for freedom in (1, 1.3, 2, 3.77, 9, 58.2, 2000):
        assert critical_t(freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=1e-9)
        for t in (0, 1e-6, 0.3, 1, 1.7, 2.5, 12, 300, 1e9, math.inf):
            assert p_of(t, freedom) == pytest.approx(2 * stats.t.sf(t, freedom), 1e-9, 1e-300)


def test_differences_are_scipys():
    from scipy import stats

    @given(st.integers(0, 10**6), st.integers(2, 12), st.integers(2, 12))
    def check(seed, n, other_n):
        source = random.Random(seed)
        one = [source.gauss(1, 1) for _ in range(n)]
        other = [source.gauss(0, 3) for _ in range(other_n)]
        welch = stats.ttest_ind(one, other, equal_var=False)
        for paired in (True, False):
            found = rivals(one, other, paired=paired).difference(0, 1)
            expected = stats.ttest_rel(one, other) if paired and n == other_n else welch
            interval = found.mean - found.margin, found.mean + found.margin
            assert found.p == pytest.approx(expected.pvalue, rel=1e-8)
            assert interval == pytest.approx(tuple(expected.confidence_interval()), rel=1e-7)

    check()


@pytest.mark.parametrize("seed", range(30))
def test_bold_and_p_follow_holm_over_all_pairs(seed):
    from scipy import stats

    configs = noisy(random.Random(seed), 5, 6)
    pairs = list(itertools.combinations(range(5), 2))
    alone = {(a, b): stats.ttest_rel(configs[a], configs[b]).pvalue for a, b in pairs}
    steps = [(p, p * (10 - done)) for done, p in enumerate(sorted(alone.values()))]
    holm = {pair: min(1, max(step for p, step in steps if p <= alone[pair])) for pair in pairs}
    best = min(range(5), key=lambda config: sum(configs[config]))
    tied = {c for c in range(5) if c == best or holm[min(c, best), max(c, best)] > 0.05}
    found = rivals(*configs, objective=Objective("loss", MIN))
    assert set(found.bold) == (tied if len(tied) < 5 else set())
    assert {(a, b): found.p(b, a) for a, b in pairs} == pytest.approx(holm)


def test_very_many_configs_cost_a_test_each_and_lose_no_bold(monkeypatch):
    configs = noisy(random.Random(0), MOST_FOR_HOLM + 1, 8)
    tests = []
    difference = Rivals.difference
    monkeypatch.setattr(Rivals, "difference", lambda *pair: tests.append(1) or difference(*pair))
    quick = rivals(*configs).bold
    assert len(tests) <= 2 * len(configs)
    monkeypatch.setattr("gridlib.ranking.significance.MOST_FOR_HOLM", len(configs))
    assert set() < set(rivals(*configs).bold) <= set(quick)


@pytest.mark.parametrize(
    "untested", [None, [9.0], [math.nan, 9.0], [math.inf, 9.0], [1e308, -1e308]], ids=str
)
def test_what_cannot_be_tested_is_never_bold_and_is_no_rival(untested):
    high, low = [5.0, 5.2, 5.1], [1.0, 1.1, 1.3]
    found = rivals(untested, high, low)
    assert found.bold == [1] and found.p(1, 2) == rivals(high, low).p(0, 1)
    assert rivals(untested, high).bold == []


def test_a_difference_without_noise_is_real_unless_coarse_steps_could_hide_the_noise():
    noise = [0.01234, -0.02711, 0.00519]
    assert rivals([0.801 + x for x in noise], [0.8 + x for x in noise]).bold == [0]
    assert rivals([0.8312] * 2, [0.7745] * 2).bold == [0]
    assert rivals([0.9] * 3, [0.8] * 3).bold == [0]
    # One example in twenty, twice.
    assert rivals([0.9, 0.9], [0.85, 0.85]).bold == []
    assert rivals([0.9, 0.8], [0.85, 0.75]).bold == []
    assert rivals([0.8999999762, 0.8000000119], [0.8500000238, 0.75]).bold == []


def test_rounding_is_no_difference():
    for configs in ([[0.1 + 0.2] * 9, [0.3] * 9], [[0.0] * 3] * 2, [[1.0, 2.0]] * 2):
        found = rivals(*configs)
        assert (found.bold, found.p(0, 1), found.seeds_to_tell(0, 1)) == ([], 1, None)


@pytest.mark.parametrize(("scale", "offset"), [(1e200, 0), (1e-200, 0), (1, 1e9)])
def test_the_size_of_the_values_does_not_matter(scale, offset):
    configs = [[3.0, 5.0, 4.5], [1.0, 2.0, 2.25]]
    moved = [[offset + scale * value for value in values] for values in configs]
    for paired in (True, False):
        expected = rivals(*configs, paired=paired).p(0, 1)
        assert rivals(*moved, paired=paired).p(0, 1) == pytest.approx(expected, rel=1e-5)
    assert estimate(moved[0]).margin / scale == pytest.approx(estimate(configs[0]).margin)


def test_so_many_seeds_would_tell_four_times_in_five():
    from scipy import stats

    for lead in (0.2, 0.5, 1.0):
        n = rivals([lead - 1, lead, lead + 1], [0.0, 0.0, 0.0]).seeds_to_tell(0, 1)
        power = stats.nct.sf(stats.t.ppf(0.975, n - 1), n - 1, lead * math.sqrt(n))
        assert 0.78 < power < 0.85
