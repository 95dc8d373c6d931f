import itertools
import os
import signal

import pytest

from gridlib.worker.slots import machine_cpus

from ...support.project import states
from ...support.waiting import is_running, wait_for

FOUR = "for x in range(4): launcher(x=x, mode='wait')"


def most_at_once(project):
    changes = [(event["time"], 1) for event in project.events("start")]
    changes += [(event["time"], -1) for event in project.events("end")]
    return max(itertools.accumulate(change for _, change in sorted(changes)))


def parent_of(pid):
    return int(os.popen(f"ps -o ppid= -p {pid}").read())


def test_workers_bound_all_the_grids_of_a_store_together(local):
    local.grid(FOUR)
    local.grid("for x in (8, 9): launcher(x=x, mode='wait')", "late")
    local.launch("--workers", 3)
    local.await_states("running", "running", "running", "pending")
    assert states(local.launch("--workers", 3, grid="late")) == ["pending"] * 2
    local.await_starts(3)
    local.open()
    local.finish(grid="late")
    local.finish()
    assert most_at_once(local) == 3


def test_launching_again_with_more_workers_widens_the_queue(local):
    local.grid(FOUR)
    local.launch("--workers", 1)
    local.await_states("running", "pending", "pending", "pending")
    local.launch("--workers", 4)
    local.await_starts(4)
    assert local.started() == [0, 1, 2, 3]


def test_without_workers_the_cpus_are_the_limit(local):
    del local.env["GRIDLIB_WORKERS"]
    local.grid("for x in range(3): launcher.slurm(cpus_per_task=9999)(x=x)")
    local.finish()
    assert most_at_once(local) == 1


def test_each_xp_gets_its_own_gpus(local):
    if machine_cpus() < 2:
        pytest.skip("needs two CPUs")
    del local.env["GRIDLIB_WORKERS"]
    local.grid("for x in range(3): launcher.slurm(gpus=1)(x=x, mode='wait')")
    local.launch(env={"CUDA_VISIBLE_DEVICES": "5,7"})
    assert [e["env"]["CUDA_VISIBLE_DEVICES"] for e in local.await_starts(2)] == ["5", "7"]
    assert local.states() == ["running", "running", "pending"]
    local.run("cancel", "g", "x=1")
    assert local.await_starts(3)[2]["env"]["CUDA_VISIBLE_DEVICES"] == "7"


def test_workers_alone_limit_the_queue_so_gpus_are_shared_evenly(local):
    local.grid("for x in range(4): launcher.slurm(gpus=1)(x=x, mode='wait')")
    local.launch("--workers", 4, env={"CUDA_VISIBLE_DEVICES": "a,b"})
    assert [e["env"]["CUDA_VISIBLE_DEVICES"] for e in local.await_starts(4)] == list("abab")


def test_gpus_are_found_with_nvidia_smi_and_each_gets_a_rank(local):
    local.wrap("nvidia-smi", "printf '0\\n1\\n'")
    local.grid("launcher.slurm(gpus=8)(x=1); launcher.slurm(gpus=0)(x=2); launcher(x=3)")
    assert "this machine has only 2" in local.run("grid", "g").stdout
    seen = [(e["x"], e["env"].get("CUDA_VISIBLE_DEVICES")) for e in local.await_starts(4)]
    assert seen == [(1, "0,1"), (1, "0,1"), (2, ""), (3, None)]


def test_amds_gpus_are_found_by_their_driver_and_unknown_ones_are_not_hidden(local):
    local.grid("for x in range(2): launcher.slurm(gpus=1)(x=x, mode='wait')")
    assert "has no GPU" in local.run("grid", "g", "--no-monitoring").stdout
    assert not any("CUDA_VISIBLE_DEVICES" in event["env"] for event in local.await_starts(2))
    for node, id in enumerate([0, 4321, 8765]):
        local.write(f"../kfd/{node}/gpu_id", f"{id}\n")
    driver = f"slots.AMD_DEVICES = slots.Path({str(local.folder / 'kfd')!r})"
    local.write("../site/sitecustomize.py", f"from gridlib.worker import slots; {driver}")
    local.launch("--clear", "--yes", env={"PYTHONPATH": str(local.folder / "site")})
    local.await_starts(4)
    assert {event["env"]["CUDA_VISIBLE_DEVICES"] for event in local.events()[2:]} == {"0", "1"}


