"""What only a cluster does to unattended passes: limits, silent deaths and refusals."""

import re

import pytest

from ...support.project import states
from ...support.waiting import wait_for
from .study import await_closed, staged, tell_finish

CHOICE = """
    runs = [launcher(x=1, mode="wait"), launcher(x=2)]
    use(x=10, source=launcher.best(runs, "valid.loss"))
"""
NOT_ON_NODES = """
    if grep -qs slurmstepd $(p=$$; while (( p > 1 )); do
        echo /proc/$p/comm; p=$(ps -o ppid= $p | xargs); done)
    then echo "sbatch: error: Access/permission denied" >&2; exit 1; fi
    real "$@"
"""
FAILS_FOR_ONE_GUARD = """
    if grep -qs -- --guard= /proc/$PPID/cmdline && mkdir "$HERE/failed" 2> /dev/null
    then echo "squeue: error: Socket timed out" >&2; exit 1; fi
    real "$@"
"""
KILLS_FOUR_PASSES_OF_A_GUARD = """
    for try in 1 2 3 4; do
        if grep -qs -- --guard= /proc/$PPID/cmdline && mkdir "$HERE/failed-$try" 2> /dev/null
        then mkdir -p "$HERE/failed"; kill -KILL $PPID; exit 1; fi
    done
    real "$@"
"""


def guards(project):
    rows = project.cluster.run("squeue", "-h", "-r", "-o", "%i %j").splitlines()
    return [row.split()[0] for row in rows if ".guard." in row]


@pytest.mark.parametrize(
    "fault", [FAILS_FOR_ONE_GUARD, KILLS_FOUR_PASSES_OF_A_GUARD], ids=["outage", "kills"]
)
@pytest.mark.cold_jobs
def test_the_guard_sees_a_job_that_dies_without_a_word(slurm, fault):
    staged(slurm, CHOICE)
    finished = tell_finish(slurm)
    slurm.wrap("squeue", fault)
    slurm.launch()
    running, done, _ = slurm.await_states("running", "completed", "pending")
    assert len(guards(slurm)) == 1
    slurm.cluster.run("scancel", "--full", "--signal=KILL", running["job_id"])
    assert finished()[0]["states"]["completed"] == 2
    assert slurm.events()[-1]["source"] == done["folder"] and (slurm.folder / "failed").exists()
    wait_for(lambda: not slurm.cluster.queue(), slurm.cluster.queue)


def test_nothing_starts_after_scancel_of_all_jobs(slurm):
    staged(slurm, CHOICE)
    slurm.launch()
    slurm.await_states("running", "completed", "pending")
    slurm.cluster.drain()
    slurm.await_states("cancelled", "completed", "cancelled")
    loaded = slurm.python("import gridlib; print(gridlib.load_grid('g'))").stdout
    assert "1 completed, 2 cancelled" in loaded
    assert "was cancelled" in slurm.run("advance", "g", status=1).stdout
    await_closed(slurm)
    assert slurm.states() == ["cancelled", "completed", "cancelled"] and not slurm.cluster.queue()


def test_a_plain_grid_above_the_submit_limit_ends_unwatched(slurm):
    slurm.grid("launcher.slurm_(qos='few')\nfor x in range(6): launcher(x=x, mode='wait')")
    assert states(slurm.launch()) == ["pending"] * 2 + ["waiting"] * 4
    slurm.open()
    wait_for(lambda: len(slurm.events("end")) == 6, lambda: slurm.run("status", "g").stdout)
    wait_for(lambda: not slurm.cluster.queue(), slurm.cluster.queue)
    assert slurm.started() == list(range(6))


def test_after_scancel_of_all_jobs_a_pattern_starts_only_what_it_matches(slurm):
    slurm.grid("launcher.slurm_(qos='few')\nfor x in range(4): launcher(x=x, mode='wait')")
    slurm.launch()
    slurm.await_starts(2)
    slurm.cluster.drain()
    slurm.open()
    slurm.finish("x=3")
    await_closed(slurm)
    assert slurm.started() == [0, 1, 3]
    assert states(slurm.finish()) == ["cancelled"] * 2 + ["completed"] * 2


