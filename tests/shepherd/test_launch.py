import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ..support.project import files_below, states
from ..support.waiting import is_running, wait_for


def test_a_grid_runs_once_and_grows_by_what_is_added(project):
    project.grid("for x in (1, 2, 2): launcher(x=x)")
    first = project.finish()
    assert states(first) == ["completed"] * 2
    assert first[1]["metrics"]["train"] == {"loss": 0.2}
    assert first[1]["metrics"]["valid"] == {"loss": 2.1}
    assert first[1]["argv"] == ["x=2"]
    assert first[1]["config"] == {"x": 2, "lr": 0.1, "mode": "ok", "seed": 0, "threads": 1}

    before = files_below(project.store)
    assert project.finish() == first
    assert files_below(project.store) == before

    project.grid("for x in (1, 2, 3): launcher(x=x, threads=4)")
    assert states(project.finish()) == ["completed"] * 3
    assert project.started() == [1, 2, 3]


def test_the_grid_folder_holds_relative_links_and_survives_a_move(project):
    project.grid("launcher(x=1)")
    (row,) = project.finish()
    (link,) = (project.store / "grids/g").iterdir()
    assert (link.name, os.readlink(link)) == (row["sig"], f"../../xps/{row['sig']}")
    assert json.loads((link / ".argv.json").read_text()) == ["x=1"]

    project.root = project.root.rename(project.folder / "moved")
    (moved,) = project.finish()
    assert (moved["state"], moved["metrics"]) == ("completed", row["metrics"])
    assert "hello from 1" in project.run("logs", row["sig"]).stdout
    assert project.started() == [1]


def test_a_dropped_xp_is_cancelled_and_comes_back_when_declared_again(project):
    project.grid("for x in (1, 2): launcher(x=x, mode='wait')")
    kept, dropped = project.launch()
    starts = project.await_starts(2)

    project.grid("launcher(x=1, mode='wait')")
    project.launch()
    wait_for(lambda: not is_running(starts[1]["pid"]), "the dropped XP to stop")
    assert os.listdir(project.store / "grids/g") == [kept["sig"]]
    assert project.info(dropped["sig"])["state"] == "cancelled"
    assert is_running(starts[0]["pid"])

    project.grid("for x in (1, 2): launcher(x=x, mode='wait')")
    project.open()
    assert states(project.finish()) == ["completed"] * 2
    assert project.started() == [1, 2, 2]


def test_an_xp_that_another_grid_holds_is_not_cancelled(project):
    project.grid("launcher(x=1, mode='wait')")
    project.grid("launcher(x=1, mode='wait')", "other")
    project.launch()
    project.launch(grid="other")
    project.grid("launcher(x=2)")
    project.finish()
    project.open()
    project.await_states("completed", grid="other")
    assert project.started() == [1, 2]


def test_nothing_is_dropped_by_a_raising_explorer_or_a_pattern(project):
    project.grid("for x in (1, 2): launcher(x=x, mode='wait')")
    project.launch()
    project.grid("launcher(x=3)\nraise KeyError('oops')")
    failure = project.run("grid", "g", status=1)
    assert "KeyError: 'oops'" in failure.stderr and "gridlib/api.py" not in failure.stderr
    project.grid("for x in (3, 4): launcher(x=x)")
    project.finish("x=3")
    project.open()
    project.await_states("completed", "completed", "completed")
    assert project.started() == [1, 2, 3]


def test_overlapping_launches_at_once_start_each_xp_once(project):
    project.grid("for x in range(6): launcher(x=x)", "a")
    project.grid("for x in range(3, 9): launcher(x=x)", "b")
    with ThreadPoolExecutor(4) as shells:
        launches = shells.map(lambda name: project.run("grid", name), "abab")
    assert [launch.stderr for launch in launches] == [""] * 4
    assert project.started() == list(range(9))
    manifests = project.store.glob("batches/*/manifest.json")
    assert sum(len(json.loads(path.read_text())["sigs"]) for path in manifests) == 9


def test_each_way_to_fail_is_told_with_its_cause_and_log(project):
    project.grid("for mode in ('ok', 'raise', 'exit3', 'kill'): launcher(x=1, mode=mode)")
    table = project.run("grid", "g", status=1).stdout
    rows = project.rows()
    assert [(row["state"], row["note"]) for row in rows] == [
        ("completed", ""),
        ("failed", "ValueError: bad luck with 1"),
        ("failed", "exit code 3: giving up"),
        ("failed", "killed by SIGKILL"),
    ]
    assert all(row["note"] in table and row["log"] in table for row in rows[1:])
    log = project.run("grid", "g", "--log", 1).stdout
    assert "Traceback" in log and "lab/train.py" in log and "gridlib/worker" not in log
    if project.cluster:
        ids = ",".join(row["job_id"] for row in rows)
        ask = ("squeue", "-h", "-t", "all", "-j", ids, "-S", "i", "-o", "%T")
        wait_for(lambda: not project.cluster.queue())
        assert sorted(project.cluster.run(*ask).split()) == ["COMPLETED"] + ["FAILED"] * 3


def test_a_program_that_fails_on_import_in_its_job(project):
    project.edit("VERSION =", "if 'worker' in sys.argv[0]:\n    import not_on_the_nodes\nVERSION =")
    project.grid("launcher()")
    (row,) = project.finish(status=1)
    assert row["note"] == "ModuleNotFoundError: No module named 'not_on_the_nodes'"


