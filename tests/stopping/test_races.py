"""A race that stops. With one worker, XPs reach each rung in the order of the table."""

import os
import signal
import sys

import pytest

from ..shepherd.unattended.study import await_closed
from ..support.project import states
from ..support.waiting import is_running, wait_for
from .racer import racing, steps

C, S = "completed", "stopped"


@pytest.fixture
def local(local):
    local.env["GRIDLIB_WORKERS"] = "1"
    return local


def race(project, xs="2, 3, 1, 99", options="50", name="g", then=""):
    body = f"race = launcher.race('valid.loss', {options})\nxps = [race(x=x) for x in [{xs}]]\n"
    racing(project, body + then, name)


def test_losers_stop_at_the_rung_and_that_is_no_failure(local):
    race(local, then="use(source=race.best() / 'epoch'); use(x=1, source=xps[1])")
    rows = local.finish()
    assert states(rows) == [C, S, C, S, C, "blocked"] and steps(rows)[:4] == [50, 3, 50, 3]
    assert rows[1]["note"] == "at step 3 of 50, ranked 2 of 2 by valid.loss"
    assert rows[3]["note"] == "at step 3 of 50, ranked 4 of 4 by valid.loss", "NaN ranks last"
    assert rows[4]["needs"] == [rows[2]["sig"]] and "its race has stopped" in rows[5]["note"]
    await_closed(local)
    shown = local.run("grid", "g", "--retry").stdout
    assert "stopped 2 of 4 XPs, and spent 106 of 200 steps (53%)" in shown
    assert "#1,3 stopped: at step 3" in shown and len(local.events()) == 5
    assert [row["index"] for row in local.xps("status", "g", "--state=stopped")] == [1, 3]


def test_without_its_race_an_xp_goes_on_from_its_checkpoint(local):
    race(local, "1, 2, 3")
    before = local.finish()
    racing(local, "for x in (1, 2, 3): launcher(x=x)")
    assert "Submit 2 XPs" in local.run("grid", "g", "--dry-run").stdout
    assert states(local.finish("x=2")) == [C] and local.states() == [C, C, S]
    rows = local.finish()
    assert [row["sig"] for row in rows] == [row["sig"] for row in before]
    assert steps(rows) == [50] * 3 and [e["after"] for e in local.events()] == [0, 0, 0, 3, 3]
    assert not list(local.store.glob("races/g/*"))


def test_with_more_steps_the_stopped_go_on_to_the_later_rung(local):
    race(local, "1, 2")
    assert steps(local.finish()) == [50, 3]
    race(local, "1, 2", "100")
    rows = local.finish()
    assert (states(rows), steps(rows), local.started()) == ([C, S], [50, 6], [1, 2, 2])
    race(local, "1, 2", "100, first=2")
    assert local.finish()[1]["note"].startswith("at step 2") and len(local.events()) == 3


def test_a_rung_ranks_by_the_objective_and_anew_once_that_changes(local):
    worsening_then_steady = "race(x=1, slope=1); race(x=3)"
    race(local, "", "50, at='best'", then=worsening_then_steady)
    assert states(local.finish()) == [C, S]
    race(local, "", then=worsening_then_steady)
    assert states(local.finish()) == [C, C]


def test_finished_xps_enter_for_free_and_verdicts_outlast_newcomers(local):
    racing(local, "launcher(x=1, epochs=2)")
    local.finish()
    race(local, "1, 2")
    assert steps(local.finish()) == [2, 3], "the short run sets the bar with its last value"
    race(local, "1, 2, 7, 8, 9, 0")
    assert states(local.finish()) == [C, S, S, S, S, C], "by now x=2 is in the better half"
    assert local.started() == [0, 1, 2, 7, 8, 9]
    race(local, "2, 7, 8, 9, 3")
    assert states(local.finish()) == [S, S, S, S, C], "those that have left set no bar"
    assert states(local.finish("--clear", "--yes", "x=2")) == [C]


@pytest.mark.parametrize("where", ["another grid", "the same grid", "no grid"])
def test_an_xp_that_is_wanted_outside_the_race_is_never_stopped(local, where):
    race(local, "1, 2, 3", then="launcher(x=2)" * (where == "the same grid"))
    if where == "another grid":
        racing(local, "launcher(x=2, mode='late')", "other")
        local.launch(grid="other")
        local.launch()
        local.open("second")
    if where == "no grid":
        assert states(local.finish()) == [C, S, S]
        local.run("--main-module=racer", "launch", "x=2")
    assert states(local.finish())[1] == C


def test_what_follows_the_best_may_want_a_stopped_candidate(local):
    race(local, "1, 2", then="launcher.like(race.best())(x=2)")
    assert states(local.finish()) == [C, C] and local.started() == [1, 2, 2]


