"""Bringing results home."""

import os
import re
import sys
from pathlib import Path

import pytest

from gridlib.store.layout import Store

from ..stopping.racer import racing
from ..support.project import files_below, states
from ..support.terminal import Terminal
from ..support.waiting import wait_for

HERE = ("--cluster", "none")


def test_a_pull_is_incremental_and_its_results_work_offline(far):
    far.grid("for x, mode in enumerate(['ok', 'raise', 'wait']): launcher(x=x, mode=mode)")
    far.launch()
    there = far.await_states("completed", "failed", "running")
    far.await_starts(3)
    (Path(there[0]["folder"]) / "saved").mkdir()
    (Path(there[0]["folder"]) / "saved/last.pt").write_text("weights")
    (Path(there[0]["folder"]) / "best.pt").symlink_to("saved/last.pt")
    assert "Pulled 3 XPs of g" in far.run("pull", "g").stdout
    assert "0 files new or changed" in far.run("pull", "g", "mode!=wait").stdout
    here = far.offline("status", "g")
    for key in ("sig", "state", "job_id", "config", "metrics"):
        assert [row[key] for row in here] == [row[key] for row in there]
    assert here[1]["note"] == there[1]["note"] and "on north, as pulled at" in here[2]["note"]
    assert not list(far.store.rglob("*.pt"))

    far.offline("grid", "g", "--replace", status=1)  # It neither runs them here nor waits for them.
    assert "add --cluster" in far.run("cancel", "g", *HERE).stdout
    assert "when it was last pulled" in far.run("run", "x=2", "mode=wait", status=1).stderr
    far.open()
    far.finish(status=1)
    said = far.run("pull", "g", "--files", "*.pt").stdout
    assert re.search(": [45] files new or changed", said)  # A slow run has another heartbeat too.
    Path(there[0]["folder"], "saved/last.pt").write_text("better weights")
    assert "No file matches *.ckpt" in far.run("pull", "g", "--files", "*.ckpt").stdout
    far.sshd.stop()
    best = Path(here[0]["folder"], "best.pt")
    assert best.read_text() == "better weights" and not best.is_symlink()
    assert states(far.offline("status", "g")) == ["completed", "failed", "completed"]
    assert "bad luck" in far.run("logs", "g", "x=1", *HERE).stdout
    assert far.started() == [0, 1, 2]


def test_own_results_are_never_replaced(far):
    far.grid("for x in range(4): launcher(x=x, mode='raise' if x == 2 else 'ok')")
    far.finish(status=1)
    (own,) = far.offline("grid", "g", "x=0")
    far.run("pull", "g", "x!=3")
    far.open("mended")
    (retried,) = far.offline("grid", "g", "x=2", "--retry")
    far.run("run", "x=1", "--replace-done")
    before = files_below(far.store / "xps")
    said = far.run("pull", "g", "--files", "*").stdout
    assert "Pulled 1 XP " in said and own["sig"] in said and retried["sig"] in said
    assert before.items() <= files_below(far.store / "xps").items()
    assert states(far.offline("status", "g")) == ["completed"] * 4


def test_a_pull_follows_a_clear_and_a_dropped_xp(far):
    far.grid("launcher(x=1); launcher(x=2)")
    first, _ = far.finish()
    Path(first["folder"], "old.pt").touch()
    far.run("pull", "g", "--files", "old.pt")
    far.grid("launcher(x=1)")
    far.finish("--clear", "--yes")
    far.run("pull", "g")
    assert [row["sig"] for row in far.offline("status", "g")] == [first["sig"]]
    (stale,) = far.store.rglob("old.pt")
    assert stale.is_relative_to(far.store / "trash")


def test_a_pull_goes_to_the_mains_own_store_and_another_does_not_displace_it(far):
    far.edit("@function_main(", "@function_main(dir='runs', ")
    far.grid("launcher(x=1)")
    far.finish()
    far.run("pull", "g")
    far.run("pull", "g", "--dir", "other")
    for command in ("status", "grid"):
        (row,) = far.offline(command, "g")
        assert Path(row["folder"]).is_relative_to(far.root / "runs")
    assert far.started() == [1]


