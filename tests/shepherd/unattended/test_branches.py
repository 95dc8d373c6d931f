"""Checkpoints as needs: what takes one starts while its trunk trains on, with nobody watching."""

import shutil
from pathlib import Path

import pytest

import gridlib

from ...support.project import states
from ...support.waiting import wait_for
from .study import USE, await_closed, tell_finish
from .trunk import branching, losses, weights

C = "completed"
STUDY = """
    trunk = launcher(pause=2)
    launcher.branch(trunk.at(2))(x=5, steps=3)
    launcher.branch(trunk.at(4))(x=7, steps=5)
    launcher.branch(trunk)(steps=6)
    scores = [score(model=checkpoint / "state") for checkpoint in trunk.checkpoints()]
    score(x=1, model=launcher.branch(launcher.best([trunk], "loss").at(2))(x=2) / "state")
    launcher.like(launcher.best(scores, "total", maximize=True))(x=9)
"""


def test_a_study_of_branches_runs_to_its_end_unattended(project):
    branching(project, STUDY)
    finished = tell_finish(project)
    rows = project.launch()
    assert rows[1]["needs"] == [rows[0]["sig"]]
    assert rows[2]["note"] == f"waits for step 4 of trunk {rows[0]['sig']}"
    wait_for(lambda: project.events("score") and len(project.events()) == 2)
    project.await_states("running", C, "pending", "pending", C, *["pending"] * 4)
    project.open()
    assert finished()[0]["states"] == {C: 9}
    trunk, early, late, longer, at_2, at_4, of_the_best, scored, rescored = project.rows()
    assert [weights(row) for row in (trunk, early, late)] == [[1] * 4, [1, 1, 5], [1, 1, 1, 1, 7]]
    assert (losses(early), losses(longer)) == ([1, 2, 7], [1, 2, 3, 4, 5, 6])
    assert weights(of_the_best) == [1, 1, 2, 2]
    assert [row["metrics"]["total"] for row in (at_2, at_4, scored, rescored)] == [2, 4, 6, 4]
    assert sorted(event["after"] for event in project.events()) == [0, 2, 2, 4, 4]
    shown = project.run("grid", "g").stdout
    assert f"@from={trunk['sig']}@2" in shown and "model.@step=4" in shown
    assert "4 branches saved 12 steps" in shown and len(project.events("score")) == 4
    assert project.info(trunk["sig"])["checkpoints"] == [2, 4]
    (axes,) = gridlib.load_grid("g", dir=project.store).plot("loss").axes
    assert axes.get_xlabel() == "step", "although the scores have no steps"


def test_trunks_in_one_packed_job_wake_their_branches(slurm):
    body = "for x in (1, 2): launcher.branch(launcher.pack(2, 2)(x=x, pause=2).at(2))(steps=3)"
    branching(slurm, body)
    slurm.launch()
    slurm.await_states("running", C, "running", C)


def test_a_branch_over_ssh_is_pulled_with_its_origin(far):
    branching(far, "launcher.branch(launcher().at(2))(x=5, steps=3)")
    there = far.finish()
    assert [row["metrics"]["loss"] for row in there] == [4, 7]
    far.run("pull", "g")
    assert not list(far.store.rglob("state"))
    shown = far.run("status", "g", "--cluster", "none").stdout
    assert f"@from={there[0]['sig']}@2" in shown and "1 branch saved 2 steps" in shown


def test_a_loop_that_reads_each_step_keeps_no_later_trunk_waiting(local):
    branching(
        local,
        """
        branches = []
        for x in (1, 2):
            for checkpoint in launcher(x=x, pause=2).checkpoints():
                branches.append(launcher.branch(checkpoint)(steps=checkpoint.step + 1))
        score(model=launcher.best(branches, "loss", maximize=True) / "state")
        """,
    )
    finished = tell_finish(local)
    local.launch()
    wait_for(lambda: local.states()[:4] == ["running", C, "running", C], local.rows)
    assert not local.events("score"), "later branches may be better"
    local.open()
    assert finished()[0]["states"] == {C: 7}
    assert local.rows()[-1]["metrics"]["total"] == 10 and len(local.events("score")) == 1


