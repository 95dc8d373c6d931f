"""Stores that the real Dora has written, on real Slurm."""

import json
import shutil
from pathlib import Path

import pytest

from ..support.hydra_project import dora_grid, write_dora_project
from ..support.project import files_below, states
from ..support.waiting import wait_for
from .test_parity import DORA

pytestmark = pytest.mark.usefixtures("peers")


def launch_with_dora(project, body):
    write_dora_project(project)
    dora_grid(project, body)
    project.run("grid", "g", "--no_monitoring", program=DORA)


def test_gridlib_picks_up_where_dora_was_and_runs_only_what_is_added(slurm):
    grid = """
        launcher(n=2)
        launcher.slurm(dependents=1)(n=3)
        with launcher.job_array():
            launcher(n=4, name="raise")
            launcher(n=5, name="wait")
        launcher.slurm(partition="short")(n=6)
    """
    launch_with_dora(slurm, grid)
    expected = ["completed", "completed", "failed", "running", "pending"]
    wait_for(lambda: states(slurm.xps("grid", "g", "--dry_run")) == expected, timeout_s=150)
    slurm.await_starts(4)
    assert sorted(slurm.states()) == sorted(expected)
    before = set(files_below(slurm.store))

    dora_grid(slurm, f"{grid}    launcher(n=7)")
    rows = slurm.launch()
    assert rows[0]["metrics"]["train"] == {"loss": 2} and rows[2]["note"] == "ValueError: bad luck"
    assert "bad luck" in slurm.run("logs", rows[2]["job_id"]).stdout
    assert "has job" in slurm.run("run", "n=5", "name=wait", status=1).stderr
    assert states(slurm.xps("grid", "g", "n=6", "--cancel")) == ["cancelled"]
    assert rows[4]["job_id"] not in slurm.cluster.queue()
    slurm.open()
    assert states(slurm.finish(status=1))[2:] == ["failed", "completed", "cancelled", "completed"]
    assert slurm.started() == [2, 3, 4, 5, 7]

    slurm.open("mended")
    (retried,) = slurm.finish("n=4", "--retry")
    assert len(json.loads(Path(retried["folder"], "history.json").read_text())) == 2
    assert before <= set(files_below(slurm.store))
    assert "Metrics[2]" in slurm.run("info", "-f", retried["sig"], "-m", program=DORA).stderr


def test_finished_xps_stay_finished_when_slurm_forgets_and_the_store_moves(slurm):
    launch_with_dora(
        slurm, "launcher(n=2)\nwith launcher.job_array(): launcher(n=3); launcher(n=4)"
    )
    slurm.await_starts(3)
    wait_for(lambda: not slurm.cluster.queue())
    slurm.root = slurm.root.rename(slurm.folder / "moved")
    (slurm.root / "outputs/xps/18c72263/job.json").unlink()  # As older versions left it.
    slurm.write("outputs/grids/g/notes.txt", "mine")
    calls = slurm.count_calls("squeue", "sacct", "sbatch")
    assert states(slurm.finish()) == ["completed"] * 3 and calls() == []
    assert (slurm.root / "outputs/grids/g/notes.txt").exists()
    slurm.edit("z: 2", "z: 3", "conf/config.yaml")
    assert "z was 2" in slurm.run("grid", "g", status=1).stderr


def test_another_projects_job_of_the_same_name_is_not_taken_for_ours(slurm):
    launch_with_dora(slurm, "launcher.slurm(partition='short')()")
    (stranger,) = slurm.cluster.queue()
    shutil.rmtree(slurm.store)
    slurm.run("grid", "g", "--no_monitoring", program=DORA)
    dora_grid(slurm, "launcher(n=2)")
    slurm.finish()
    wait_for(lambda: list(slurm.cluster.queue()) == [stranger], slurm.cluster.queue)


def test_exported_text_passes_to_dora(local):
    write_dora_project(local)
    local.run("run", "n=2")
    (local.folder / "text").write_text(local.run("export", "18c72263").stdout)
    shutil.rmtree(local.store)
    with (local.folder / "text").open() as stdin:
        local.run("import", program=DORA, stdin=stdin)
    assert json.loads((local.store / "xps/18c72263/.argv.json").read_text()) == ["n=2"]
