"""`launcher.playoff` and `launcher.replicate`, as an explorer calls them."""

import math
import shlex
from collections import defaultdict
from pathlib import Path

import pytest

from gridlib import UsageError, command_main, function_main, load_grid, run_grid
from gridlib.explore.undecided import Undecided

from ..support.choosing import CURVES, STARTS, evaluate, finished, main, noisy, reset, run_new

pytestmark = pytest.mark.usefixtures("here")
FRESH = [1_900_001, 1_900_002, 1_900_003]


@pytest.fixture(autouse=True)
def _nothing_has_run():
    reset()


class Study:
    def __init__(self, xs=range(8), runs=14, fresh=0, **how):
        self.xs, self.runs, self.fresh, self.how = xs, runs, fresh, how

    def __call__(self, launcher):
        xps = [launcher(x=x) for x in self.xs]
        self.winner = launcher.playoff(xps, "reward", runs=self.runs, **self.how)
        if self.fresh:
            for run in launcher.replicate(self.winner, self.fresh):
                launcher.using(evaluate)(model=run)


def seeds_by_x():
    seeds = defaultdict(list)
    for x, seed in STARTS:
        seeds[x].append(seed)
    return seeds


def test_a_lucky_config_loses_and_every_view_agrees():
    CURVES.update({(x, seed): [x + seed % 2] for x in range(8) for seed in range(20)})
    CURVES[0, 0] = [16]  # Its mean of two seeds would still be the highest of all.
    CURVES[0, 1] = [0]
    CURVES[0, 2] = CURVES[0, 3] = [6]
    CURVES[7, 4] = [9]
    CURVES[0, 4] = [-50]
    study = Study(runs=16)
    results, rounds = finished(study)
    assert rounds == [8, 6, 8, 2] and len(set(STARTS)) == len(STARTS)
    assert study.winner.cfg.x == 7
    assert f"of 8 configs, after a playoff of 16 runs: {study.winner.sig} x=7" in str(results)
    for view in (results, load_grid("g")):
        assert view.best("reward").xp.sig == study.winner.sig
        assert [study.winner.sig in line for line in str(view).splitlines() if "*" in line] == [1]


def test_a_config_that_was_out_early_is_not_marked_for_its_few_seeds():
    CURVES.update({(x, seed): [x - 10 * seed] for x in range(8) for seed in range(20)})
    study = Study()
    finished(study)
    assert load_grid("g").best("reward").xp.cfg.x == study.winner.cfg.x == 7
    assert load_grid("g").frame(over="seed", sort="reward").x[0] == 7
    assert load_grid("g", patterns=["x<2"]).best("reward").xp.cfg.x == 1


def test_no_row_is_marked_during_a_round(local):
    local.grid("""
        runs = [launcher(x=x, mode=mode) for x, mode in [(1, "ok"), (2, "ok"), (3, "ok")]]
        launcher.playoff(runs, "valid.loss", runs=2)
    """)
    local.edit('if mode in ("wait",', 'if seed or mode in ("wait",')
    local.launch()
    local.await_starts(5)
    shown = local.run("status", "g", "--columns", "valid.loss").stdout
    assert "*" not in shown and "3 completed" in shown


def test_raising_runs_keeps_all_that_ran_and_chooses_as_one_launch_would():
    small, _ = finished(Study(range(12), 10))
    study = Study(range(12), 30)
    large, _ = finished(study)
    assert {sheep.xp.sig for sheep in small} < {sheep.xp.sig for sheep in large}
    assert len(STARTS) == len(large) == 12 + 30
    seeds = sorted(seeds_by_x().values(), key=len)
    assert all(own == list(range(len(own))) for own in seeds)
    finalists = [x for x, own in seeds_by_x().items() if len(own) == len(seeds[-1])]
    assert study.winner.cfg.x == max(finalists, key=lambda x: sum(noisy(x, s) for s in seeds[-1]))


def test_seeds_that_the_grid_has_already_are_free():
    def explorer(launcher):
        runs = [launcher(x=x) for x in (1, 2)]
        for x in (1, 2):
            launcher(x=x, seed=1), launcher(x=x, seed=42)
        launcher.playoff(runs, "reward", runs=4)

    assert finished(explorer)[1] == [6, 2, 2]
    assert seeds_by_x() == {1: [0, 1, 42, 2, 3], 2: [0, 1, 42, 2, 3]}


def test_it_stops_after_one_round_if_the_seed_changes_nothing():
    CURVES.update({(x, seed): [x] for x in range(8) for seed in range(20)})
    results, rounds = finished(Study(runs=30))
    assert rounds == [8, 8] and "is the same for every seed, so the playoff stopped" in str(results)


def test_over_repetitions_by_the_best_entry_and_for_the_top_ones():
    CURVES.update({(x, 0): [x, -x] for x in range(3)})
    study = Study(range(3), 3, over="repetition", at="best", top=2)
    results, _ = finished(study)
    assert [xp.cfg.x for xp in study.winner] == [2, 1]
    assert [sheep.xp.repetition for sheep in results] == [0, 0, 0, 1, 1, 1]