@pytest.mark.parametrize(
    ("broken", "state", "note"),
    [
        ("slots.Slots.take", "waiting", "the local queue failed: OSError: No luck (see "),
        ("ranks.ForkedRanks.__init__", "failed", "its supervisor failed: OSError: No luck"),
    ],
)
def test_the_queues_own_errors_reach_the_row(local, broken, state, note):
    local.write(
        "../site/sitecustomize.py",
        f"""
        from gridlib.worker import forked_ranks as ranks, slots
        def fail(*_): raise OSError("No luck")
        {broken} = fail
        """,
    )
    local.grid("launcher()")
    local.launch(env={"PYTHONPATH": str(local.folder / "site")})
    assert local.await_states(state)[0]["note"].startswith(note)


def test_a_killed_supervisor_takes_its_program_along_and_the_xp_is_lost(local):
    local.grid("launcher(mode='child')")
    (row,) = local.launch()
    (start,) = local.await_starts(1)
    assert "Attempt 1   running" in local.run("info", row["sig"]).stdout
    os.kill(local.info(row["sig"])["attempts"][0]["pid"], signal.SIGKILL)
    wait_for(lambda: not is_running(start["pid"]) and not is_running(start["child"]))
    assert "Attempt 1   no outcome" in local.run("info", row["sig"]).stdout
    assert states(local.finish(status=1)) == ["lost"]
    local.open()
    assert states(local.finish("--retry")) == ["completed"]


def test_after_a_killed_queue_the_same_command_goes_on(local):
    local.grid(FOUR)
    local.launch("--workers", 1)
    (start,) = local.await_starts(1)
    os.kill(parent_of(parent_of(start["pid"])), signal.SIGKILL)
    local.await_states("running", "waiting", "waiting", "waiting")
    assert states(local.launch("--workers", 1)) == ["running", "pending", "pending", "pending"]
    local.open()
    assert states(local.finish("--workers", 1)) == ["completed"] * 4
    assert local.started() == [0, 1, 2, 3] and most_at_once(local) == 1


def test_a_reused_pid_is_never_signalled(local):
    local.grid("launcher(mode='wait')")
    (row,) = local.launch()
    local.await_starts(1)
    pid = local.info(row["sig"])["attempts"][0]["pid"]
    os.kill(pid, signal.SIGKILL)
    local.await_states("lost")
    bystander = local.start(program=("-c", "import time; time.sleep(600)"), start_new_session=True)
    record = f"outputs/xps/{row['sig']}/attempts/1.json"
    local.edit(f'"pid": {pid}', f'"pid": {bystander.pid}', record)
    assert local.states() == ["lost"]
    local.launch("--clear", "--yes")
    assert bystander.poll() is None


def test_a_program_ends_as_a_script_would(local):
    local.start_programs_cold()
    local.write(
        "lab/train.py",
        """
        import atexit, multiprocessing, random
        from gridlib import function_main, get_xp

        @function_main
        def main(x=0):
            global unclosed
            unclosed = open(get_xp().folder / "unclosed", "w")
            unclosed.write("kept")
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                metrics = {"spawned": pool.apply(abs, [-1]), "random": random.random()}
            atexit.register(get_xp().link.push_metrics, metrics)
        """,
    )
    local.grid("for x in range(2): launcher(x=x)")
    first, second = (row["metrics"] for row in local.finish())
    assert first["spawned"] == 1 and first["random"] != second["random"]
    assert [path.read_text() for path in local.store.glob("xps/*/unclosed")] == ["kept"] * 2


def test_a_watch_whose_queue_dies_does_not_end_as_if_all_were_well(local):
    local.grid(FOUR)
    watching = local.start("grid", "g", "--workers", 1)
    os.kill(parent_of(parent_of(local.await_starts(1)[0]["pid"])), signal.SIGKILL)
    local.open()
    assert "3 waiting" in watching.communicate()[0] and watching.returncode == 1


def test_a_foreground_run_that_ignores_ctrl_c_is_cancelled_all_the_same(local):
    local.edit("VERSION =", "signal.signal(signal.SIGINT, signal.SIG_IGN)\nVERSION =")
    foreground = local.start("run", "mode=wait")
    (start,) = local.await_starts(1)
    local.run("cancel", start["sig"])
    assert foreground.wait() == -signal.SIGKILL
    assert local.info(start["sig"])["state"] == "cancelled"
