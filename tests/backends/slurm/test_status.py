"""The state that is shown is the true one, whatever Slurm does or forgets."""

import os
import signal

import pytest

from ...support.cluster import MEASURED_EACH_SECOND
from ...support.project import files_below, states
from ...support.waiting import is_running, wait_for


def kill_silently(project, row):
    """As a crash of the node would: the supervisor gets no chance to record anything."""
    os.kill(project.info(row["sig"])["attempts"][-1]["pid"], signal.SIGKILL)
    wait_for(lambda: row["job_id"] not in project.cluster.queue())


@pytest.mark.cold_jobs
def test_suspended_requeued_and_unknown_states_are_alive_under_retry(slurm):
    slurm.grid("for x in range(3): launcher(x=x, mode='wait')")
    rows = slurm.launch()
    slurm.await_starts(3)
    slurm.cluster.run("scontrol", "suspend", rows[0]["job_id"])
    slurm.cluster.run("scontrol", "requeuehold", rows[1]["job_id"])
    wait_for(lambda: slurm.cluster.queue()[rows[1]["job_id"]] == "PENDING")
    slurm.wrap("squeue", 'real "$@" | sed s/RUNNING/HIBERNATING/')
    again = slurm.launch("--retry")
    assert [row["job_id"] for row in again] == [row["job_id"] for row in rows]
    assert (again[0]["note"], again[2]["note"]) == ("suspended", "hibernating")
    slurm.cluster.run("scontrol", "resume", rows[0]["job_id"])
    slurm.cluster.run("scontrol", "release", rows[1]["job_id"])
    slurm.cluster.hasten(rows[1]["job_id"])
    slurm.open()
    assert states(slurm.finish()) == ["completed"] * 3
    assert slurm.started() == [0, 1, 1, 2]


def test_a_failed_job_that_someone_requeued_is_not_retried_too(slurm):
    slurm.grid("launcher(mode='raise')")
    (row,) = slurm.finish(status=1)
    wait_for(lambda: not slurm.cluster.queue())
    slurm.cluster.run("scontrol", "requeuehold", row["job_id"])
    (again,) = slurm.launch("--retry")
    assert (again["state"], again["job_id"]) == ("pending", row["job_id"])


def test_pending_reasons_hidden_partitions_and_display_variables(slurm):
    slurm.grid("""
        for x in range(3):
            launcher.slurm(array_parallelism=1, partition="hidden")(x=x, mode="wait")
        launcher.slurm(partition="short", time=600)(x=3)
    """)
    slurm.env |= {"SQUEUE_FORMAT": "%u", "SQUEUE_STATES": "F", "SQUEUE_PARTITION": "main"}
    slurm.launch()
    slurm.await_states("running", "pending", "pending", "pending")
    wait_for(lambda: "#3 will never start: PartitionTimeLimit" in slurm.run("status", "g").stdout)
    wait_for(lambda: "#1-2 pending: JobArrayTaskLimit" in slurm.run("status", "g").stdout)


@pytest.mark.cold_jobs
def test_jobs_cancelled_outside_gridlib(slurm):
    slurm.grid(
        "launcher.slurm_(array_parallelism=1)\nfor x in range(3): launcher(x=x, mode='wait')"
    )
    rows = slurm.launch()
    slurm.await_starts(1)
    slurm.cluster.run("scancel", rows[0]["job_id"].partition("_")[0])
    assert states(slurm.finish()) == ["cancelled"] * 3


@pytest.mark.cold_jobs
def test_accounting_explains_a_silent_death_that_squeue_forgot(slurm):
    slurm.grid("launcher(mode='wait')")
    (row,) = slurm.launch()
    slurm.await_starts(1)
    kill_silently(slurm, row)
    accounts = ("sacct", "-nX", "-j", row["job_id"], "-o", "state")
    wait_for(lambda: slurm.cluster.run(*accounts).strip().startswith(("FAILED", "CANCELLED")))
    slurm.wrap("squeue", "true")
    assert slurm.states() in (["failed"], ["cancelled"])
    calls = slurm.count_calls("squeue", "sacct")
    slurm.rows()
    assert calls() == []
    slurm.open()
    assert states(slurm.finish("--retry")) == ["completed"]


@pytest.mark.cold_jobs
def test_without_accounting_a_forgotten_job_is_lost_after_a_grace_period(bare_slurm):
    project = bare_slurm
    project.grid("launcher(x=1); launcher(x=2, mode='raise'); launcher(x=3, mode='wait')")
    rows = project.launch()
    project.await_states("completed", "failed", "running")
    victim = project.await_starts(3)[2]
    kill_silently(project, rows[2])
    wait_for(lambda: not is_running(victim["pid"]))
    wait_for(lambda: not project.cluster.run("squeue", "-h", "-t", "all"), "Slurm to forget", 150)
    for log in project.store.glob("xps/*/attempts/*.log"):
        log.write_text("")  # After a crash of the node, Slurm's last words are not there either.
    (patient,) = project.launch("x=3", "--retry", env={"GRIDLIB_GRACE_S": "3600"})
    assert (patient["state"], patient["job_id"]) == ("unknown", rows[2]["job_id"])
    assert states(project.finish(status=1)) == ["completed", "failed", "lost"]


