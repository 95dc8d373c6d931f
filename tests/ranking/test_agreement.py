"""`launcher.best`, the table's mark, the report and `Results.best` name the same winner."""

import contextlib
import itertools
import json
import math
import re
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings, strategies as st

from gridlib import Explorer, UsageError, function_main, get_xp, load_grid, run_grid
from gridlib.experiment.xp import experiment_of
from gridlib.explore.undecided import Undecided

pytestmark = pytest.mark.usefixtures("here")

VALUE = st.sampled_from([0.0, 1.0, 1.0, 2.0, 3.0, math.nan, math.inf, -math.inf])
STATE = st.sampled_from(["completed"] * 9 + ["failed", "stopped"])
RUN = st.tuples(STATE, st.one_of([st.tuples(VALUE, VALUE)] * 9 + [st.just(())]))
CONFIGS = st.lists(st.lists(RUN, min_size=1, max_size=3), min_size=2, max_size=3)
RUNS = {}


@function_main
def main(case: int = 0, model: int = 0, seed: int = 0, name: str = ""):
    state, values = RUNS[case, model, seed]
    for value in values:
        get_xp().link.push_metrics({"gain": value})
    assert state == "completed"


def ran(case, configs, **more):
    """Their parameters, once each has run in this process."""
    points = []
    for model, runs in enumerate(configs):
        for seed, (state, values) in enumerate(runs):
            RUNS[case, model, seed] = state, values
            points.append({"case": case, "model": model, "seed": seed})
            points[-1] |= {key: text.format(seed) for key, text in more.items()}
            argv = [f"{key}={value}" for key, value in points[-1].items()]
            with contextlib.suppress(AssertionError):
                main(argv)
            files = experiment_of(main.get_xp(argv)).files
            record = files.read_record()
            files.write_record(replace(record, asked="so that no launch repeats it"), record)
    return points


def launch(explorer, name="g", **options):
    return run_grid(main, explorer, name, backend="local", silent=True, monitor=False, **options)


def expected_winner(configs, sign, over, at):
    """By the rules of docs/results.md, as (model, seed)."""

    def score(state, values):
        scores = [sign * value for value in (values if at == "best" else values[-1:])]
        numbers = [score for score in scores if not math.isnan(score)]
        return min(numbers) if numbers and state == "completed" else math.nan

    groups = [
        {(model, seed): score(*run) for seed, run in enumerate(runs)}
        for model, runs in enumerate(configs)
    ]
    if not over:
        groups = [{run: score} for group in groups for run, score in group.items()]
    ranked = [group for group in groups if not math.isnan(sum(group.values()))]
    best = min(ranked, key=lambda group: sum(group.values()) / len(group), default={})
    return min(best, key=best.get, default=None)


def marked(results):
    lines = [line for line in str(results).splitlines() if "*" in line]
    return [int(line.split()[0]) for line in lines]


def reported(results, here, sheet):
    results.report(here / "r.html")
    content = re.search(r'id="content"[^>]*>(.*?)</script>', (here / "r.html").read_text(), re.S)
    stage = json.loads(content[1])["stages"][0]
    if sheet == "single":
        columns = (column for column in stage["single"]["columns"] if column["name"] == "gain")
        return [xp for column in columns for xp in column["bold"][column["way"]]][:1]
    (findings,) = dict(stage["findings"])["gain"].values()
    rows = (stage["means"] or stage["single"])["rows"]
    return next(row["xps"] for row in rows if findings["headline"]["xp"] in row["xps"])


def test_all_name_the_same_winner(here):
    cases = itertools.count()

    @settings(max_examples=50, phases=[Phase.generate])
    @given(CONFIGS, st.booleans(), st.sampled_from([(), "seed"]), st.sampled_from(["last", "best"]))
    def check(configs, maximize, over, at):
        points = ran(case := next(cases), configs)
        chosen = []

        def explorer(launcher):
            runs = list(map(launcher, points))[::-1]
            chosen.append(launcher.best(runs, "gain", maximize=maximize, over=over, at=at))

        states = [state for runs in configs for state, _ in runs]
        for sheep, state in zip(launch(explorer, f"g{case}"), states, strict=True):
            if state == "stopped":  # Only now, since a launch would resume it.
                files = experiment_of(sheep.xp).files
                replace(files.last_attempt(), outcome=state).write(files.attempt_file(1))
        chosen.clear()
        launch(explorer, f"g{case}", dry_run=True)
        results = load_grid(f"g{case}")
        assert [sheep.state().lower() for sheep in results] == states
        winner = expected_winner(configs, -1 if maximize else 1, over, at)
        if winner is None:
            assert isinstance(chosen[0], Undecided)
            assert marked(results) == reported(results, here, "single") == []
            with pytest.raises(UsageError):
                results.best("gain")
            return
        row = [(point["model"], point["seed"]) for point in points].index(winner)
        assert chosen[0].sig == results.best("gain").xp.sig == results[row].xp.sig
        assert not over or row in reported(results, here, "means")
        with_values = sum(bool(values) for runs in configs for _, values in runs)
        assert marked(results)[:1] == reported(results, here, "single") == [row] or with_values == 1

    check()


