"""Needs and choices through cancels, clears, retries and other grids. Any backend would do."""

import json
import os
import re
import shutil

import pytest

from ...support.project import states
from ...support.waiting import wait_for
from .study import await_closed, staged, tell_finish

CHOICE = """
    runs = [launcher(x=x, mode=mode) for x, mode in {}]
    use(x=10, source=launcher.best(runs, "valid.loss"))
"""


def sources(project):
    return [event["source"] for event in project.events() if "source" in event]


@pytest.mark.parametrize("patterns", [[], ["x=1"]])
def test_best_passes_over_a_failure_and_a_retry_changes_what_follows(local, patterns):
    staged(local, CHOICE.format([(1, "raise"), (2, "ok")]))
    failed, second, _ = local.finish(status=1)
    said = f"passes over 1 XP that did not complete: {failed['sig']}"
    assert said in local.run("status", "g").stdout
    local.open("mended")
    watched = local.finish("--retry", *patterns)
    if not patterns:
        assert states(watched) == ["completed"] * 3 and watched[2]["needs"] == [failed["sig"]]
    rows = local.await_states(*["completed"] * 4)
    assert sources(local) == [second["folder"], failed["folder"]]
    assert rows[2]["needs"] == [failed["sig"]] and rows[3]["note"].startswith("superseded")
    assert "superseded" in local.run("status", "g", "--format", "csv").stdout
    assert f"The best valid.loss of 2 XPs: {failed['sig']}" in local.run("status", "g").stdout
    assert len(local.launch()) == len(local.rows()) == 3


def test_a_retry_reaches_what_follows_a_choice_that_it_opens_again(local):
    staged(local, CHOICE.format([(1, "ok"), (2, "raise")]).replace("x=10", "x=10, mode='raise'"))
    assert states(local.finish(status=1)) == ["completed", "failed", "failed"]
    local.open("mended")
    assert states(local.finish("--retry")) == ["completed"] * 3


def test_a_new_candidate_does_not_cancel_the_evaluation_of_the_old_winner(local):
    grid = CHOICE.replace("x=10", "x=10, mode='wait'")
    staged(local, grid.format([(1, "ok")]))
    local.launch()
    local.await_starts(2)
    staged(local, grid.format([(1, "ok"), (2, "wait")]))
    local.launch()
    local.await_starts(3)
    assert local.states() == ["completed", "running", "running", "pending"]
    local.open()
    local.open("second")
    local.await_states(*["completed"] * 3)
    assert local.started() == [1, 2, 10]


def test_reading_an_undecided_best_ends_the_explorer_until_it_is_known(local):
    staged(
        local,
        """
        best = launcher.best([launcher(x=x, mode="wait") for x in (3, 2)], "valid.loss")
        try:
            use(x=best.cfg.x * 10)
        except Exception:
            use(x=-1)
        """,
    )
    assert "the rest of the explorer" in local.launch()[2]["name"]
    local.open()
    assert states(local.finish()) == ["completed"] * 3 and local.started() == [2, 3, 20]


def test_a_metric_that_no_candidate_has_blocks_and_lists_the_others(local):
    staged(local, CHOICE.format([(1, "ok")]).replace("valid.loss", "test.loss"))
    _, row = local.finish(status=1)
    assert local.xps("status", "g", "--state", "blocked")[0]["note"] == row["note"]
    assert row["state"] == "blocked" and "rank, train.loss, valid.loss" in row["note"]


def test_an_explorer_that_raises_unattended_shows_in_the_status(local):
    body = CHOICE.format([(1, "wait")]) + "    launcher.best(runs, 'valid.loss').sig\n"
    staged(local, body + "    open(launcher.get_xp().folder.parents[2] / '../mended').close()")
    finished = tell_finish(local)
    local.launch()
    local.open()
    assert "FileNotFoundError" in finished()[0]["problems"][0]
    assert finished()[0]["states"] == {"completed": 1, "blocked": 2}
    assert "The explorer failed" in local.run("status", "g").stdout
    assert "The explorer failed" in local.run("status").stdout
    local.open("mended")
    local.run("advance", "g")
    local.await_states("completed", "completed")
    await_closed(local)
    assert len(finished()) == 1 and "failed" not in local.run("status", "g").stdout