def test_a_cut_pull_shows_progress_and_no_result_until_it_is_resumed(far):
    far.set(reconnects=0)
    far.grid("launcher(x=1)")
    (row,) = far.finish()
    Path(row["log"]).write_bytes(log := os.urandom(4_000_000))
    far.wrap("rsync", '[ "$1" = --server ] || set -- --bwlimit=300 "$@"; real "$@"')
    terminal = Terminal(far, "pull", "g")
    wait_for(lambda: terminal.text is not None and "Pulling kB ━" in terminal.raw, "a bar")
    far.sshd.cut()
    assert terminal.await_exit() == 1
    (unsure,) = far.offline("status", "g")
    assert (unsure["state"], unsure["note"]) == ("unknown", "its pull from north is not finished")
    (partial,) = far.store.glob("xps/*/attempts/.partial/1.log")
    assert log.startswith(partial.read_bytes()) and partial.stat().st_size

    far.unwrap("rsync")
    far.run("pull", "g")
    (whole,) = far.offline("status", "g")
    assert whole["state"] == "completed" and Path(whole["log"]).read_bytes() == log
    assert not partial.exists()


@pytest.mark.parametrize(
    "lie",
    [
        "got['order'] = ['../../../escaped']",
        "got['xps'][0]['xp']['sig'] = '../../escaped'",
        "got['xps'][0]['results']['../../../escaped'] = [1, 1]",
        "got['xps'][0]['more']['/escaped'] = [1, 1]",
        "got['xps'][0]['state'] = 'triumphant'",
    ],
)
def test_a_listing_that_leads_out_of_the_store_is_refused(far, lie):
    far.grid("launcher(x=1)")
    far.launch()
    far.write(
        "../liar.py",
        f"""
        import runpy, sys
        from gridlib.remote.cluster import listing

        def lying(session, honest=listing.serve_listing):
            got = honest(session)
            {lie}
            return got

        listing.serve_listing = lying
        del sys.argv[1:3]
        runpy.run_module("gridlib.cli.serve", run_name="__main__")
        """,
    )
    far.set(python=[sys.executable, str(far.folder / "liar.py")])
    assert "listing is refused" in far.run("pull", "g", status=1).stderr
    assert not far.store.exists() and not list(far.folder.rglob("escaped*"))


def test_what_the_grid_has_declared_as_best_holds_over_ssh_and_after_a_pull(far):
    far.grid("launcher.best([launcher(x=1), launcher(x=5)], 'valid.loss', maximize=True)")
    far.finish()
    assert [row["config"]["x"] for row in far.xps("status", "g", "--sort=valid.loss")] == [5, 1]
    far.run("pull", "g")
    assert [row["config"]["x"] for row in far.offline("status", "g", "--sort=valid.loss")] == [5, 1]


def test_a_pull_keeps_who_is_fresh_who_is_out_of_a_playoff_and_who_needs_whom(far):
    far.grid(
        "winner = launcher.playoff([launcher(x=x) for x in (1, 2, 3)], 'valid.loss', 7)\n"
        "launcher(mode=launcher.replicate(winner, 1)[0])"
    )
    far.finish()
    there = [(row["fresh"], row["needs"]) for row in far.xps("status", "g")]
    far.run("pull", "g")
    assert [(row["fresh"], row["needs"]) for row in far.offline("status", "g")] == there
    assert there[-1][0] and there[-1][1]
    objectives = Store(far.store).grid("g").read().objectives
    assert any(objective["beaten"] for objective in objectives)


def test_one_that_was_too_quick_to_be_stopped_cannot_win_after_a_pull(far):
    far.set(workers=1)
    body = """
        race = launcher.race("valid.loss", 8, pause=True).bind(epochs=8)
        for x in (2, 2.5, 3, 3.05): race(x=x)
        race(x=4, slope=-0.9, mode="hasty")
    """
    racing(far, body)
    far.finish()
    far.run("pull", "g")
    assert far.offline("status", "g", "--sort=valid.loss")[0]["config"]["x"] == 2


def test_what_is_superseded_on_the_cluster_cannot_win_after_a_pull(far):
    far.grid(
        "best = launcher.best([launcher(x=2), launcher(x=1, mode='raise')], 'valid.loss')\n"
        "launcher.like(best)(lr=0.001 / best.cfg.x**2, mode='ok')"
    )
    far.finish(status=1)
    far.open("mended")
    far.finish("--retry")
    there = far.xps("status", "g", "--sort=valid.loss")
    assert "superseded" in there[-1]["note"]
    far.run("pull", "g")
    here = far.offline("status", "g", "--sort=valid.loss")
    assert [(row["sig"], row["note"]) for row in here] == [
        (row["sig"], row["note"]) for row in there
    ]