@pytest.mark.parametrize("fate", ["failed", "cancelled"])
def test_a_checkpoint_outlives_its_trunk_and_a_missing_step_blocks(local, fate):
    trunk = "trunk = launcher(steps=6, pause=4, mode='collapses')\n"
    branching(local, trunk + "launcher.branch(trunk.at(6))(steps=7)")
    sig = local.launch()[0]["sig"]
    wait_for(lambda: local.events("pause"))
    local.open() if fate == "failed" else local.run("cancel", sig)
    await_closed(local)
    later = "for step in (6, 4): launcher.branch(trunk.at(step))(steps=7)\n"
    branching(local, trunk + later + "for at in trunk.checkpoints(): score(model=at / 'state')")
    rows = local.finish(status=1)
    assert states(rows) == [fate, "blocked", C, C, C]
    assert rows[1]["note"].startswith(f"needs step 6 of trunk {sig}, which ")
    assert rows[1]["note"].endswith("; it has steps 2, 4")
    local.open("mended")
    rows = local.finish("--retry")
    assert states(rows) == [C] * 6 and not any(row["stale"] for row in rows)
    assert len(local.events("score")) == 3


def test_a_trunk_that_its_race_stops_still_serves(local):
    local.env["GRIDLIB_WORKERS"] = "1"
    branching(
        local,
        """
        race = launcher.race("loss", 8, first=2)
        for x in (1, 2):
            for checkpoint in race(x=x, steps=8).checkpoints()[:1]:
                score(model=checkpoint / "state")
        """,
    )
    rows = local.finish()
    assert states(rows) == [C, C, "stopped", C] and rows[3]["metrics"]["total"] == 4


def test_a_race_of_branches_counts_only_their_own_steps(local):
    local.env["GRIDLIB_WORKERS"] = "1"
    branching(
        local,
        """
        race = launcher.branch(launcher(steps=2)).race("loss", 8, first=4)
        race(x=1, steps=8), race(x=2, steps=8)
        """,
    )
    assert states(local.finish()) == [C, C, "stopped"]
    assert "spent 8 of 12 steps" in local.run("status", "g").stdout


def test_what_was_deleted_by_hand_blocks_before_any_job(local):
    branching(local, "launcher(steps=6)")
    (trunk,) = local.finish()
    shutil.rmtree(Path(trunk["folder"], ".published/2"))
    Path(trunk["folder"], ".published/4/state").unlink()
    branching(
        local,
        """
        trunk = launcher(steps=6)
        for step in (2, 3, 4):
            launcher.branch(trunk.at(step))(steps=7)
        score(model=trunk.at(6) / "other")
        """,
    )
    rows = local.finish(status=1)[1:]
    assert states(rows) == ["blocked"] * 4 and not any(row["job_id"] for row in rows)
    assert "which has completed; it has steps 4, 6. To train it again" in rows[1]["note"]
    assert "4/state, which is not in" in rows[2]["note"] and "6/other" in rows[3]["note"]
    assert len(local.events()) == 1


def test_after_waits_for_a_checkpoint_or_for_the_end_if_it_is_given_both(local):
    branching(
        local,
        """
        trunk = launcher(pause=2)
        launcher.like(launcher.after(trunk.at(2))(x=2))(x=3)
        score.after(trunk)(model=trunk.at(2) / "state")
        """,
    )
    local.launch()
    rows = local.await_states("running", C, C, "pending")
    assert rows[3]["note"] == f"waits for trunk {rows[0]['sig']}"


def test_a_clear_takes_the_branches_along_or_makes_them_stale(local):
    body = "trunk = launcher()\nlauncher.branch(trunk.at(2))(x={})\n"
    branching(local, body.format(5) + "for at in trunk.checkpoints(): score(model=at / 'state')")
    branching(local, body.format(6), "other")
    local.finish()
    local.finish(grid="other")
    local.finish("--replace-done", "0")
    assert not any(row["stale"] for row in (*local.rows(), *local.rows("other")))
    rows = local.finish("0", "--clear", "--yes")
    assert states(rows) == [C] * 4 and not any(row["stale"] for row in rows)
    assert local.started() == [1, 1, 1, 5, 5, 6] and len(local.events("score")) == 4
    assert [row["stale"] for row in local.rows("other")] == [False, True]