def test_an_explorer_that_has_new_candidates_in_each_pass_does_not_go_on_for_ever(local):
    staged(local, "import os\nlauncher.best([launcher(x=os.getpid())], 'valid.loss')")
    finished = tell_finish(local)
    local.launch()
    assert "declares other XPs each time" in finished()[0]["problems"][0]
    assert len(local.started()) == 1


def test_a_candidate_that_the_patterns_leave_out_ends_the_passes(local):
    staged(local, CHOICE.format([(1, "ok"), (2, "ok")]))
    finished = tell_finish(local)
    local.launch("x=1")
    (problem,) = finished()[0]["problems"]
    assert re.sub("[0-9a-f]{8}", "SIG", problem) == (
        "`best()` has candidates that were not launched: SIG. Launch the grid without patterns."
    )
    assert local.started() == [1]


def test_a_cancelled_grid_starts_nothing_and_a_cancelled_straggler_is_passed_over(local):
    staged(local, CHOICE.format([(2, "ok"), (1, "wait")]) + "    use(x=11, source=runs[1])")
    local.launch()
    local.await_states("completed", "running", "pending", "pending")
    assert "no pattern cancels them" in local.run("cancel", "g", "x=99").stdout
    local.run("cancel", "g")
    assert "was cancelled" in local.run("advance", "g").stdout
    assert local.states() == ["completed", "cancelled", "cancelled", "cancelled"]
    assert local.started() == [1, 2]
    local.launch("--retry")
    local.await_starts(3)
    local.run("cancel", "g", "x=1")
    local.await_states("completed", "cancelled", "completed", "blocked")


def test_patterns_hold_for_what_is_declared_later(local):
    staged(
        local,
        CHOICE.format([(1, "wait")])
        + "    use(x=11, source=launcher.best(runs, 'valid.loss'))\n    launcher(x=12)",
    )
    local.launch("x<11")
    local.open()
    await_closed(local)
    local.await_states("completed", "completed")
    assert local.started() == [1, 10] and "leave out 2 XPs" in local.run("status", "g").stdout


def test_a_need_in_another_grid_or_in_none_counts(local):
    staged(local, "launcher(x=1, mode='wait')", "first")
    staged(
        local,
        """
        use.after(launcher.get_xp(x=1, mode="wait"))(x=11)
        use(x=12, source=launcher.get_xp(x=2))
        """,
    )
    local.launch(grid="first")
    waiting, blocked = local.launch()
    assert states([waiting, blocked]) == ["pending", "blocked"]
    assert waiting["needs"][0] in waiting["note"] and "has not been launched" in blocked["note"]
    assert "needs XP" in local.run("run", "-f", blocked["sig"], status=1).stderr
    local.open()
    local.await_states("completed", "blocked")
    local.run("run", "x=2")
    local.run("advance", "g")
    local.await_states("completed", "completed")
    local.run("gc", "--yes")
    assert (local.store / "xps" / blocked["needs"][0]).exists()


def test_a_clear_takes_dependents_along_and_those_of_other_grids_turn_stale(local):
    body = "data = launcher(x=1)\nlauncher(x=2)\nuse(x=12, source=use(x=11, source=data))"
    staged(local, body)
    staged(local, body.replace("x=12", "x=22").replace("x=11", "x=21"), "other")
    local.finish()
    local.finish(grid="other")
    listed = local.run("grid", "g", "x=1", "--clear", "--dry-run").stdout
    assert "Move 3 XPs to the trash" in listed
    local.finish("x=1", "--clear", "--yes")
    assert local.started() == [1, 1, 2, 11, 11, 12, 12, 21, 22]
    assert not any(row["stale"] for row in local.rows())
    assert [row["stale"] for row in local.rows("other")] == [False, False, True, True]
    assert "4 completed (2 stale)" in local.run("status").stdout
    assert "(stale)" in local.run("status", "other", "--over", "x").stdout
    assert "stale" in local.run("status", "other", "--format", "markdown").stdout
    assert len(local.finish("--state", "stale", "--clear", "--yes", grid="other")) == 2
    assert local.xps("status", "other", "--state", "stale") == []


