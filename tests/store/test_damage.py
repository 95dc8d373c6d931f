"""One damaged XP never costs the others, and nothing unreadable is overwritten."""

import os
import subprocess
from pathlib import Path

import pytest

from ..support.project import files_below, states
from ..support.waiting import is_running, need, wait_for

TWO = "for x in (1, 2): launcher(x=x)"


@pytest.mark.parametrize("name", [".xp.json", "attempts/1.json"])
@pytest.mark.parametrize("content", ['{"version": 1, "si', "", "[]", '{"version": 99}'])
def test_a_torn_record(local, name, content):
    local.grid(TWO)
    path = Path(local.finish()[0]["folder"], name)
    path.write_text(content)
    rows = local.finish("--retry", status=1)
    assert states(rows) == local.states() == ["unreadable", "completed"]
    assert str(path) in rows[0]["note"]
    assert path.read_text() == content and local.started() == [1, 2]
    assert states(local.finish("0", "--clear", "--yes")) == ["completed"]


def test_a_cut_or_damaged_history(local):
    local.grid(TWO)
    cut, damaged = (Path(row["folder"], "history.jsonl") for row in local.finish())
    cut.write_bytes(cut.read_bytes()[:-9])
    damaged.write_bytes(b"\0\xff\n" + damaged.read_bytes())
    rows = local.finish()
    assert [row["metrics"]["epoch"] for row in rows] == [1, 2]
    assert "is cut" in rows[0]["note"] and "1 damaged line" in rows[1]["note"]


@pytest.fixture
def small_disk(local):
    local.store.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", local.store]
    need(subprocess.run(mount, capture_output=True).returncode == 0, "needs to mount a tmpfs")
    yield local.store
    subprocess.run(["umount", "--lazy", local.store], check=True)


def fill(folder):
    with pytest.raises(OSError, match="No space"):
        (folder / "filler").write_bytes(bytes(2 << 20))


def test_a_full_disk_loses_nothing_and_fakes_no_success(local, small_disk):
    local.grid("launcher(x=1); launcher(x=2, mode='wait')")
    local.launch()
    local.await_starts(2)
    local.await_states("completed", "running")
    fill(small_disk)
    local.open()
    local.await_states("completed", "lost")
    local.grid("launcher(x=1); launcher(x=2, mode='wait'); launcher(x=3)")
    error = local.run("grid", "g", status=1).stderr
    assert "No space left" in error and "Traceback" not in error
    (small_disk / "filler").unlink()
    assert states(local.finish("--retry")) == ["completed"] * 3
    assert local.started() == [1, 2, 2, 3]


def test_a_running_xp_is_stopped_on_a_full_disk(local, small_disk):
    local.grid("launcher(mode='wait')")
    local.launch()
    (started,) = local.await_starts(1)
    fill(small_disk)
    error = local.run("cancel", "g", status=1).stderr
    assert "No space left" in error and "told to stop" in error
    wait_for(lambda: not is_running(started["pid"]), "the program to stop")


def test_looking_works_on_a_read_only_store(local, small_disk):
    local.grid(TWO)
    rows = local.finish()
    remount = ["mount", "-o", "remount,ro", small_disk]
    wait_for(lambda: subprocess.run(remount).returncode == 0, "the pool to close its files")
    assert local.rows() == local.finish() == local.xps("grid", "g", "--dry-run") == rows
    assert "hello" in local.run("logs", rows[0]["sig"]).stdout


def test_looking_changes_nothing(local):
    local.grid(TWO)
    sig = local.finish()[0]["sig"]
    local.grid("launcher(x=1); launcher(x=3)")
    before = files_below(local.store)
    for words in (["status"], ["status", "g"], ["info", sig], ["logs", sig, "-f"], ["gc"]):
        local.run(*words)
    assert local.run("grid", "g", "--folder", 0).stdout.strip() == str(local.store / "xps" / sig)
    assert "hello from 1" in local.run("grid", "g", "--tail", 0).stdout
    assert files_below(local.store) == before


def test_gc_removes_only_what_no_grid_holds_and_only_when_told(local):
    local.grid("for x in (1, 2, 3): launcher(x=x)")
    local.commit()
    rows = local.finish()
    local.edit('"first"', '"second"')
    local.finish("--clear", "--yes")
    Path(rows[1]["folder"], "weights").write_bytes(bytes(2_000_000))
    local.grid("launcher(x=1)")
    local.finish()
    (local.store / "xps/my-notes").mkdir()
    local.start("run", "x=7", "mode=wait")
    local.await_starts(7)

    listing = local.run("gc").stdout
    assert f"2 MB  xps/{rows[1]['sig']}" in listing and "snapshots/" in listing
    assert listing.count(" trash/") == 3 and "which is running" in listing
    local.run("gc", "--delete", status=2)
    local.run("gc", "--yes", "--only", "xps")
    assert len(os.listdir(local.store / "xps")) == 3 and list(local.store.glob("trash/*"))
    local.run("gc", "--yes")
    assert len(os.listdir(local.store / "snapshots")) == 1 and not os.listdir(local.store / "trash")
    assert states(local.finish()) == ["completed"] and len(local.events()) == 7
    assert local.info(local.rows()[0]["job_id"])["sig"] == rows[0]["sig"]


def test_gc_spares_a_snapshot_in_which_a_job_saved_a_file(local):
    local.edit('print(f"hello', 'Path(__file__).with_name("result.txt").touch(); print(f"hello')
    local.grid("for x in (1, 2): launcher.slurm(per_job=2, preload=True)(x=x)")
    local.commit()
    local.finish()
    local.grid("pass")
    local.finish()
    assert "result.txt" in local.run("gc", "--yes").stdout
    assert list(local.store.glob("snapshots/*/project/lab/result.txt"))
