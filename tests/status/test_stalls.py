"""A row that nothing will move on says so, and its advice helps. No other row does."""

import json
import os
import signal

import pytest

from gridlib import function_main, load_grid, run_grid
from gridlib.store.agenda import Agenda
from gridlib.store.layout import Store

from ..shepherd.unattended.study import await_closed, staged
from ..support.project import files_below, states
from ..support.waiting import wait_for

CHOICE = """
    runs = [launcher(x=1, mode="wait")]
    use(x=11, source=runs[0])
    best = launcher.best(runs, "valid.loss")
    use(x=12, source=best)
"""


def rows_later(project, grid="g"):
    """What `status` says an hour on, when no pass can be just about to start."""
    code = f"""
        import time, gridlib.cli
        time.time = lambda now=time.time: now() + 3600
        gridlib.cli.main(["status", "{grid}", "--json"])
    """
    return json.loads(project.python(code).stdout)["xps"]


def await_later(project, *wanted):
    wait_for(lambda: states(rows_later(project)) == list(wanted), lambda: rows_later(project))
    return rows_later(project)


def test_a_pass_that_cannot_start_shows_in_the_rows_and_advance_goes_on(local):
    staged(local, CHOICE)
    local.launch()
    log = local.store / "agendas/grids/g/passes.log"
    log.unlink(missing_ok=True)
    log.symlink_to("missing/passes.log")
    local.open()
    rows = await_later(local, "completed", "waiting", "waiting")
    assert all("gridlib advance g" in row["note"] for row in rows[1:])
    before = files_below(local.store / "agendas")
    assert rows_later(local) == rows and files_below(local.store / "agendas") == before
    log.unlink()
    local.run("advance", "g")
    local.await_states(*["completed"] * 3)


def test_a_slow_pass_raises_no_alarm(project):
    waits = """
    from ..train import wait
    if best.sig:
        (launcher.get_xp().folder.parents[3] / "exploring").touch()
        wait("second")
    """
    staged(project, CHOICE.replace("use(x=11, source=runs[0])", "") + waits)
    project.launch()
    project.open()
    wait_for((project.folder / "exploring").exists)
    assert states(rows_later(project)) == ["completed", "pending", "pending"]
    project.open("second")
    await_closed(project)


def test_after_a_restart_the_rows_say_to_launch_again(local):
    staged(local, "launcher(x=0, mode='wait')\nlauncher.after(launcher(x=1))(x=2)")
    local.launch("--workers", 1)
    (start,) = local.await_starts(1)
    attempt = json.loads((local.store / "xps" / start["sig"] / "attempts/1.json").read_text())
    os.killpg(os.getpgid(attempt["pid"]), signal.SIGKILL)
    _, queued, behind = await_later(local, "lost", "waiting", "waiting")
    assert "local queue is gone" in queued["note"] and "Launch it again" in queued["note"]
    assert behind["note"] == f"{queued['sig']} is stalled: {queued['note']}"
    assert states(local.finish(status=1)) == ["lost", "completed", "completed"]


def test_an_xp_whose_need_was_run_again_by_hand_is_not_shown_as_pending(local):
    staged(local, "launcher(x=1, mode='raise')", "first")
    staged(
        local,
        """
        use(x=11, source=launcher.get_xp(x=1, mode="raise"))
        use(x=12, source=launcher(x=2, mode="wait"))
        """,
    )
    local.finish(grid="first", status=1)
    assert states(local.launch())[0] == "blocked"
    local.open("mended")
    local.run("run", "x=1", "mode=raise")
    row, *_ = local.await_states("waiting", "running", "pending")
    assert "Launch it again" in row["note"]
    local.open()
    assert states(local.finish()) == ["completed"] * 3


def test_without_a_guard_a_job_that_dies_silently_leaves_rows_that_say_so(slurm):
    slurm.wrap("sbatch", '[[ "$*" == *.guard.* ]] && { echo "no way" >&2; exit 1; }; real "$@"')
    staged(slurm, CHOICE)
    running, *_ = slurm.launch()
    slurm.await_starts(1)
    slurm.cluster.run("scancel", "--full", "--signal=KILL", running["job_id"])
    wait_for(lambda: "gridlib advance g" in rows_later(slurm)[2]["note"], lambda: rows_later(slurm))


@pytest.mark.waits
def test_a_guard_starts_in_a_partition_with_a_short_time_limit(slurm):
    staged(slurm, "launcher.slurm_(partition='short')" + CHOICE.replace("\n    ", "\n"))
    running, *_ = slurm.launch()
    slurm.await_starts(1)
    slurm.cluster.run("scancel", "--full", "--signal=KILL", running["job_id"])
    await_closed(slurm)


def test_a_watch_ends_once_its_own_passes_fail_too(local):
    full_disk = """
        import resource, sys
        if "gridlib.shepherd.unattended" in sys.orig_argv:
            resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
    """
    local.write("../site/sitecustomize.py", full_disk)
    staged(local, "use(x=11, source=launcher(x=1, mode='wait'))")
    code = """
        import pathlib, sys, gridlib.cli
        from gridlib.status import stalls
        from gridlib.watch import follower
        follower.WAKE_S = stalls.HANDOVER_S = 0
        # If the first XP ended before the watch, the launch itself would start the second.
        sleep = follower.Follower.sleep
        follower.Follower.sleep = lambda self: (pathlib.Path("../gate").touch(), sleep(self))
        sys.exit(gridlib.cli.main(["grid", "g"]))
    """
    ended = local.python(code, status=1, env={"PYTHONPATH": str(local.folder / "site")})
    assert "passes keep failing" in ended.stderr and "passes.log" in ended.stderr
    assert states(local.finish()) == ["completed"] * 2


def test_a_damaged_manifest_of_the_guard_hides_no_results(here):
    run_grid(function_main(lambda x=0: None), lambda launch: launch(), "g", dry_run=True, init=True)
    store = Store(here / "outputs")
    store.grid("g").link(store.sigs())
    store.agenda("g").write(Agenda(guard="0"))
    store.agenda("g").open({})
    store.batch("0").path.mkdir(parents=True)
    store.batch("0").manifest_file.write_text("{")
    assert len(load_grid("g")) == 1