def done(*values):
    return [("completed", value if isinstance(value, tuple) else (value,)) for value in values]


class Gain(Explorer):
    def get_directions(self):
        return {"gain": "max"}


def stored(configs, **more):
    points = ran(0, configs, **more)
    launch(Gain(lambda launcher: list(map(launcher, points))))
    return points


def test_a_config_that_lacks_a_seed_is_shown_and_not_ranked():
    points = stored([done(1, 1), [("completed", (9,)), ("failed", (8,))]])
    results = load_grid("g")
    assert list(results.frame(sort="gain").row) == [2, 0, 1, 3]
    assert list(results.frame(sort="gain", over="seed").model) == [0, 1]
    assert results.best("gain", over="seed").xp.cfg.model == 0
    pivot = results.export("markdown", over="seed", pivot="model,case")
    assert "**" not in pivot and "(n=1)" in pivot

    def explorer(launcher):
        launcher.best(map(launcher, points[2:]), "gain", over="seed")

    blocked = f"from every seed. These XPs have not completed with one: {results[3].xp.sig}"
    assert blocked in str(launch(Gain(explorer), "brittle"))
    survivors = launch(Gain(lambda launcher: list(map(launcher, points))), state="completed")
    assert "*" not in str(survivors.table(over="seed"))
    with pytest.raises(UsageError, match="--state may have left out"):
        survivors.best("gain", over="seed")


def test_the_grids_entry_is_the_default_and_the_reader_may_choose_the_other():
    points = ran(0, [done((9, 1)), done((2, 2))])
    launch(Gain(lambda launcher: launcher.best(map(launcher, points), "gain", at="best")))
    results = load_grid("g")
    assert list(results.frame().gain) == [9, 2] and list(results.frame(last=True).gain) == [1, 2]
    assert [results.best("gain", at=at).xp.cfg.model for at in (None, "best", "last")] == [0, 0, 1]
    assert len(load_grid("g", ["gain>5"])) == 1 and not load_grid("g", ["gain>5"], last=True)
    launch(Gain(lambda launcher: list(map(launcher, points))), "plain")
    assert load_grid("plain").best("gain", at="best").xp.cfg.model == 0
    with pytest.raises(UsageError, match="--best gain or --last"):
        str(results[:1] + load_grid("plain")[1:])


def test_a_pattern_on_a_metric_never_biases_a_mean(here):
    points = stored([done(6, 6, 6), done(9, 9, 0), done(9, 0, 0)])
    assert list(load_grid("g", ["gain>5"], over="seed").frame().gain) == [6, 6]
    assert list(load_grid("g", ["gain>7", "seed<2"], over="seed").frame().gain) == [9]
    singles = load_grid("g", ["gain>5"])
    assert len(singles) == 6 and reported(singles, here, "means") == [3]
    for fold in (singles.frame, singles.plot, lambda **over: singles.best("gain", **over)):
        with pytest.raises(UsageError, match="give --over seed along with it"):
            fold(over="seed")
    explorer = Gain(lambda launcher: list(map(launcher, points)))
    for shown in ({"over": "seed"}, {"best": "gain"}):
        with pytest.raises(UsageError, match="by their own last values"):
            launch(explorer, patterns=["gain<5"], clear=True, **shown)
    assert [sheep.state().lower() for sheep in load_grid("g")] == ["completed"] * 9


def test_seeds_that_a_name_keeps_apart_are_refused_before_anything_runs():
    def explorer(launcher):
        runs = [launcher(seed=seed, name=f"run{seed}") for seed in range(2)]
        launcher.best(runs, "loss", over="seed")

    with pytest.raises(UsageError, match="average over seed,name"):
        launch(explorer)
    stored([done(1, 2)], name="run{}")
    with pytest.raises(UsageError, match="average over seed,name"):
        load_grid("g").frame(over="seed")


def test_declarations_that_conflict_are_refused():
    with pytest.raises(UsageError, match="maximize gain, and another to minimize gain"):
        launch(Gain(lambda launcher: launcher.best([launcher()], "gain", minimize=True)))


