"""Stores on file systems that lack something. Every process gets the lack from `sitecustomize`."""

import signal
from pathlib import Path

import pytest

from ..support.project import states
from ..support.waiting import wait_for

LACKS = {
    "link counts": """
        def stat(*args, real=os.stat, **options):  # As on sshfs.
            kind, (fields, more) = (found := real(*args, **options)).__reduce__()
            return kind((*fields[:3], 1, *fields[4:]), more)
        import functools
        os.stat = functools.partial(stat)  # The pathlib of 3.10 would make a function a method.
    """,
    "links across folders": """
        def link(old, new, real=os.link, **options):  # As on AFS.
            same = os.path.dirname(old) == os.path.dirname(new)
            return real(old, new, **options) if same else refuse(errno.EXDEV)
        os.link = link
    """,
    "links": "os.link = os.symlink = lambda *_, **__: refuse(errno.EPERM)",
    "flock": """
        fcntl.flock = lambda *_: refuse(errno.ENOSYS)
        socket.gethostname = lambda real=socket.gethostname: os.environ.get("LAB_HOST") or real()
        import gridlib.store.locks
        gridlib.store.locks.LEASE_S = 3
    """,
}


def lack(project, what):
    project.write(
        "../site/refusing.py", "import os\ndef refuse(n): raise OSError(n, os.strerror(n))"
    )
    project.write("../site/lack.py", LACKS[what])
    header = "import errno, fcntl, os, socket\nfrom refusing import refuse\n"
    project.write(
        "../site/sitecustomize.py", header + (project.folder / "site/lack.py").read_text()
    )
    project.env["PYTHONPATH"] = str(project.folder / "site")


@pytest.mark.parametrize("what", ["link counts", "links across folders"])
def test_xps_run_pause_and_start_afresh(local, what):
    lack(local, what)
    local.python("""
        import gridlib

        @gridlib.function_main
        def main(x: int = 0):  # It is pickled beside each batch.
            for step in range(1, 9):
                gridlib.get_xp().link.push_metrics({"loss": x + 1 / step})
                if gridlib.should_stop():
                    return

        def explorer(launcher):
            race = launcher.race("loss", steps=8, first=2, pause=True)
            for x in range(6):
                race(x=x)

        gridlib.run_grid(main, explorer, "g", workers=1)
    """)
    rows = local.rows()
    assert set(states(rows)) == {"completed", "stopped"}
    assert any(local.info(row["sig"])["histories_set_aside"] for row in rows)
    assert "has what a store needs" in local.run("doctor").stdout


def test_doctor_names_what_is_lacking(local):
    lack(local, "links")
    report = local.run("doctor", status=1).stdout
    assert "lacks hard links within a folder (Operation not permitted), symbolic links" in report


@pytest.mark.waits
def test_without_flock_a_killed_launcher_holds_up_other_hosts_only_briefly(slurm):
    lack(slurm, "flock")
    slurm.grid("launcher(x=1)")
    slurm.wrap("sbatch", "kill -KILL $PPID")
    slurm.run("grid", "g", env={"LAB_HOST": "another"}, status=-signal.SIGKILL)
    assert "another" in (slurm.store / ".lock.lease").read_text()
    slurm.unwrap("sbatch")
    assert states(slurm.finish()) == ["completed"] and slurm.started() == [1]
    assert "the local queue cannot run" in slurm.run("doctor").stdout
    slurm.grid("launcher(x=2)")
    assert "needs file locks" in slurm.run("grid", "g", "--backend=local", status=1).stderr


def test_a_suspended_launcher_that_has_lost_its_lease_ends(slurm):
    lack(slurm, "flock")
    slurm.grid("launcher(x=1)")
    wait = 'until [ -e "$HERE/gate" ]; do sleep 0.1; done'
    slurm.wrap("sbatch", f'[ "$LAB_HOST" ] || {{ real "$@"; exit; }}; kill -STOP $PPID; {wait}')
    suspended = slurm.start("grid", "g", env={"LAB_HOST": "another"})
    wait_for(lambda: list(slurm.store.glob("batches/*/sbatch.sh")))
    assert states(slurm.finish()) == ["completed"]
    suspended.send_signal(signal.SIGCONT)
    assert suspended.wait() == 130 and slurm.started() == [1]


def test_a_failure_waits_for_a_record_that_the_file_system_does_not_show_yet(slurm):
    slurm.grid("launcher(mode='raise')")
    (row,) = slurm.finish(status=1)
    wait_for(lambda: not slurm.cluster.queue(), "the job to end by itself")
    (attempts := Path(row["folder"], "attempts")).rename(hidden := slurm.folder / "hidden")
    patient = slurm.xps("status", "g", env={"GRIDLIB_GRACE_S": "600"})[0]
    assert (patient["state"], patient["note"]) == (
        "unknown",
        "its job is gone; waiting for its record",
    )
    slurm.await_states("failed")
    assert slurm.rows()[0]["note"] == "the job failed"
    for path in hidden.iterdir():
        path.rename(attempts / path.name)
    assert slurm.rows()[0]["note"] == "ValueError: bad luck with 0"