def test_retry_takes_only_failures_and_keeps_every_log(project):
    project.grid("launcher(x=1); launcher(x=2, mode='raise')")
    project.finish(status=1)
    project.open("mended")
    project.finish(status=1)
    assert project.started() == [1, 2]
    _, retried = project.finish("--retry")
    assert project.started() == [1, 2, 2]
    assert retried["metrics"]["epoch"] == 2  # The first attempt's entry is gone.
    assert "bad luck" in project.run("logs", retried["sig"], "--attempt", 1).stdout
    assert "bad luck" not in project.run("logs", retried["sig"]).stdout
    assert "bad luck" in project.info(retried["sig"])["attempts"][1]["why"]


def test_replace_restarts_what_runs_and_replace_done_what_has_completed(project):
    project.grid("launcher(x=1); launcher(x=2, mode='wait')")
    project.launch()
    project.await_states("completed", "running")
    old = project.await_starts(2)[1]
    project.launch("--replace")
    assert not is_running(old["pid"])
    project.await_starts(3)
    project.launch("--replace_done")
    project.await_starts(4)
    project.open()
    assert states(project.finish()) == ["completed"] * 2
    assert project.started() == [1, 1, 2, 2]


def test_a_dry_run_creates_nothing_unless_asked_to_init(project):
    project.grid("launcher(x=1)")
    output = project.run("grid", "g", "--dry_run", "-v").stdout
    assert "Submit 1 XP" in output and ("#SBATCH" in output) == bool(project.cluster)
    assert not project.store.exists()
    (row,) = project.xps("grid", "g", "--dry-run", "--init")
    assert project.info(row["sig"])["state"] == "new"
    assert not (project.store / "batches").exists()
    assert states(project.finish()) == ["completed"]


@pytest.mark.parametrize(
    ("line", "hint"),
    [("launcher(sed=1)", "'seed'"), ("launcher.slurm(partiton='a')()", "'partition'")],
)
def test_a_misspelling_stops_everything_with_a_suggestion(project, line, hint):
    project.grid(f"launcher(x=1)\n{line}")
    error = project.run("grid", "g", status=2).stderr
    assert f"Did you mean {hint}" in error and "g.py:6" in error and "Traceback" not in error
    assert not project.store.exists()


def test_fail_fast_cancels_the_rest(project):
    project.grid("launcher(x=1, mode='raise'); launcher(x=2, mode='wait')")
    assert states(project.finish("--fail-fast", status=1)) == ["failed", "cancelled"]


def test_watching_ends_with_the_last_outcome_whatever_the_interval(project):
    project.grid("launcher(x=1); launcher(x=2, mode='raise')")
    assert states(project.finish("--interval", 60, status=1)) == ["completed", "failed"]


def test_ranks_run_together_and_only_the_first_writes(project):
    project.grid("launcher.slurm(nodes=2, tasks_per_node=2)(x=1)")
    (row,) = project.finish()
    envs = [event["env"] for event in project.events()]
    assert sorted(env["RANK"] for env in envs) == ["0", "1", "2", "3"]
    assert len({(env["WORLD_SIZE"], env["MASTER_ADDR"], env["MASTER_PORT"]) for env in envs}) == 1
    assert (row["metrics"]["epoch"], row["metrics"]["rank"]) == (2, 0)


def test_when_a_rank_dies_the_job_ends_and_shows_that_ranks_log(project):
    project.grid("launcher.slurm(tasks_per_node=3)(mode='rank1')")
    (row,) = project.finish(status=1)
    assert row["note"] == "rank 1: RuntimeError: only this rank"
    assert "only this rank" in project.run("logs", row["sig"]).stdout
    assert not any(is_running(event["pid"]) for event in project.events())


def test_jobs_get_the_environment_but_it_is_never_written_down(project):
    project.grid("launcher.slurm(env={'LAB_SET': 'a $b'})()")
    project.finish(env={"LAB_KEY": "hunter2"})
    assert project.events()[0]["env"].items() >= {"LAB_KEY": "hunter2", "LAB_SET": "a $b"}.items()
    contents = [data for data in files_below(project.store).values() if isinstance(data, bytes)]
    assert not any(b"hunter2" in data for data in contents)


def test_a_path_with_spaces_quotes_accents_and_percent(project):
    project.root = project.root.rename(project.folder / 'it\'s a "100%j" é #$HOME')
    project.grid("launcher(x=1)")
    project.commit()
    (row,) = project.finish()
    assert "hello from 1" in project.run("logs", row["job_id"]).stdout


def test_a_folder_deleted_by_hand_is_told_and_then_run_afresh(project):
    project.grid("for x in (1, 2): launcher(x=x)")
    shutil.rmtree(project.finish()[0]["folder"])
    rows = project.rows()
    assert states(rows) == ["lost", "completed"] and "deleted" in rows[0]["note"]
    assert states(project.finish()) == ["completed"] * 2
    assert project.started() == [1, 1, 2]


def test_values_reach_the_program_as_they_were_hashed(project):
    project.write(
        "lab/train.py",
        """
        from gridlib import function_main, get_xp

        @function_main
        def main(value="default"):
            get_xp().link.push_metrics({"got": repr(value)})
        """,
    )
    values = """[False, "False", None, "", "1e-5", 1e-5, "a,b c", "é", float("inf"), (1, 2),
        Path("a b"), {"a": {"b": [1, None]}}, "$(touch hacked) `x` '\\"\\n", "--x=1"]"""
    project.grid(
        f"from pathlib import Path\nimport numpy\nfor value in {values}: launcher(value=value)\n"
        "launcher(value=numpy.float32(0.5))"
    )
    expected = [repr(value) for value in eval(values, {"Path": Path})] + ["0.5"]
    assert [row["metrics"]["got"] for row in project.finish()] == expected