def test_a_failed_or_diverged_seed_puts_its_config_out():
    CURVES.update({(x, seed): [x + seed] for x in range(4) for seed in range(20)})
    CURVES[3, 1] = None
    CURVES[2, 2] = [math.nan]
    study = Study(range(4))
    shown = str(finished(study)[0])
    assert study.winner.cfg.x == 1
    assert "passes over 1 XP that did not complete" in shown and "1 XP that ended in NaN" in shown


def test_a_round_without_a_whole_config_blocks_what_follows():
    CURVES.update({(x, 1): None for x in range(8)})
    study = Study(fresh=2)
    results, rounds = finished(study)
    assert rounds == [8, 6] and isinstance(study.winner, Undecided)
    assert "no config has a number for reward from every seed" in str(results)
    assert "4 blocked" in str(results)


def test_a_metric_that_the_candidates_lack_costs_no_further_run():
    def explorer(launcher):
        launcher.playoff([launcher(x=1), launcher(x=2)], "test.score", runs=9)

    results, rounds = finished(explorer)
    assert rounds == [2] and "no candidate has it. They have: epoch, reward" in str(results)


def test_a_narrow_choice_is_made_while_a_wider_one_waits():
    def explorer(launcher, xs=(1, 2, 3)):
        runs = [launcher(x=x) for x in xs]
        launcher.like(launcher.best(runs[:2], "reward"))(seed=5)
        launcher.best(runs, "reward")

    run_new(lambda launcher: [launcher(x=x) for x in (1, 2)])
    assert run_new(explorer) == 2


def test_the_winners_of_two_playoffs_meet_with_all_their_seeds():
    def explorer(launcher):
        groups = [[launcher(x=x) for x in xs] for xs in ((1, 2), (3, 4))]
        winners = [launcher.playoff(runs, "reward", runs=4) for runs in groups]
        launcher.playoff(winners, "reward", runs=2)

    assert finished(explorer)[1] == [4, 4, 4, 2]
    assert sorted(map(len, seeds_by_x().values())) == [3, 3, 4, 4]


def test_a_later_playoff_has_the_last_word_on_its_configs():
    CURVES.update({(x, seed): [x] for x in range(8) for seed in range(9)})
    CURVES.update({(7, 1): [8], (7, 2): [-20], (4, 0): [4.5]})
    winners = []

    def explorer(launcher):
        top = launcher.playoff([launcher(x=x) for x in range(8)], "reward", runs=3, top=2)
        winners.append(launcher.playoff(top, "reward", runs=2))

    results, _ = finished(explorer)
    assert winners[-1].cfg.x == results.best("reward").xp.cfg.x == 6


def test_a_best_of_playoff_winners_goes_by_their_means_and_not_their_luckiest_runs():
    CURVES.update({(1, 0): [0], (1, 1): [10], (2, 0): [8], (2, 1): [7]})
    CURVES.update({(x, seed): [-x - seed] for x in (3, 4) for seed in range(2)})
    winners = []

    def explorer(launcher):
        groups = [[launcher(x=x) for x in xs] for xs in ((1, 3), (2, 4))]
        winners.append(launcher.best([launcher.playoff(g, "reward", 2) for g in groups], "reward"))

    results, _ = finished(explorer)
    assert winners[-1].cfg.x == results.best("reward").xp.cfg.x == 2


def test_each_candidate_may_have_a_seed_of_its_own():
    def explorer(launcher):
        launcher.playoff([launcher(x=x, seed=10 + x) for x in range(3)], "reward", runs=3)

    finished(explorer)
    assert seeds_by_x() == {x: [10 + x, 0] for x in range(3)}


def test_seeds_under_a_new_default_are_not_averaged_with_one_under_the_old(local):
    local.grid("runs = [launcher(x=1), launcher(x=2)]")
    local.finish()
    local.edit("lr: float = 0.1", "lr: float = 0.5")
    local.grid('launcher.playoff([launcher(x=1), launcher(x=2)], "valid.loss", runs=2)')
    shown = local.run("grid", "g", "--on-drift=keep", status=1).stdout
    assert "ran with an earlier lr, so further seeds" in " ".join(shown.split())
    assert local.started() == [1, 2]


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        (["--seed", "0", {"x": 1}], "--seed 1900001 --x 1"),
        (
            ["--fast", {"seed": 0, "x": "a b"}, "--tag 'c d'"],
            "--fast --seed 1900001 --x 'a b' --tag 'c d'",
        ),
        (["seed=0"], "cannot put another seed into `seed=0`"),
        (["--seed 0 --seed 1"], None),
    ],
)
def test_a_commands_seed_is_replaced_among_its_words(given, wanted):
    def explorer(launcher):
        launcher.replicate(launcher.get_xp(*given), 1)

    try:
        (sheep,) = run_grid(command_main("echo"), explorer, "g", dry_run=True, silent=True)
        assert shlex.join(sheep.xp.argv) == wanted
    except UsageError as error:
        assert (wanted or "Give it once") in str(error)