@pytest.mark.cold_jobs
def test_where_nodes_may_not_submit_the_table_and_doctor_say_so_and_advance_works(slurm):
    slurm.wrap("sbatch", NOT_ON_NODES)
    staged(slurm, "use(x=12, source=use(x=11, source=launcher(x=1)))")
    slurm.launch()
    wait_for(lambda: "gridlib advance g" in " ".join(slurm.run("status", "g").stdout.split()))
    slurm.run("advance", "g", status=None)
    slurm.await_starts(2)
    assert states(slurm.finish()) == ["completed"] * 3
    report = slurm.run("doctor").stdout
    assert "permission denied" in report and "gridlib advance GRID" in report


def test_array_parallelism_holds_across_the_arrays_of_a_stage(slurm):
    staged(
        slurm,
        """
        for x, mode in enumerate(["ok", "ok", "wait"]):
            use.slurm(array_parallelism=2)(x=x + 10, mode="wait", source=launcher(x=x, mode=mode))
        """,
    )
    slurm.launch()
    slurm.await_starts(5)
    slurm.open()
    slurm.await_states(*["completed", "running"] * 2, "completed", "pending")
    slurm.run("advance", "g")
    assert not slurm.rows()[5]["job_id"]
    slurm.open("second")
    slurm.await_states(*["completed"] * 6)


KILLS_ITS_JOB = """
    best = launcher.best([launcher(x=1)], "valid.loss")
    if best.sig and (marks := launcher.get_xp().folder.parents[3]) and {}:
        import os
        (marks / "killed").touch()
        os.kill(os.getppid(), 9), os.kill(os.getpid(), 9)
    use(x=10, source=best)
"""


@pytest.mark.cold_jobs
def test_the_guard_repeats_a_pass_that_dies_with_its_job_in_the_explorer(slurm):
    staged(slurm, KILLS_ITS_JOB.format("not (marks / 'killed').exists()"))
    finished = tell_finish(slurm)
    slurm.launch()
    assert finished()[0]["states"] == {"completed": 2} and (slurm.folder / "killed").exists()


@pytest.mark.cold_jobs
@pytest.mark.waits
def test_guards_give_up_on_an_explorer_that_always_dies(slurm):
    staged(slurm, KILLS_ITS_JOB.format(True))
    finished = tell_finish(slurm)
    slurm.launch(env={"GRIDLIB_GRACE_S": "1"})
    assert "The explorer was killed each time" in finished()[0]["problems"][0]
    wait_for(lambda: not slurm.cluster.queue(), slurm.cluster.queue)


def test_later_stages_and_the_guard_are_submitted_as_the_launch_was(slurm):
    staged(
        slurm,
        """
        raw = {"partition": "short", "nice": 5, "exclusive": True, "cpus-per-task": 2}
        launcher.slurm_(exclude="n2", comment="lab", sbatch=raw)
        launcher.after(launcher(x=1, mode="wait"))(x=2)
        """,
    )
    slurm.commit()
    slurm.launch(env={"SBATCH_GRES": "gpu:2", "SBATCH_MEM_PER_NODE": "3G"})
    slurm.await_starts(1)
    (guard,) = guards(slurm)
    job = slurm.cluster.run("scontrol", "show", "job", guard).split()
    assert {"Partition=short", "Nice=5", "ExcNodeList=n2", "Comment=lab", "NumCPUs=1"} <= set(job)
    assert "OverSubscribe=NO" not in job and not any("gpu" in w or "3G" in w for w in job)
    slurm.open()
    first, later = (event["env"] for event in slurm.await_starts(2))
    differences = {name for name in first | later if first.get(name) != later.get(name)}
    assert not [name for name in differences if not re.search("ID$|PORT$|NAME$", name)]
    assert later["SLURM_SUBMIT_DIR"] == str(slurm.root)