def test_clearing_a_candidate_clears_what_followed_and_chooses_again(local):
    staged(local, CHOICE.format([(1, "ok"), (2, "ok")]))
    local.finish()
    assert "Move 2 XPs" in local.run("grid", "g", "x=1", "--clear", "--dry-run").stdout
    local.launch("x=1", "--clear", "--yes")
    wait_for(lambda: local.started() == [1, 1, 2, 10, 10], local.started)
    assert not any(row["stale"] for row in local.await_states(*["completed"] * 3))


def test_the_same_chain_runs_once_in_two_grids_and_in_a_moved_store(local):
    for name in ("g", "h"):
        staged(local, "use(x=11, source=launcher(x=1) / 'history.jsonl')", name)
    _, row = local.finish()
    await_closed(local)
    shutil.move(local.store, moved := local.folder / "moved")
    assert states(local.finish("--dir", moved, grid="h")) == ["completed"] * 2
    assert local.started() == [1, 11]
    local.run("--dir", moved, "run", "-f", row["sig"], "--replace-done")
    assert sources(local)[-1] == f"{moved}/xps/{row['needs'][0]}/history.jsonl"


def test_an_xp_whose_input_is_cleared_while_it_is_queued_does_not_start(local):
    staged(local, "launcher(x=1)", "first")
    staged(local, "launcher(x=2, mode='wait')\nuse(x=11, source=launcher.get_xp(x=1))")
    (need,) = local.finish(grid="first")
    local.launch("--workers", "1")
    shutil.rmtree(need["folder"])
    local.open()
    assert "no longer complete" in local.await_states("completed", "failed")[1]["note"]
    assert local.started() == [1, 2]


def test_a_study_that_is_defined_in_a_notebook_goes_on_after_it(local):
    finished = tell_finish(local)
    local.python("""
        from gridlib import function_main, get_xp, run_grid
        from lab.train import main

        @function_main(name="double")
        def double(source=None):
            get_xp().link.push_metrics({"exists": source.is_dir()})

        def explorer(launcher):
            runs = [launcher(x=x, mode="wait") for x in (1, 2, 3)]
            for run in launcher.best(runs, "valid.loss", top=2, maximize=True):
                launcher.using(double)(source=run)

        assert len(run_grid(main, explorer, "g", monitor=False, silent=True)) == 3
    """)
    local.open()
    finished()
    rows = local.rows()
    assert [row["needs"] for row in rows[3:]] == [[rows[2]["sig"]], [rows[1]["sig"]]]
    assert json.dumps([row["metrics"]["exists"] for row in rows[3:]]) == "[true, true]"


def test_many_chains_take_few_batches(local):
    staged(local, "for x in range(60): use(x=x + 100, source=launcher(x=x))")
    assert states(local.finish("--workers", "2")) == ["completed"] * 120
    assert len(local.events()) == 120 and len(list(local.store.glob("batches/*"))) < 30


def test_a_grid_in_which_nothing_waits_has_no_agenda(local):
    local.grid("launcher(x=1)")
    local.finish()
    local.run("advance", "g")
    assert not (local.store / "agendas").exists()


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="pinning needs Linux")
def test_a_later_stage_does_not_inherit_the_cores_of_a_pinned_xp(local):
    local.edit("lr=lr,", "cores=len(os.sched_getaffinity(0)),")
    local.grid("launcher.after(launcher.pack(pin=True)(x=1))(x=2)")
    local.launch()
    assert [event["cores"] for event in local.await_starts(2)] == [1, len(os.sched_getaffinity(0))]