def test_gc_spares_the_source_of_a_branch(local):
    branching(local, "launcher()")
    (trunk,) = local.finish()
    branching(local, "launcher.branch(launcher.get_xp().at(2)).after(launcher(x=2, pause=1))(x=3)")
    local.launch()
    local.run("gc", "--yes")
    local.open()
    assert weights(local.finish()[1]) == [1, 1, 3, 3] and Path(trunk["folder"]).exists()


def test_a_requeued_branch_resumes_from_its_own_progress(slurm):
    branching(slurm, "launcher.branch(launcher(steps=2).at(2))(x=5, steps=4, pause=3)")
    slurm.launch()
    wait_for(lambda: slurm.events("pause"))
    trunk, branch = slurm.rows()
    shutil.rmtree(Path(trunk["folder"], ".published"))
    slurm.cluster.warn(branch["job_id"])
    wait_for(lambda: slurm.info(branch["sig"])["attempts"][0]["outcome"])
    slurm.cluster.hasten(branch["job_id"])
    _, branch = slurm.finish()
    assert (weights(branch), losses(branch)) == ([1, 1, 5, 5], [1, 2, 7, 12])
    assert [event["after"] for event in slurm.events()] == [0, 2, 3] and not branch["stale"]


def test_a_branch_that_ignores_its_copy_fails_and_a_retry_copies_again(local):
    branching(local, "launcher.branch(launcher().at(2))(x=5, mode='forgets')")
    _, branch = local.finish(status=1)
    assert (
        "ignores its copy: it reported step 1, and its source has reached step 2" in branch["note"]
    )
    assert losses(branch) == [1, 2] and branch["metrics"] == {}
    local.open("mended")
    _, branch = local.finish("--retry")
    assert (weights(branch), losses(branch)) == ([1, 1, 5, 5], [1, 2, 7, 12])
    assert Path(branch["folder"], ".ignored-1/state").read_text() == "[5]"


def test_a_pass_that_cannot_start_does_no_harm_to_the_trunk(local):
    branching(
        local,
        """
        trunk = launcher(pause=1)
        launcher.branch(trunk.at(2))(x=5)
        """,
    )
    local.launch()
    log = local.store / "agendas/grids/g/passes.log"
    log.unlink(missing_ok=True)
    log.mkdir()
    local.open()
    local.await_states(C, "waiting")
    log.rmdir()
    assert states(local.finish()) == [C, C]


def test_seeds_of_branches_are_averaged_whether_they_share_a_trunk_or_not(local):
    branching(
        local,
        """
        trunks = [launcher(seed=seed, steps=2) for seed in (0, 2)]
        branches = [launcher.branch(one.at(2))(x=x, steps=3) for one in trunks for x in (5, 4)]
        score(model=launcher.best(branches, "loss", over="seed") / "state")
        """,
    )
    assert local.finish()[-1]["metrics"]["total"] == 6
    table = local.run("status", "g", "@from=2", "--over", "seed", "--format", "csv").stdout
    assert "@from.seed" not in table
    body = "for seed in (0, 2): launcher.branch(launcher(steps=2))(seed=seed, steps=3)"
    branching(local, body, "shared")
    local.finish(grid="shared")
    assert "4 ± " in local.run("status", "shared", "--over", "seed").stdout.replace(".000", "")


def test_evaluations_that_come_one_by_one_share_their_allowance(slurm):
    branching(
        slurm,
        """
        from ..use import use
        for checkpoint in launcher(pause=2).checkpoints():
            launcher.using(use).slurm(array_parallelism=1)(source=checkpoint, mode="wait")
        """,
    )
    slurm.write("lab/use.py", USE)
    slurm.launch()
    slurm.await_starts(2)
    slurm.open()

    def rows():
        """Whether each is a recorded XP, and whether it has a job."""
        return [(row["state"], bool(row["argv"]), bool(row["job_id"])) for row in slurm.rows()]

    held_back = [(C, True, True), ("running", True, True), ("pending", True, False)]
    wait_for(lambda: rows() == held_back, rows)


