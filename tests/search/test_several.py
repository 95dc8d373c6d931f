"""Two searches in one grid keep apart unless they are the same."""

import json
import random

import pytest

from gridlib import function_main, get_xp, run_grid, sweep

pytestmark = [pytest.mark.usefixtures("here"), pytest.mark.filterwarnings("ignore")]

WIDE = {"x": sweep.log_uniform(1e-30, 1e30)}
WIDER = {"x": sweep.log_uniform(1e-31, 1e31)}


@function_main
def main(x: float = 0, width: int = 0):
    get_xp().link.push_metrics({"loss": x, "error": -x})


@function_main(name="other")
def other(x: float = 0):
    get_xp().link.push_metrics({"loss": x})


def search(space=WIDE, metric="loss", via=lambda launcher: launcher, kind="Random", **options):
    """Its sampler has no seed, so only its own log can give it the same trials again."""

    def declare(launcher):
        import optuna

        sampler = getattr(optuna.samplers, f"{kind}Sampler")()
        given = {"trials": 1, "sampler": sampler} | options
        return via(launcher).search(space, metric, **given)

    return declare


def trials_of(searches, dry_run=False):
    """The signatures of each search's XPs, by its name."""
    found = {}

    def explorer(launcher):
        for name, declare in searches.items():
            found[name] = [xp.sig for xp in declare(launcher)]

    run_grid(main, explorer, "g", dry_run=dry_run, silent=True)
    return found


OTHERS = {
    "metric": search(metric="error"),
    "at": search(at="best"),
    "sampler": search(kind="TPE"),
    "seed": search(seed=1),
    "bound": search(via=lambda launcher: launcher.bind(width=1)),
    "main": search(via=lambda launcher: launcher.using(other)),
    "race": search(via=lambda launcher: launcher.race("loss", 50, first=40)),
    "space": search(WIDER),
    "limit": search(patience=9),
}


def test_one_that_is_added_before_another_takes_none_of_its_trials():
    first = trials_of({"plain": search()})["plain"]
    for name, declare in OTHERS.items():
        found = trials_of({name: declare, "plain": search()}, dry_run=True)
        assert found["plain"] == first and not set(found[name]) & set(first), name


def test_each_keeps_its_trials_in_any_order_and_alone():
    searches = {"plain": search(), **OTHERS}
    first = trials_of(searches)
    assert len({sig for sigs in first.values() for sig in sigs}) == len(searches)
    assert trials_of(dict(reversed(searches.items())), dry_run=True) == first
    for name, declare in searches.items():
        assert trials_of({name: declare}, dry_run=True) == {name: first[name]}
    widened = {"metric": search(WIDER, "error"), "at": search(WIDER, at="best")}
    assert trials_of(widened, dry_run=True) == {name: first[name] for name in widened}


def test_a_search_that_changes_keeps_its_trials_from_a_new_one_before_it():
    first = trials_of({"old": search()})["old"]
    found = trials_of({"new": search(metric="error"), "old": search(WIDER)}, dry_run=True)
    assert found["old"] == first and not set(found["new"]) & set(first)


def test_a_lone_search_keeps_its_trials_through_changes_and_back():
    first = trials_of({"": search()})[""]
    second = trials_of({"": search(metric="error", kind="TPE", trials=2)})[""]
    assert second[:1] == first
    assert trials_of({"": search(maximize=True, trials=2)}, dry_run=True)[""] == second
    assert trials_of({"": search(trials=2)}, dry_run=True)[""] == second


def test_samplers_that_differ_in_one_setting_make_two_searches():
    from optuna.samplers import QMCSampler, TPESampler

    def count_xps(one, other):
        found = trials_of({1: search(sampler=one), 2: search(sampler=other)}, dry_run=True)
        return len({*found[1], *found[2]})

    assert count_xps(TPESampler(seed=1), TPESampler(seed=2)) == 2
    assert count_xps(TPESampler(gamma=lambda n: 1), TPESampler(gamma=lambda n: 2)) == 2
    assert count_xps(QMCSampler(), QMCSampler()) == 1


def test_equal_searches_are_one(capsys):
    found = trials_of({"one": search(trials=2), "again": search(trials=2), "shorter": search()})
    assert found["again"] == found["one"] and found["shorter"] == found["one"][:1]

    def explorer(launcher):
        for _ in range(2):
            launcher.search(WIDE, "loss", trials=9, parallel=2, seed=1)

    assert len(run_grid(main, explorer, "h", dry_run=True)) == 2
    assert capsys.readouterr().out.count("(7 more trials)") == 1


def test_a_sampler_learns_nothing_from_another_search_or_from_fresh_runs():
    import optuna

    known = []

    class Sampler(optuna.samplers.RandomSampler):
        def before_trial(self, study, trial):
            known.extend(trial.params["x"] for trial in study.trials[:-1])

    def by_hand(launcher):
        return [launcher(x=5.0), *launcher.replicate(launcher(x=5.0), 1, over="width")]

    space = WIDE | {"width": sweep.integers(0, 10**7)}
    grid = {"before": search(), "by hand": by_hand, "after": search(seed=1)}
    trials_of(grid)
    learner = search(space, sampler=Sampler())
    trials_of({"before": grid["before"], "learner": learner} | grid, dry_run=True)
    assert known == [5], "the fresh run has that x too"


def test_a_sampler_that_is_never_the_same_keeps_its_trials_and_a_short_log(here, monkeypatch):
    import optuna

    monkeypatch.setattr("gridlib.store.searches.MOST_REPLACED", 1)
    found = []
    for _ in range(4):
        sampler = optuna.samplers.RandomSampler(random.SystemRandom().randrange(2**32))
        found.append(trials_of({"": search(sampler=sampler)}))
    assert found == found[:1] * 4
    assert len(json.loads((here / "outputs/searches/g.json").read_text())["searches"]) == 2
