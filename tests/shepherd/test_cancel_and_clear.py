import os
import shutil
import signal
from pathlib import Path

import pytest

from ..support.project import files_below, states
from ..support.waiting import is_running, wait_for


@pytest.mark.cold_jobs
def test_cancel_by_pattern_leaves_the_siblings_running(project):
    project.grid("for x in (1, 10, 2): launcher(x=x, mode='child')")
    project.launch()
    one, two, ten = project.await_starts(3)
    assert states(project.xps("grid", "g", "x=1", "--cancel")) == ["cancelled"]
    wait_for(lambda: not is_running(one["pid"]) and not is_running(one["child"]))
    assert is_running(two["pid"]) and is_running(ten["pid"])
    project.open()
    assert states(project.finish()) == ["cancelled", "completed", "completed"]
    assert states(project.finish("--retry")) == ["completed"] * 3


def test_a_cancelled_pending_xp_never_starts_and_the_others_do(project):
    project.grid(
        "launcher.slurm_(array_parallelism=1)\nfor x in range(4): launcher(x=x, mode='wait')"
    )
    project.launch("--workers", 1)
    rows = project.await_states("running", "pending", "pending", "pending")
    assert "Cancelled 1 XP" in project.run("cancel", rows[2]["job_id"]).stdout
    project.open()
    project.await_states("completed", "completed", "cancelled", "completed")
    assert project.started() == [0, 1, 3]


def test_the_store_alone_is_enough_when_the_code_is_broken(project):
    project.grid("for x in (1, 2): launcher(x=x, mode='wait')")
    first, second = project.launch()
    project.await_starts(2)
    project.write("lab/__init__.py", "raise SystemExit('broken')")
    assert "g  0/2 done: 2 running" in project.run("status").stdout
    for name in (first["sig"], first["sig"][:5], first["job_id"]):
        assert project.info(name)["sig"] == first["sig"]
    assert "hello from 2" in project.run("logs", second["sig"]).stdout
    project.run("cancel", "g", "x=2")
    project.await_states("running", "cancelled")


def test_clear_needs_consent_and_names_other_grids(project):
    project.grid("for x in (1, 2): launcher(x=x)")
    project.grid("launcher(x=1)", "paper")
    first, _ = project.finish()
    project.finish(grid="paper")
    Path(first["folder"], "weights").write_text("precious")

    before = files_below(project.store)
    question = project.run("grid", "g", "x=1", "--clear", status=2).stderr
    assert first["sig"] in question and "also in grid paper" in question and "--yes" in question
    assert files_below(project.store) == before

    assert states(project.finish("x=1", "--clear", "--yes")) == ["completed"]
    assert project.started() == [1, 1, 2]
    assert not Path(first["folder"], "weights").exists()
    assert [path.read_text() for path in project.store.glob("trash/*/*/weights")] == ["precious"]

    project.run("restore")
    assert Path(first["folder"], "weights").read_text() == "precious"
    assert states(project.finish()) == ["completed"] * 2
    assert project.started() == [1, 1, 2]


@pytest.mark.cold_jobs
def test_clear_waits_for_a_job_that_ignores_sigterm(project):
    project.grid("launcher(mode='stubborn')")
    project.launch()
    (old,) = project.await_starts(1)
    clearing = project.start("grid", "g", "--clear", "--yes", "--no-monitoring")
    wait_for((project.store / "trash").exists, "the folder to move")
    assert not is_running(old["pid"])
    assert clearing.wait() == 0
    project.open()
    assert states(project.finish()) == ["completed"]


def test_restore_stops_the_fresh_run_that_is_in_the_way(project):
    project.grid("launcher(mode='wait')")
    project.open()
    (row,) = project.finish()
    (project.folder / "gate").unlink()
    project.launch("--clear", "--yes")
    project.await_starts(2)
    project.run("restore", row["sig"][:4])
    assert not any(is_running(event["pid"]) for event in project.events())
    assert project.rows() == [row]


def test_cancel_and_clear_from_python(project):
    project.python("""
        from gridlib import run_grid
        from lab.train import main

        def explorer(launcher):
            for lr in (0.01, 0.001):
                launcher(lr=lr, mode="wait")

        run_grid(main, explorer, "g", monitor=False)
        (sheep,) = run_grid(main, explorer, "g", patterns=["lr=1e-2"], cancel=True)
        assert (sheep.xp.cfg.lr, sheep.state()) == (0.01, "CANCELLED")
        (sheep.xp.folder / "old").touch()
        open("../gate", "w").close()
        (sheep,) = run_grid(main, explorer, "g", patterns=["lr>0.005"], clear=True)
        assert sheep.state() == "COMPLETED" and not (sheep.xp.folder / "old").exists()
    """)
    project.await_states("completed", "completed")


def test_interrupting_the_watch_leaves_the_jobs(project):
    project.grid("launcher(mode='wait')")
    watching = project.start("grid", "g", start_new_session=True)
    while "done" not in watching.stdout.readline():
        assert watching.poll() is None
    os.killpg(watching.pid, signal.SIGINT)
    output, errors = watching.communicate()
    assert "The jobs go on" in output and not errors
    project.open()
    assert states(project.finish()) == ["completed"]
    assert project.started() == [0]


def test_a_foreground_run_and_a_job_never_overlap(project):
    project.grid("launcher(x=1, mode='wait')")
    foreground = project.start("run", "x=1", "mode=wait")
    project.await_starts(1)
    assert states(project.launch("--retry")) == ["running"]
    assert "already running" in project.run("run", "x=1", "mode=wait", status=1).stderr
    project.run("cancel", "g")
    assert foreground.wait() == 130

    project.launch()
    project.await_starts(2)
    assert "already running" in project.run("run", "x=1", "mode=wait", status=1).stderr
    project.open()
    assert states(project.finish()) == ["completed"]
    assert project.started() == [1, 1]


@pytest.mark.cold_jobs
def test_clear_waits_for_the_job_of_an_unreadable_xp(project):
    project.grid("launcher(mode='checkpoint')")
    (row,) = project.launch()
    (old,) = project.await_starts(1)
    Path(row["folder"], ".xp.json").write_text("{")
    project.launch("--clear", "--yes")
    assert not is_running(old["pid"])
    assert (
        list(project.store.glob("trash/*/*/saved0")) and not Path(row["folder"], "saved0").exists()
    )


@pytest.mark.cold_jobs
def test_a_job_whose_folder_is_deleted_stops_without_another_word(project):
    project.grid("launcher(mode='checkpoint')")
    (row,) = project.launch()
    (old,) = project.await_starts(1)
    shutil.rmtree(row["folder"])
    wait_for(lambda: not is_running(old["pid"]))
    assert project.events("checkpoint") == []


def test_the_id_of_a_replaced_job_does_not_cancel_its_successor(project):
    project.grid("launcher(mode='wait')")
    (old,) = project.launch()
    (new,) = project.launch("--replace")
    assert new["job_id"] in project.run("cancel", old["job_id"], status=2).stderr
    project.await_states("running")


def test_a_row_without_its_grid_cancels_no_xp_whose_signature_begins_so(local):
    local.grid("launcher(x=1, mode='wait')")
    (row,) = local.launch()
    local.await_starts(1)
    for start in (row["sig"][:1], row["sig"][:3]):
        assert "too short" in local.run("cancel", start, status=2).stderr
        assert "too short" in local.run("info", start, "-C", status=2).stderr
    assert local.info(row["sig"][:1])["state"] == "running"
    local.run("cancel", row["sig"][:4])
    local.await_states("cancelled")