def test_a_lagging_sacct_is_not_believed(slurm):
    slurm.grid("launcher.slurm(sbatch={'hold': True})()")
    slurm.launch()
    slurm.wrap("squeue", "true")
    assert states(slurm.finish(status=1)) == ["lost"]


def test_a_reused_job_id_is_neither_reported_nor_cancelled(slurm):
    slurm.grid("launcher.slurm(sbatch={'hold': True})()")
    (row,) = slurm.launch()
    stranger = ["--parsable", "--hold", "--array=0", "--output=/dev/null", "--wrap=true"]
    reused = slurm.cluster.run("sbatch", *stranger).strip()
    (manifest,) = slurm.store.glob("batches/*/manifest.json")
    slurm.edit(f'"job_id": "{row["job_id"][:-2]}"', f'"job_id": "{reused}"', manifest)
    slurm.wrap("squeue", f'real "$@" | grep -v "^{row["job_id"]}|"; true')  # Ours is forgotten.
    assert slurm.states() in (["unknown"], ["lost"])
    slurm.run("grid", "g", "--cancel")
    slurm.run("grid", "g", "--clear", "--yes", "--no-monitoring")
    assert slurm.cluster.queue()[f"{reused}_0"] == "PENDING"


@pytest.mark.waits
@pytest.mark.cold_jobs
def test_a_controller_that_is_down_changes_nothing_and_stops_no_job(bare_slurm):
    project = bare_slurm
    project.grid("launcher(x=1, mode='wait')")
    watching = project.start("grid", "g", "--interval", 0.01)
    project.await_starts(1)
    project.cluster.stop_controller()
    try:
        while " s old. Slurm does not answer" not in watching.stdout.readline():
            assert watching.poll() is None
        assert project.states() == ["unknown"]
        project.grid("launcher(x=2)", "new")
        assert "--backend local" in project.run("grid", "new", status=1).stderr
        project.grid("launcher(x=3)")
        project.run("grid", "g", status=1)
        project.open()
        watching.communicate()
        assert watching.returncode == 0
    finally:
        project.cluster.start_controller()
    assert project.states() == ["completed"]
    assert project.started() == [1]


def test_a_hanging_command_is_given_up(slurm):
    slurm.grid("launcher(mode='wait')")
    slurm.launch()
    slurm.await_starts(1)
    slurm.wrap("squeue", "exec sleep 600")
    before = files_below(slurm.store)
    impatient = {"GRIDLIB_SLURM_TIMEOUT_S": "1"}
    assert "did not answer in 1 s" in slurm.run("status", "g", env=impatient).stdout
    slurm.run("grid", "g", "--replace", env=impatient, status=1)
    assert files_below(slurm.store) == before


@pytest.mark.cold_jobs
def test_out_of_memory_is_retried_with_more_up_to_the_cap(slurm):
    hog = "launcher.slurm(mem='150M', grow_mem=10, max_mem='900M')(mode='hog')"
    slurm.grid(f"{MEASURED_EACH_SECOND}\n{hog}")
    (row,) = slurm.finish(status=1)
    assert row["note"] == "out of memory"
    assert states(slurm.finish("--retry")) == ["completed"]
    info = slurm.info(row["sig"])
    assert info["attempts"][1]["why"] == "retry after: out of memory; mem raised to 900M"
    assert info["launch"]["resources"]["mem"] == "900M"


def test_a_look_that_overlaps_a_relaunch_does_not_judge_the_new_job_by_the_old(slurm):
    slurm.grid("launcher.slurm(sbatch={'hold': True})()")
    slurm.launch()
    slurm.wrap(
        "squeue",
        """[ -z "$SLOW" ] || touch "$HERE/asked"
        until [ -z "$SLOW" -o -e "$HERE/replaced" ]; do sleep 0.1; done
        real "$@" """,
    )
    looking = slurm.start("status", "g", "--json", env={"SLOW": "1"})
    wait_for((slurm.folder / "asked").exists)
    slurm.launch("--replace")
    slurm.open("replaced")
    assert '"state": "pending"' in looking.communicate()[0]
    assert slurm.states() == ["pending"]


def test_from_another_cluster_a_job_is_unknown_and_not_lost(slurm):
    slurm.grid("launcher.slurm(sbatch={'hold': True})()")
    slurm.launch()
    slurm.wrap("squeue", "true")
    slurm.wrap("scontrol", 'real "$@" | sed "s/= tests/= elsewhere/"')
    (row,) = slurm.launch("--retry", env={"GRIDLIB_GRACE_S": "1"})
    assert (row["state"], row["note"]) == ("unknown", "its job is on cluster tests")
    slurm.unwrap("squeue")
    assert slurm.states() == ["pending"]


def test_a_failed_xp_can_be_retried_where_there_is_no_slurm(slurm):
    slurm.grid("launcher(mode='raise')")
    slurm.finish(status=1)
    slurm.open("mended")
    assert states(slurm.finish("--retry", env={"PATH": str(slurm.folder / "bin")})) == ["completed"]
