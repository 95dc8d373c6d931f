import os
import signal
from pathlib import Path

import pytest

from ..support.project import states
from ..support.waiting import is_running, wait_for

IMPORTS = """
    import os, random
    import numpy
    from gridlib import function_main, get_xp, to_absolute_path
    numpy.random.get_state()
    with open(to_absolute_path("../imports"), "a") as file:
        file.write("x")
    rng = None
    {at_import}

    @function_main
    def main():
        draws = [random.random(), numpy.random.rand(), *([rng[0].random()] if rng else [])]
        get_xp().link.push_metrics({{"draws": draws, "cores": sorted(os.sched_getaffinity(0))}})
"""


def repeat(project, at_import="", pack="per_job=3", preload=True):
    project.write("lab/train.py", IMPORTS.format(at_import=at_import))
    project.grid(f"""
        from gridlib import sweep
        for point in sweep.repetitions(3):
            launcher.slurm(preload={preload}).pack({pack})(point)
    """)
    metrics = [row["metrics"] for row in project.finish()]
    return metrics, len((project.folder / "imports").read_text()) - 1


def test_one_crash_spares_its_neighbours_and_is_retried_alone(project):
    project.grid("""
        for x, mode in enumerate(["ok", "kill", "raise", "ok", "ok"]):
            launcher.pack(per_job=3, parallel=2)(x=x, mode=mode)
    """)
    rows = project.finish(status=1)
    assert states(rows) == ["completed", "failed", "failed", "completed", "completed"]
    assert len({event["pid"] for event in project.events()}) == 5
    assert project.run("logs", rows[3]["sig"]).stdout == "hello from 3\n"
    if project.cluster:
        assert [row["job_id"][-2:] for row in rows] == ["_0"] * 3 + ["_1"] * 2
    project.open("mended")
    project.finish("x=2", "--retry")
    assert project.started() == [0, 1, 2, 2, 3, 4]


@pytest.mark.cold_jobs
def test_a_cancel_stops_one_xp_and_the_job_only_when_nothing_is_left(slurm):
    slurm.grid("for x in range(4): launcher.pack(per_job=4, parallel=2)(x=x, mode='wait')")
    slurm.launch()
    first, second = slurm.await_starts(2)
    assert slurm.states() == ["running", "running", "pending", "pending"]
    calls = slurm.count_calls("scancel")
    slurm.run("cancel", "g", "x=0,2")
    assert not is_running(first["pid"]) and is_running(second["pid"]) and calls() == []
    slurm.await_states("cancelled", "running", "cancelled", "running")
    slurm.run("cancel", "g")
    assert calls() == ["scancel"]
    wait_for(lambda: not slurm.cluster.queue())
    assert slurm.states() == ["cancelled"] * 4


@pytest.mark.cold_jobs
@pytest.mark.waits
def test_a_requeued_job_runs_only_what_is_unfinished(slurm):
    slurm.grid("""
        for x, mode in enumerate(["ok", "raise", "checkpoint", "ok"]):
            launcher.pack(per_job=4)(x=x, mode=mode)
    """)
    rows = slurm.launch()
    slurm.await_starts(3)
    slurm.cluster.warn(rows[0]["job_id"])
    assert states(slurm.finish(status=1)) == ["completed", "failed", "completed", "completed"]
    assert slurm.started() == [0, 1, 2, 2, 3] and len(slurm.events("checkpoint")) == 1


@pytest.mark.cold_jobs
@pytest.mark.waits
def test_an_xp_that_is_cancelled_while_its_job_is_requeued_can_be_retried(slurm):
    slurm.grid("for x in range(2): launcher.pack(per_job=2)(x=x, mode='stubborn')")
    job_id = slurm.launch()[0]["job_id"]
    slurm.await_starts(1)
    slurm.cluster.run("scontrol", "requeuehold", job_id)
    wait_for(lambda: slurm.cluster.queue()[job_id] == "PENDING")
    slurm.run("cancel", "g", "x=0")
    slurm.open()
    slurm.finish("x=0", "--retry")
    assert slurm.states() == ["completed", "pending"]


@pytest.mark.cold_jobs
def test_a_killed_supervisor_in_a_job_that_goes_on(slurm):
    slurm.grid("for x in range(2): launcher.pack(parallel=2)(x=x, mode='wait')")
    rows = slurm.launch()
    slurm.await_starts(2)
    os.kill(slurm.info(rows[0]["sig"])["attempts"][0]["pid"], signal.SIGKILL)
    slurm.await_states("failed", "running")


@pytest.mark.parametrize(
    ("gpus", "parallel", "seen"), [(4, 2, ["0,1", "2,3"]), (2, 4, ["0", "0", "1", "1"])]
)
def test_a_jobs_gpus_are_split_or_shared(slurm, gpus, parallel, seen):
    slurm.grid(f"""
        for x in range({parallel}):
            launcher.slurm(gpus={gpus}).pack(parallel={parallel})(x=x, mode="wait")
    """)
    slurm.launch()
    assert sorted(e["env"]["CUDA_VISIBLE_DEVICES"] for e in slurm.await_starts(parallel)) == seen


@pytest.mark.cold_jobs
def test_each_xp_imports_for_itself_by_default(project):
    metrics, imports = repeat(project, "rng = [numpy.random.default_rng()]", preload=None)
    assert len({own["draws"][2] for own in metrics}) == 3 and imports == 3


@pytest.mark.skipif(not Path("/proc/self").exists(), reason="pools import once on Linux only")
class TestImportingOnce:
    def test_repetitions_differ_although_the_import_is_shared(self, project):
        metrics, imports = repeat(project, pack="per_job=3, parallel=2, pin=True")
        assert len({draw for own in metrics for draw in own["draws"]}) == 6 and imports == 1
        assert all(len(own["cores"]) <= max(1, os.cpu_count() // 2) for own in metrics)

    def test_after_an_import_that_fails_each_xp_tries_for_itself(self, local):
        parses = "import argparse, sys; 'worker' in sys.argv[0] and argparse.ArgumentParser()"
        assert repeat(local, f"{parses}.parse_args()")[1] == 1 + 3

    def test_an_import_that_hangs_does_not_block_the_queue(self, local):
        local.edit("VERSION =", "if 'worker' in sys.argv[0]: time.sleep(600)\nVERSION =")
        local.grid("launcher.slurm_(preload=True); launcher(x=1); launcher(x=2)")
        local.launch()
        local.run("cancel", "g")
        local.write("job.json", '{"a": 1}')
        assert states(local.xps("grid", "job.json", "--command", "true")) == ["completed"]


def test_on_macos_each_program_starts_in_a_new_interpreter(local):
    local.write(
        "../site/sitecustomize.py",
        """
        import os, sys
        if "gridlib.worker" in sys.orig_argv:
            sys.platform, os.environ["LAB_STARTED_AS"] = "darwin", str(os.getpid())
        """,
    )
    local.env["PYTHONPATH"] = str(local.folder / "site")
    local.grid("""
        for x, mode in enumerate(["ok", "raise", "wait"]):
            launcher.slurm(preload=True)(x=x, mode=mode)
    """)
    local.launch()
    starts = local.await_starts(3)
    assert all(start["env"]["LAB_STARTED_AS"] == str(start["pid"]) for start in starts)
    rows = local.await_states("completed", "failed", "running")
    assert rows[1]["note"] == "ValueError: bad luck with 1"
    os.kill(local.info(rows[2]["sig"])["attempts"][0]["pid"], signal.SIGKILL)
    wait_for(lambda: not is_running(starts[2]["pid"]))