def test_fresh_seeds_are_the_same_for_every_config_and_their_stages_are_fresh_too(local):
    def explorer(launcher):
        Study(range(3), 3, fresh=3)(launcher)
        launcher.replicate(launcher.get_xp(x=-1), 3)

    results, _ = finished(explorer)
    assert seeds_by_x()[-1] == FRESH
    assert [own[-3:] for own in seeds_by_x().values()].count(FRESH) == 2
    rows = local.xps("status", "g", "--dir", Path("outputs").resolve())
    assert [row["fresh"] for row in rows] == [False] * 6 + [True] * 9
    with pytest.raises(UsageError, match=r"Only fresh runs have test\.score"):
        results.best("test.score")


def test_a_fresh_run_wins_nothing_in_this_grid_or_another():
    CURVES.update({(1, 0): [1], (2, 0): [2], (1, FRESH[0]): [99]})
    chosen = []

    def explorer(launcher):
        runs = [launcher(x=1), launcher(x=2)]
        chosen.append(launcher.best(runs + launcher.replicate(runs[0], 1), "reward"))

    def another(launcher):
        chosen.append(launcher.best([launcher(x=1, seed=FRESH[0]), launcher(x=2)], "reward"))

    for own in (explorer, another):
        results, _ = finished(own, own.__name__)
        assert chosen[-1].cfg.x == results.best("reward").xp.cfg.x == 2
    fresh = main.get_xp(["x=1", f"seed={FRESH[0]}"])
    with pytest.raises(UsageError, match="only fresh runs"):
        run_new(lambda launcher: launcher.best([launcher.using(evaluate)(model=fresh)], "score"))


@function_main(name="seedless")
def seedless(x: int = 0):
    pass


@function_main(name="noisy_evaluation")
def noisy_evaluation(model: Path, seed: int = 0):
    pass


def evaluations(launcher, main, runs):
    return [launcher.using(main)(model=run / "model.pt") for run in runs]


REFUSED = {
    "these XPs have no rng. They have: x, seed": lambda go, runs: go.playoff(
        runs, "reward", runs=4, over="rng"
    ),
    "have no seed. They have: x": lambda go, runs: go.replicate(go.using(seedless)(), 2),
    "excludes it from signatures": lambda go, runs: go.playoff(
        runs, "reward", runs=4, over="threads"
    ),
    "cannot vary threads": lambda go, runs: go.replicate(go.best(runs, "reward"), 2, "threads"),
    "from 2, for two contenders, .* not 1": lambda go, runs: go.playoff(runs, "reward", runs=1),
    "needs `runs`.* not None": lambda go, runs: go.playoff(runs, "reward"),
    "one main, and these are of main and seedless": lambda go, runs: go.playoff(
        [*runs, go.using(seedless)()], "reward", runs=4
    ),
    "cannot vary model.seed, which belongs to an earlier stage": lambda go, runs: go.playoff(
        evaluations(go, evaluate, runs), "test.score", runs=4
    ),
    "differ only in an earlier stage, whose seed model.seed": lambda go, runs: go.playoff(
        evaluations(go, noisy_evaluation, runs), "test.score", runs=4
    ),
    "Which gap is best": lambda go, runs: go.playoff(runs, "gap", runs=4),
    "one name as `over`": lambda go, runs: go.playoff(runs, "reward", runs=4, over=["x", "seed"]),
    "no XP to choose": lambda go, runs: go.playoff([], "reward", runs=4),
    "would keep a seed that it used": lambda go, runs: go.replicate(
        go.playoff(runs, "reward", runs=4), 2, over="repetition"
    ),
    "takes one XP": lambda go, runs: go.replicate(runs, 2),
    "`n` must be a number of runs": lambda go, runs: go.replicate(runs[0], 0),
    "kept for launcher.replicate": lambda go, runs: go.replicate(go(seed=FRESH[2]), 1),
    "playoff is given only fresh runs": lambda go, runs: go.playoff(
        go.replicate(go.best(runs, "reward"), 2), "reward", runs=4
    ),
    "best is given only fresh runs": lambda go, runs: go.best(
        evaluations(go, evaluate, go.replicate(go.best(runs, "reward"), 2)), "test.score"
    ),
    "cannot enter a race": lambda go, runs: go.race("reward", 9)(data=go.replicate(runs[0], 1)[0]),
}


@pytest.mark.parametrize("message", REFUSED)
def test_bad_input_is_refused_before_anything_runs(message, here):
    def explorer(launcher):
        REFUSED[message](launcher, [launcher(x=1), launcher(x=2)])

    with pytest.raises(UsageError, match=message):
        run_grid(main, explorer, "g", silent=True)
    assert not list(here.glob("outputs/xps/*"))