def test_seeds_are_ranked_by_their_mean_and_stopped_together(local):
    local.env["GRIDLIB_WORKERS"] = "2"
    body = """
        race = launcher.race("valid.loss", 50, over="seed")
        for x, seeds in {}: [race(x=x, seed=seed, mode="deaf" if x else "asks") for seed in seeds]
        use(source=race.best())
    """
    racing(local, body.format([(0, [2, 3])]))
    local.finish()
    racing(local, body.format([(0, [2, 3]), (1, [0, 4])]))
    rows = local.finish()
    assert states(rows) == [C, C, S, S, C] and rows[4]["needs"] == [rows[0]["sig"]]


def test_a_program_that_never_asks_is_stopped_as_at_a_time_limit(project):
    race(project, "1")
    project.finish()
    then = (
        "race(x=2, mode='deaf'); race.pack(per_job=2)(x=3, mode='deaf'); race.pack(per_job=2)(x=0)"
    )
    race(project, "1", then=then)
    rows = project.finish()
    assert (states(rows), steps(rows)) == ([C, S, S, C], [50, 3, 3, 50])
    assert sorted(event["x"] for event in project.events("checkpoint")) == [2, 3]


def test_scraped_metrics_count_in_the_unit_that_x_names(local):
    local.write(
        "fit.py",
        """
        import sys, time
        print("tokens 100 acc", sys.argv[2])
        print("tokens 700 acc", sys.argv[2])
        time.sleep(600 * (sys.argv[2] == "0.1"))
        """,
    )
    local.grid("race = launcher.race('acc', 10_000, x='tokens')\nrace(a=0.9); race(a=0.1)")
    scrape = ["--scrape=acc=acc (.*)", r"--scrape=tokens=tokens (\d+)"]
    rows = local.finish(f"--command={sys.executable} fit.py", *scrape)
    assert (
        states(rows) == [C, S] and rows[1]["note"] == "at tokens 600 of 10000, ranked 2 of 2 by acc"
    )


@pytest.mark.parametrize("lost", [[], ["halt.json"]])
def test_a_verdict_outlives_a_supervisor_that_is_killed_before_its_record(local, lost):
    race(local, "1", then="race(x=2, mode='lingers')")
    rows = local.launch()
    (asked,) = wait_for(lambda: local.events("asked"))
    attempts = local.store / "xps" / rows[1]["sig"] / "attempts"
    wait_for((attempts / "halt.json").exists)
    os.kill(local.info(rows[1]["sig"])["attempts"][-1]["pid"], signal.SIGKILL)
    wait_for(lambda: not is_running(asked["pid"]))
    for name in lost:
        (attempts / name).unlink()
    assert asked["answer"] is True and local.states() == [C, "lost" if lost else S]
    assert states(local.finish("--retry")) == [C, S] and local.started() == [1, 2]


def test_a_requeue_keeps_the_verdict_that_let_an_xp_go_on(slurm):
    race(slurm, "", then="race(x=5, mode='lingers')")
    (row,) = slurm.launch()
    assert wait_for(lambda: slurm.events("asked"))[0]["answer"] is False
    race(slurm, "1, 2", then="race(x=5, mode='lingers')")
    slurm.finish("x<5")
    slurm.cluster.run("scontrol", "requeue", row["job_id"])
    slurm.cluster.hasten(row["job_id"])
    last = slurm.finish()[2]
    assert (last["state"], last["metrics"]["step"]) == (S, 6), "it is last, but only from rung 2"


def test_a_retry_races_like_any_other_attempt(local):
    race(local, "1", then="race(x=2, mode='raises'); race(x=0, mode='raises')")
    assert states(local.finish(status=1)) == [C, "failed", "failed"]
    local.open("mended")
    assert states(local.finish("--retry")) == [C, S, C]


def test_a_metric_that_is_never_pushed_stops_nothing_and_is_reported(local):
    racing(local, "for x in (1, 2): launcher.race('val.loss', 50)(x=x)")
    rows = local.finish()
    note = "no val.loss. Give the race one of these whole names: step, valid.loss"
    assert states(rows) == [C, C] and note in rows[1]["note"]


def test_a_metric_that_is_text_is_reported_also_when_a_cached_xp_joins_the_race(local):
    local.edit('{"valid": {"loss": lr + x}}', '{"valid": {"loss": "n/a"}, "long": "x" * 5000}')
    local.grid("launcher()")
    (row,) = local.finish()
    os.utime(f"{row['folder']}/history.jsonl", (0, 0))  # A young file is not cached.
    assert local.rows()[0]["note"] == ""
    local.grid("launcher.race('valid.loss', 50)()")
    assert local.finish()[0]["note"].endswith("its last valid.loss, since 'n/a' is no number")


