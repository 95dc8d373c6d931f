"""A search proposes as its trials end, and declares the same ones ever after."""

import pytest

from ..shepherd.unattended.study import await_closed, tell_finish
from ..stopping.racer import racing
from ..support.project import files_below, states
from ..support.waiting import wait_for

C, S = "completed", "stopped"
SPACE = "{'x': sweep.uniform(0, 10)}"


def search(project, arguments, space=SPACE, bound="epochs=1", then=""):
    body = f"trials = launcher.bind({bound}).search({space}, 'valid.loss', {arguments})\n"
    racing(project, body + then)


def xs(rows):
    return [row["config"]["x"] for row in rows if row["sig"] and "slope" in row["config"]]


def test_a_search_in_a_race_runs_to_its_end_unattended(project):
    body = f"""
        trials = launcher.race("valid.loss", 50).search({SPACE}, trials=6, parallel=3)
        use(source=launcher.like(trials.best())(seed=1))
    """
    racing(project, body)
    finished = tell_finish(project)
    rows = project.launch()
    assert rows[3]["name"] == "(3 more trials)" and len(xs(rows)) == 3
    assert set(finished()[0]["states"]) == {C, S}
    rows = project.rows()
    assert len(set(xs(rows))) == 6 and xs(rows)[6] == min(xs(rows)) and len(rows) == 8
    assert all(x == round(x, 2) for x in xs(rows)), "a person can type them"
    await_closed(project)
    assert "Nothing to do" in project.run("grid", "g", "--dry-run").stdout
    assert len(project.events()) == 8


def test_a_slow_trial_holds_up_no_other_and_a_cancel_ends_the_search(local):
    space = "lambda t: dict(x=(x := t.suggest_int('n', 0, 99)), mode='late' * (x == FIRST))"
    search(local, "4, 2", space.replace("FIRST", "-1"))
    first = xs(local.launch("--dry-run"))[0]
    assert not local.store.exists()
    search(local, "4, 2", space.replace("FIRST", str(first)))
    local.launch()
    local.await_states("running", C, C, C)
    search(local, "9, 1", space.replace("FIRST", str(first)))
    local.launch()
    assert states(local.finish("--cancel")) == ["cancelled", C, C, C, "cancelled"]
    await_closed(local)
    assert len(xs(local.finish("--cancel"))) == len(xs(local.rows())) == len(local.events()) == 4


def test_a_pattern_that_fits_every_trial_so_far_does_not_cancel_the_search(local):
    search(local, "2, 1", bound="epochs=1, mode='late'")
    local.launch()
    local.await_starts(1)
    local.run("cancel", "g", 0)
    local.open("second")
    local.await_states("cancelled", C)


def test_more_trials_extend_it_and_another_space_keeps_what_fits(local):
    search(local, "3, 3")
    first = xs(local.finish())
    await_closed(local)
    before = files_below(local.store / "xps"), files_below(local.store / "searches")
    assert xs(local.finish()) == first
    assert before == (files_below(local.store / "xps"), files_below(local.store / "searches"))
    search(local, "4, 3", "{'x': sweep.uniform(0, 20), 'seed': sweep.integers(0, 5)}")
    assert xs(local.finish())[:3] == first and len(local.events()) == 4
    search(local, "2, 3", f"{{'x': sweep.uniform({max(first)}, 20)}}")
    assert xs(local.finish())[0] == max(first)
    search(local, "3, 2", bound="epochs=1, slope=1")
    assert len(set(xs(local.finish()))) == 3, "with other bound parameters it is another search"
    assert [row["config"]["slope"] for row in local.rows()] == [1] * 3
    search(local, "3, 3")
    assert "Submit" not in local.run("grid", "g", "--dry-run").stdout
    assert xs(local.finish()) == first


def test_a_small_space_ends_when_it_is_used_up(local):
    search(
        local,
        "50, 3",
        "{'x': [1, 2], 'seed': sweep.integers(0, 1)}",
        then="use(source=trials.best())",
    )
    assert "The space is used up, after 4 trials" in local.run("grid", "g").stdout
    assert local.started() == [0, 1, 1, 2, 2] and local.states() == [C] * 5


def test_five_failures_stop_it_until_a_retry(local):
    # One at a time: otherwise each early failure makes room for a further trial.
    search(local, "7, 1", bound="epochs=1, mode='raises'", then="use(source=trials.best())")
    shown = local.run("grid", "g", status=1).stdout
    assert "first 5 trials all failed" in shown and "ValueError: no luck" in shown
    await_closed(local)
    assert local.states()[-1] == "blocked"
    local.open("mended")
    assert states(local.finish("--retry")) == [C] * 8