def test_more_seeds_of_a_branch_have_trunks_of_their_own(local):
    branching(
        local,
        """
        trunk = launcher(steps=2)
        branches = [launcher.branch(trunk.at(2))(x=x, steps=3) for x in (5, 4)]
        launcher.replicate(launcher.playoff(branches, "loss", runs=2), 2)
        """,
    )
    rows = {row["sig"]: row for row in local.finish()}
    branches = [row for row in rows.values() if row["needs"]]
    assert len(rows) == 10 and [row["config"]["x"] for row in branches if row["fresh"]] == [4, 4]
    for row in branches:
        assert rows[row["needs"][0]]["config"]["seed"] == row["config"]["seed"]


def test_a_race_does_not_judge_a_branch_by_its_trunks_steps(local):
    local.env["GRIDLIB_WORKERS"] = "1"
    branching(
        local,
        """
        race = launcher.race("loss", 8, first=2)
        leader = race(x=1, steps=8)
        race.after(leader).branch(launcher(x=5, steps=2))(x=-9, steps=8)
        """,
    )
    assert states(local.finish()) == [C, C, C]


def test_a_trunk_without_checkpoints_blocks_only_what_takes_them(local):
    branching(
        local,
        """
        for steps in (1, 4):
            checkpoints = launcher(steps=steps).checkpoints()
            score(x=1, model=checkpoints[-1] / "state")
            scores = [score(model=checkpoint / "state") for checkpoint in checkpoints]
            launcher.like(launcher.best(scores, "total", minimize=True))(x=2)
        """,
    )
    rows = local.finish(status=1)
    assert states(rows) == [C] * 6 + ["blocked"] * 3
    assert rows[-1]["note"] == f"trunk {rows[0]['sig']} has ended without a checkpoint"
    assert [row["metrics"]["total"] for row in rows[2:6]] == [4, 2, 4, 2]


@pytest.mark.parametrize("chosen", ["checkpoints[::2]", "list(checkpoints)[::2]"])
def test_a_best_waits_for_later_checkpoints_however_they_are_picked(local, chosen):
    branching(
        local,
        f"""
        checkpoints = launcher(steps=6, pause=2).checkpoints()
        scores = [score(model=checkpoint / "state") for checkpoint in {chosen}]
        launcher.like(launcher.best(scores, "total", maximize=True))(x=9)
        score(x=1, model=max(checkpoints, key=lambda checkpoint: checkpoint.step) / "state")
        """,
    )
    local.launch()
    wait_for(lambda: local.states()[:2] == ["running", C], local.rows)
    local.open()
    again = [row for row in local.finish() if row["config"]["x"] == 9]
    assert [row["metrics"]["total"] for row in again] == [6]
    assert [event["x"] for event in local.events("score")].count(9) == 1


def test_deleting_a_checkpoint_takes_back_nothing_that_was_made_of_it(local):
    branching(local, "for at in launcher().checkpoints(): score(model=at / 'state')")
    before = local.finish()
    local.finish("--replace-done", "0")
    shutil.rmtree(Path(before[0]["folder"], ".published"))
    rows = local.finish()
    assert [(row["sig"], row["stale"]) for row in rows] == [(row["sig"], False) for row in before]


def test_a_longer_run_gets_what_its_source_has_saved_by_a_relative_path(local):
    branching(local, "launcher.branch(launcher(steps=1))(x=5, steps=3)")
    local.edit('xp.folder / "state"', 'Path("state")', "lab/trunk.py")
    local.edit("step % 2 == 0", "False", "lab/trunk.py")
    local.commit()
    assert losses(local.finish()[1]) == [1, 6, 11]
    assert sorted(path.read_text() for path in local.store.glob("work/*/*/state")) == [
        "[1, 5, 5]",
        "[1]",
    ]
