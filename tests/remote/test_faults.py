"""Logins that fail, and connections that drop."""

import json
import shutil
import signal
import subprocess
import sys

import pytest

from ..support.project import states
from ..support.terminal import Terminal
from ..support.waiting import wait_for

OLD = "import gridlib, runpy, sys; gridlib.__version__ = '0.0.1'; del sys.argv[1:3]; "
OLD += "runpy.run_module('gridlib.cli.serve', run_name='__main__')"


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"setup": ["true", "module load x"]}, ["`module load x` failed", "not found", "`setup`"]),
        ({"python": [sys.executable, "-S"]}, ["No module named 'gridlib'", "pip install"]),
        ({"python": "no such python"}, ["no such python", "set `python`"]),
        ({"python": [sys.executable, "-c", OLD]}, ["has gridlib 0.0.1", "pip install"]),
        ({"project_folder": "$NOT_SET/lab"}, ["NOT_SET", "`project_folder`"]),
    ],
)
def test_a_cluster_that_is_not_ready_gets_a_cure(far, settings, words):
    far.set(**settings)
    message = far.run("status", status=1).stderr
    assert [word for word in words if word not in message] == [] and "Traceback" not in message
    assert far.sshd.logins() == 1


def test_logins_that_fail_are_explained_and_not_tried_again(far):
    keys = far.sshd.folder
    shutil.copy(keys / "stranger.pub", keys / "authorized")
    assert "refused the login" in far.run("status", status=1).stderr
    for known in ("", f"far {(keys / 'stranger.pub').read_text()}"):
        (keys / "known").write_text(known)
        assert "host key of far is unknown, or has changed" in far.run("status", status=1).stderr
    far.sshd.stop()
    unreachable = far.run("status", status=1)
    assert "cannot be reached" in unreachable.stderr and "Try 1" not in unreachable.stdout


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"before": "exit 3"}, "status 3"),
        ({"host": ""}, "no host"),
        ({"hots": "x"}, "Did you mean 'host'?"),
        ({"setup": 1}, "must be text or a list"),
        ({"sync": "ftp"}, "Use rsync or git"),
    ],
)
def test_wrong_settings_stop_before_the_login(far, settings, cause):
    far.set(**settings)
    assert cause in far.run("status", status=2).stderr and far.sshd.logins() == 0


def test_a_host_is_never_taken_for_an_option(far):
    far.set(host=f"-oProxyCommand=touch {far.folder}/run")
    far.run("status", status=1)
    assert not (far.folder / "run").exists()


def test_a_passphrase_is_asked_for_once_by_ssh_itself(far):
    key = far.sshd.folder / "user"
    subprocess.run(["ssh-keygen", "-q", "-p", "-a", "1", "-N", "sesame", "-f", key], check=True)
    far.set(project_folder="~/{project}")
    far.grid("launcher()")
    terminal = Terminal(far, "grid", "g", columns=200)
    terminal.await_text("Enter passphrase")
    terminal.process.send("sesame\r")
    assert terminal.await_exit() == 0 and terminal.raw.count("Enter passphrase") == 1
    assert (far.sshd.home / "project/lab/train.py").exists() and "sesame" not in terminal.raw


def test_a_watch_reconnects_and_does_not_clear_a_second_time(far):
    far.grid("launcher(x=1); launcher(x=2, mode='wait')")
    watching = far.start("grid", "g", "--clear", "--yes")
    while "1 running, 1 completed" not in watching.stdout.readline():
        assert watching.poll() is None
    far.grid("launcher(x=3)")
    far.sshd.cut()
    wait_for(lambda: far.sshd.logins() == 2)
    far.open()
    out, _ = watching.communicate()
    assert watching.returncode == 0 and "Try 1 of 8" in out and "2 completed" in out
    assert far.started() == [1, 2]


def test_a_link_that_falls_silent_counts_as_dropped(far):
    far.grid("launcher(mode='wait')")
    impatient = "import sys, gridlib.remote.laptop.client as c, gridlib.cli; c.SILENCE_S = 8\n"
    watching = far.start(program=("-c", impatient + "sys.exit(gridlib.cli.main(['grid', 'g']))"))
    while "1 running" not in watching.stdout.readline():
        assert watching.poll() is None
    far.sshd.cut(signal.SIGSTOP)
    far.open()
    assert "dropped. Try" in watching.communicate()[0] and watching.returncode == 0


def test_reconnects_are_bounded(far):
    far.set(reconnects=1)
    far.grid("launcher(mode='wait')")
    watching = far.start("grid", "g")
    far.await_starts(1)
    far.sshd.stop()
    out, error = watching.communicate()
    assert watching.returncode == 1 and out.count("Try ") == 1 and "Any jobs go on" in error


def cut_at_sbatch(laptop, call, *words):
    """Slurm takes the array, and the connection is gone before its id comes back."""
    laptop.wrap(
        "sbatch",
        f"""echo >> "$HERE/calls"; real "$@" || exit
        if [ "$(wc -l < "$HERE/calls")" = {call} ]; then
            touch "$HERE/reached"; until [ -e "$HERE/cut" ]; do sleep 0.1; done
        fi""",
    )
    launching = laptop.start("grid", "g", "--no-monitoring", "--json", *words)
    wait_for(lambda: (laptop.folder / "reached").exists() or launching.poll() is not None)
    laptop.sshd.cut()
    out, error = launching.communicate()
    laptop.open("cut")
    return launching.returncode, out, error


def test_a_cut_launch_that_would_restart_xps_is_not_repeated(far_slurm):
    laptop = far_slurm
    laptop.grid("launcher(x=1)")
    status, _, error = cut_at_sbatch(laptop, 1, "--clear", "--yes")
    assert status == 1 and "was not repeated" in error
    assert states(laptop.finish()) == ["completed"] and laptop.started() == [1]


def test_ten_thousand_xps_with_a_cut_in_the_middle_of_their_launch(far_slurm):
    laptop = far_slurm
    laptop.grid(
        "print('Output is no reason not to repeat it.')\n"
        "launcher.slurm_(sbatch={'hold': True})\nlauncher.pack_(per_job=2)\n"
        "for x in range(10_000): launcher(x=x)"
    )
    status, out, error = cut_at_sbatch(laptop, 3)
    rows = json.loads(out)["xps"]
    assert status == 0 and "Try 1 of 8" in error and states(rows) == ["pending"] * 10_000
    assert sorted(laptop.slurm.queue()) == sorted({row["job_id"] for row in rows})
    assert len({row["job_id"] for row in rows}) == 5000
    assert "Pulled 10,000 XPs" in laptop.run("pull", "g").stdout
    assert "10,000 pending" in laptop.run("status", "--cluster", "none").stdout