SAMPLER = """
    import optuna
    from .train import is_open, note

    class Sampler(optuna.samplers.RandomSampler):
        def sample_independent(self, study, trial, name, distribution):
            known = [(t.params["x"], t.state.name, t.value) for t in study.trials[:-1]]
            print("known", sorted(known))
            if len(known) > 2 and not Path("MENDED").exists():
                raise RuntimeError("out of ideas")
            return super().sample_independent(study, trial, name, distribution)
"""


def test_a_sampler_knows_the_grids_other_xps_and_its_error_loses_no_trial(local):
    mended = local.folder / "mended"
    local.write(
        "lab/sampler.py", "    from pathlib import Path" + SAMPLER.replace("MENDED", str(mended))
    )
    others = """
        race = launcher.race("valid.loss", 50)
        race(x=1), race(x=2), launcher(x=11), launcher(x=3, seed=1)
    """
    racing(local, others)
    local.finish("--workers=1")
    body = f"""
        from ..sampler import Sampler
        use(source=launcher.search({SPACE}, "valid.loss", 3, 2, Sampler(seed=0)).best())
    """
    racing(local, others + body)
    shown = local.run("grid", "g", status=1).stdout
    assert "known [(1.0, 'COMPLETE', 1.02), (2.0, 'PRUNED', 2.3333333333333335)]" in shown
    assert "its sampler or space raised RuntimeError: out of ideas" in shown
    await_closed(local)
    first = xs(local.rows())
    assert local.states()[4:] == [C, "blocked", "blocked"]
    mended.touch()
    assert xs(rows := local.finish())[:5] == first and states(rows)[4:] == [C] * 4


def test_a_launch_with_patterns_proposes_nothing(local):
    search(local, "3, 2", then="launcher(x=77, epochs=1)")
    local.finish("x=77")
    await_closed(local)
    assert local.started() == [77] and "without patterns" in local.run("status", "g").stdout


def test_a_state_or_a_row_chooses_no_xp_that_is_declared_later(local):
    search(local, "3, 2")
    local.finish("--state", "failed", "--retry")
    await_closed(local)
    assert local.started() == []
    first = "best = launcher.best([launcher(x=1, epochs=1)], 'valid.loss')\n"
    racing(local, first + "launcher.like(best)(seed=1), launcher(x=2, epochs=1)")
    local.finish("0-1")
    await_closed(local)
    assert local.started() == [1, 2], "once the best is known, its XP takes row 1"


def test_a_search_may_pause_its_trials(local):
    body = f"""
        race = launcher.race("valid.loss", 8, pause=True).bind(epochs=8)
        race.search({SPACE}, trials=6, parallel=3)
        use(source=race.best())
    """
    racing(local, body)
    rows = local.finish()
    ranked = sorted(rows[:6], key=lambda row: row["config"]["x"])
    assert states(ranked) == [C] * 4 + [S] * 2 and rows[6]["needs"] == [ranked[0]["sig"]]


@pytest.mark.slurm
def test_a_clear_runs_the_same_points_again_no_more_at_a_time(slurm):
    search(slurm, "2, 2")
    first = xs(slurm.finish())
    search(slurm, "2, 1")
    assert "--array=0-1%1" in slurm.run("grid", "g", "--clear", "--dry-run", "--verbose").stdout
    assert xs(slurm.finish("--clear", "--yes")) == first
    wait_for(lambda: not slurm.cluster.queue())


def test_two_searches_keep_their_own_trials(local):
    body = """
        launcher.bind_(epochs=1)
        launcher.search({"x": sweep.uniform(0, 10)}, "valid.loss", 2, 2)
        launcher.search({"x": sweep.uniform(0, 1)}, "valid.loss", 4, 4)
    """
    racing(local, body)
    first = xs(local.finish())
    assert xs(local.finish()) == first and len(local.events()) == 6


def test_a_best_may_follow_a_space_that_is_used_up(local):
    then = """
runs = [launcher.like(trials.best())(seed=seed) for seed in (1, 2)]
use(source=launcher.best(runs, "valid.loss"))"""
    search(local, "5, 3", "{'x': [1, 2]}", then=then)
    assert states(local.finish()) == [C] * 5


def test_a_search_for_a_metric_that_no_trial_has_says_so(local):
    racing(local, f"launcher.bind(epochs=1).search({SPACE}, 'val.loss', 2, 2)")
    assert (
        "No XP has val.loss, which the search is for. They have:" in local.run("grid", "g").stdout
    )
