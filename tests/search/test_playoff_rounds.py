"""Whom a playoff gives seeds, on made-up values."""

import itertools
import math
import random

import pytest
from hypothesis import given, settings, strategies as st

from gridlib.ranking.objective import MAX, Objective
from gridlib.search.playoff import next_larger, play_off

REWARD = Objective("reward", MAX)


def played(table, runs):
    """`table[config][seed]` is a value. Returns the standing, and each round's new runs."""
    rounds = []

    def run(configs, seeds):
        new = set(itertools.product(configs, range(1, seeds + 1))).difference(*rounds)
        rounds.extend([new] if new else [])
        return [table[config][: seeds + 1] for config in configs]

    return play_off([values[:1] for values in table], runs, REWARD, run), rounds


def made_up(configs, seed, faults=0.0):
    source = random.Random(seed)

    def value(quality):
        if source.random() < faults:
            return source.choice([None, math.nan])
        return round(source.gauss(quality, 1), 1)

    return [[value(q) for _ in range(160)] for q in [source.gauss(0, 1) for _ in range(configs)]]


@settings(max_examples=150)
@given(st.integers(1, 40), st.integers(2, 150), st.integers(1, 100), st.sampled_from([0, 0.05]))
def test_it_keeps_to_its_runs_and_a_larger_one_needs_them_all(configs, runs, more, faults):
    table = made_up(configs, runs, faults)
    _, rounds = played(table, runs)
    spent = set().union(*rounds)
    assert len(spent) <= runs and len(rounds) <= 5
    assert spent <= set().union(*played(table, runs + more)[1])
    assert all((config, seed - 1) in spent for config, seed in spent if seed > 1)


@pytest.mark.parametrize("runs", range(2, 140, 7))
def test_it_spends_most_of_its_runs_and_knows_what_would_do_more(runs):
    table = made_up(64, 0)

    def spent(runs):
        return sum(map(len, played(table, runs)[1]))

    larger = next_larger(64, runs)
    assert 0.7 * runs <= spent(runs) == spent(larger - 1) < spent(larger)


def test_the_rounds_of_the_manual():
    _, rounds = played(made_up(64, 0), 43)
    assert [len({config for config, _ in new}) for new in rounds] == [12, 6, 4, 2]
    assert list(map(len, rounds)) == [12, 12, 16, 2]


def test_luck_that_comes_with_a_seed_decides_nothing():
    luck = [0, *(-100 * seed for seed in range(1, 50))]
    table = [[quality + own for own in luck] for quality in range(20)]
    assert played(table, 40)[0].order[:3] == [19, 18, 17]


def test_two_rivals_get_all_their_seeds_in_two_rounds():
    assert list(map(len, played(made_up(2, 0), 40)[1])) == [2, 38]


@pytest.mark.parametrize("fault", [None, math.nan])
def test_a_config_that_fails_on_a_later_seed_cannot_win(fault):
    table = [[quality + seed % 2 for seed in range(50)] for quality in range(8)]
    table[7][3] = fault
    order = played(table, 30)[0].order
    assert order[0] == 6 and 7 not in order


def test_a_round_in_which_all_fail_crowns_none_of_those_that_were_out():
    table = [[quality, None] for quality in range(30)]
    assert played(table, 30)[0].order == []
