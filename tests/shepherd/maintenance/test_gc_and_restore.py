"""What removes or moves folders decides under the lock, and can be interrupted and repeated."""

import itertools
import os
import shutil
from pathlib import Path
from unittest import mock

import pytest
from filelock import FileLock

from gridlib import function_main, get_xp
from gridlib.cli import main as gridlib

from ...support.declaring import in_a_global
from ...support.project import states


def test_gc_spares_what_a_held_xp_names_by_signature(local):
    local.edit("threads: int = 1", "threads: int = 1, init_from: str = ''")

    def run(*words):
        local.run("run", *words)
        return local.events()[-1]["sig"]

    base, unused = run("x=1"), run("x=2")
    middle = run("x=3", f"init_from=outputs/xps/{base}/history.jsonl")
    local.grid(f"launcher(init_from={middle!r})")
    (row,) = local.finish()
    assert f"Sparing XP {base}, which XP {middle} names" in local.run("gc", "--yes").stdout
    assert set(os.listdir(local.store / "xps")) == {base, middle, row["sig"]} - {unused}


def test_gc_spares_the_snapshot_of_a_foreground_run(local):
    local.commit()
    running = local.start("run", "--git-save", "mode=wait")
    local.await_starts(1)  # It records its start by `to_absolute_path`, so outside the snapshot.
    local.run("gc", "--yes")
    assert list(local.store.glob("snapshots/*/project/lab/train.py"))
    local.open()
    assert running.communicate()[1].count("Running XP") == 1 and running.returncode == 0


def test_a_foreground_run_does_not_begin_while_the_store_is_locked(local):
    local.run("run", "x=1")
    (folder,) = (local.store / "xps").iterdir()
    with FileLock(local.store / ".lock"):
        running = local.start("run", "x=1")
        assert any("Waiting for another" in line for line in running.stderr)
        assert local.started() == [1]
        shutil.rmtree(folder)  # As gc would.
    running.communicate()
    assert running.returncode == 0 and local.info(folder.name)["state"] == "completed"


@pytest.fixture
def main(here):
    @in_a_global
    @function_main
    def main(x: int = 0):
        (get_xp().folder / "result").write_text(str(next(runs)))

    runs = itertools.count()
    return main


def results():
    return sorted(int(path.read_text()) for path in Path().glob("outputs/xps/*/result"))


def interrupted(words, function, calls):
    """Whether Ctrl-C came, just before the call of `os.<function>` that follows so many."""
    real, left = getattr(os, function), iter(range(calls))

    def counted(*args, **options):
        if next(left, None) is None and not stopped:
            stopped.append(True)
            raise KeyboardInterrupt
        return real(*args, **options)

    stopped = []
    with mock.patch(f"os.{function}", counted):
        return gridlib(words) == 130


def test_gc_does_not_remove_what_has_changed_since_the_question(main):
    main(x=1)

    def agree_after_another_run(*_):
        main(x=1)
        return True

    with mock.patch("gridlib.cli.console.Console.ask", agree_after_another_run):
        assert gridlib(["gc", "--delete"]) == 1
    assert results() == [1]


@pytest.mark.parametrize("calls", range(4))
def test_a_second_gc_finishes_an_interrupted_one(main, calls):
    main(x=1), main(x=2)
    assert interrupted(["gc", "--yes"], "rmdir", calls)
    assert gridlib(["gc", "--yes"]) == 0 and os.listdir("outputs/xps") == []


def cleared_and_run_again(main):
    sigs = [main.get_xp([f"x={x}"]).sig for x in (1, 2, 3)]
    main(x=1), main(x=2), main(x=3)
    Path("outputs/trash").mkdir()
    Path("outputs/xps").rename("outputs/trash/20200101T000000.000000Z")
    main(x=1), main(x=2), main(x=3)
    return sigs


@pytest.mark.parametrize("by_name", [False, True])
@pytest.mark.parametrize(("function", "calls"), [("rename", n) for n in range(6)] + [("rmdir", 2)])
def test_a_second_restore_finishes_an_interrupted_one(main, by_name, function, calls):
    sigs = cleared_and_run_again(main)
    words = ["restore", *sigs * by_name]
    assert interrupted(words, function, calls)
    assert gridlib(words) == 0 and results() == [0, 1, 2]
    assert len(list(Path().glob("outputs/trash/*/*/result"))) == 3


def test_gc_advises_to_remove_no_more_than_it_has_listed(main, capsys):
    cleared_and_run_again(main)
    assert gridlib(["gc", "--only", "trash"]) == 0
    assert "To remove them: gridlib gc --only trash --delete" in capsys.readouterr().out


def test_a_restore_whose_folders_gc_has_removed_claims_nothing(main):
    cleared_and_run_again(main)
    assert interrupted(["restore"], "rename", 1)
    assert gridlib(["gc", "--yes", "--only", "trash"]) == 0 and gridlib(["restore"]) == 2


def test_a_finished_restore_can_itself_be_undone(main):
    cleared_and_run_again(main)
    assert gridlib(["restore"]) == gridlib(["restore"]) == 0 and results() == [3, 4, 5]


def test_restore_lists_the_trash_once_however_large(main):
    main(x=1)
    for number in range(300):
        Path(f"outputs/trash/20200101T000000.000000Z/{number:08x}").mkdir(parents=True)
    with mock.patch("os.listdir", wraps=os.listdir) as listings:
        assert gridlib(["restore"]) == 0
    assert len(os.listdir("outputs/xps")) == 301 and listings.call_count < 20


def test_after_ctrl_c_the_advice_does_not_clear_again(local):
    local.grid("launcher(mode='wait')")
    watching = local.start("grid", "g", "--clear", "--yes")
    assert any("0/1 done" in line for line in watching.stdout)
    watching.send_signal(2)
    assert "run this again without --clear to watch" in watching.communicate()[0]
    local.open()
    assert states(local.finish()) == ["completed"]