def test_a_race_over_ssh(far):
    race(far, "1, 2")
    shown = far.run("grid", "g", "--workers=1").stdout
    assert "1 completed, 1 stopped" in shown and "spent 53 of 100 steps" in shown
    far.run("pull", "g")
    assert states(far.xps("--cluster=none", "status", "g")) == [C, S]


def test_a_stopped_xp_is_never_the_best_however_good_its_last_value(local):
    race(local, "", then="race(x=1, slope=1); race(x=4.5)")
    assert states(local.finish()) == [C, S]
    lines = local.run("status", "g").stdout.splitlines()
    assert [C in line for line in lines if "*" in line] == [True]


def test_one_that_is_already_stopping_goes_on_once_its_race_is_removed(local):
    race(local, "1", then="race(x=2, mode='dawdles')")
    rows = local.launch()
    wait_for(lambda: local.events("told"))
    wait_for((local.store / "xps" / rows[1]["sig"] / "attempts/halt.json").exists)
    racing(local, "launcher(x=1), launcher(x=2, mode='dawdles')")
    local.launch()
    local.open()
    assert steps(local.await_states(C, C)) == [50, 50]


def test_one_that_ignores_the_signal_and_does_all_its_steps_has_completed(project):
    race(project, "1")
    project.finish()
    race(project, "1", then="race(x=2, mode='ignores')")
    assert states(project.finish()) == [C, C]


def test_when_the_leader_is_removed_the_next_goes_on(local):
    race(local, "1, 2, 3")
    local.finish()
    race(local, "2, 3")
    assert states(local.finish()) == [C, S]


def test_the_winners_other_seeds_do_not_race(local):
    race(local, "1", then="for seed in (1, 2): race.like(race.best())(seed=seed)")
    assert states(local.finish()) == [C] * 3


def test_the_table_knows_the_direction_and_claims_no_saving_from_a_wrong_length(local):
    race(local, "1, 0, 2", "200, maximize=True")
    local.finish()
    shown = local.run("status", "g").stdout
    assert "spent 112 of 150 steps" in shown and "steps=200, and no XP got past 50" in shown
    assert ["x=2" in line for line in shown.splitlines() if "*" in line] == [True]


def fail_the_leader(project, second, third):
    """Once two others have lost to it, in this order. Slurm would start them in either."""
    project.env["GRIDLIB_WORKERS"] = "3"
    leader = "race(x=1, mode='collapses')"
    race(project, "", then=leader)
    project.launch()
    wait_for(lambda: steps(project.rows()) == [50])
    others = f"race(x={second}), race(x={third}, mode='late')"
    race(project, "", then=f"{leader}, {others}, use(source=race.best())")
    project.launch()
    project.await_states("running", S, "running", "pending")
    project.open("second")
    project.await_states("running", S, S, "pending")
    project.open()


def test_when_the_leader_fails_the_one_that_was_stopped_for_it_goes_on_unattended(project):
    fail_the_leader(project, second=2, third=3)
    rows = project.await_states("failed", C, S, C)
    assert rows[3]["needs"] == [rows[1]["sig"]]


def test_when_the_leader_fails_each_that_would_have_led_in_its_turn_goes_on(local):
    fail_the_leader(local, second=3, third=2)
    wait_for(lambda: local.states()[2:] == [C, C], local.rows)
    rows = local.rows()
    assert rows[3]["needs"] == [rows[2]["sig"]]
    # Both pass the first rung. At the next they meet again, in either order.
    wait_for(lambda: local.started() == [0, 1, 2, 2, 3, 3], local.events)


def test_a_watch_outlasts_a_leader_that_fails_last(local):
    local.env["GRIDLIB_WORKERS"] = "2"
    race(local, "", then="race(x=1, mode='collapses')")
    local.launch()
    wait_for(lambda: steps(local.rows()) == [50])
    race(local, "", then="race(x=1, mode='collapses'), race(x=2)")
    local.launch()
    local.await_states("running", S)
    local.open()
    assert states(local.finish(status=1)) == ["failed", C]
    local.open("mended")
    assert states(local.finish("--retry")) == [C, C]


def test_a_restore_brings_back_the_scores_and_the_verdicts(local):
    race(local, "2, 3, 4, 5")
    local.finish()
    local.env["SCALE"] = "0.01"
    local.finish("--clear", "--yes")
    del local.env["SCALE"]
    local.run("restore")
    race(local, "2, 3, 4, 5, 1")
    assert states(local.finish()) == [C, S, S, S, C] and local.started().count(3) == 2


def test_an_xp_that_is_run_again_races_with_its_new_history(local):
    race(local, "", then="race(x=2, mode='forgets')")
    local.env["SCALE"] = "0.01"
    local.finish()
    del local.env["SCALE"]
    race(local, "", then="race(x=2, mode='forgets'), race(x=1)")
    assert states(local.finish("--replace_done")) == [C, C]