def test_top_has_the_runs_that_ended_in_nan_last_and_no_failed_one():
    points = ran(0, [done(math.nan, 1, 2), [("failed", (9,))]])
    top = []

    def explorer(launcher):
        top[:] = launcher.best(map(launcher, points), "gain", top=4)

    assert "ranks last 1 XP that ended in NaN" in str(launch(Gain(explorer)))
    assert [(xp.cfg.model, xp.cfg.seed) for xp in top] == [(0, 2), (0, 1), (0, 0)]


def test_one_seed_is_ranked_and_called_no_mean():
    points = ran(0, [done(1), done(2)])
    results = launch(
        Gain(lambda launcher: launcher.best(map(launcher, points), "gain", over="seed"))
    )
    assert marked(results) == [1] and "is no mean, since each config has one seed" in str(results)


class Peak(Gain):
    def process_history(self, history):
        return {"gain": max(entry["gain"] for entry in history)}


def test_without_the_explorers_hook_no_other_winner_is_named(here):
    points = ran(0, [done((9, 1)), done((2, 2)), done((0, 0))])
    results = launch(Peak(lambda launcher: launcher.best(map(launcher, points), "gain")))
    assert marked(results) == [0] and results.best("gain") is results[0]
    plain = load_grid("g")
    assert marked(plain) == reported(plain, here, "single") == [] and "marks none" in str(plain)
    with pytest.raises(UsageError, match="its explorer computes"):
        plain.best("gain")
    assert [plain.best("gain", at=at).xp.cfg.model for at in ("best", "last")] == [0, 1]
    launch(Peak(lambda launcher: launcher.best(map(launcher, points[1:]), "gain")), "same")
    assert load_grid("same").best("gain").xp.cfg.model == 1


@function_main(name="evaluate")
def evaluate(trained: Path):
    history = (trained / "history.jsonl").read_text()
    get_xp().link.push_metrics({"accuracy": json.loads(history)["gain"]})


def test_a_later_stage_is_averaged_over_the_seeds_of_its_inputs():
    points = ran(0, [done(6, 6), done(9, 0)])
    chosen = []

    def explorer(launcher):
        tests = [launcher.using(evaluate)(trained=launcher(point)) for point in points]
        chosen[:] = [launcher.best(tests, "accuracy", over="seed")]

    run_grid(main, explorer, "g", backend="local", silent=True)
    launch(explorer, dry_run=True)
    results = load_grid("g")
    assert results.best("accuracy").xp.sig == chosen[0].sig == results[1].xp.sig
    assert results.best("accuracy", over="seed") is results[1]
    assert list(load_grid("g", ["accuracy>5"], over="seed").frame().accuracy) == [6]
    (axes,) = results.plot("accuracy", over="seed", against="trained.model").axes
    assert axes.lines[0].get_xydata().tolist() == [[0, 6], [1, 4.5]]


def test_a_plot_never_mixes_entries_or_averages_over_its_axis():
    points = ran(0, [done((9, 1), (8, 1)), done((2, 2), (2, 2))])
    launch(Gain(lambda launcher: launcher.best(map(launcher, points), "gain", at="best")))
    launch(Gain(lambda launcher: list(map(launcher, points))), "plain")
    with pytest.raises(UsageError, match="--best gain or --last"):
        load_grid("g").plot("gain", also=[load_grid("plain")], against="model")
    with pytest.raises(UsageError, match="seed is averaged over"):
        load_grid("g").plot("gain", against="seed", over="seed")
    with pytest.raises(UsageError, match="takes names"):
        load_grid("g").best("gain", maximize=True)


def test_the_first_row_of_a_sort_is_the_winner_and_not_the_luckiest():
    points = ran(0, [done(9, 0), done(5, 6), done(4, 4, 4)])
    results = launch(Gain(lambda run: run.best(map(run, points), "gain", over="seed")))
    assert list(results.frame(sort="gain", top=3).gain) == [6, 9, 5]
    assert "is a mean of 2 XPs, and other configs have up to 3" in str(results)


def test_a_best_says_nothing_of_other_metrics_that_end_alike():
    @function_main
    def main(x: int = 0):
        get_xp().link.push_metrics({"loss": x, "valid": {"loss": x}, "attack": {"loss": x}})

    def explorer(launcher):
        launcher.best([launcher(x=0), launcher(x=1)], "loss", maximize=True)

    for x in range(2):
        main([f"x={x}"])
    results = run_grid(main, explorer, "g", backend="local", silent=True, monitor=False)
    assert [results.best(name).xp.cfg.x for name in ("loss", "valid.loss")] == [1, 0]
    with pytest.raises(UsageError, match=r"Which attack\.loss is best"):
        results.best("attack.loss")
