"""gridlib 0.2 is upgraded while its grids are under way.

under_way/ was written by real runs of commit 8ea6e4f, and is never edited. It lacks only the lock
files and the snapshot's links out of the store, and its paths and host are made up.
"""

import fcntl
import json
import os
import socket
import sys
from pathlib import Path

import pytest

from ..support.project import files_below, states
from ..support.waiting import wait_for

STORED = Path(__file__).with_name("under_way")
BEFORE = {
    "command": {"e314c6ee": "completed", "e8f5a636": "queued"},
    "composed": {"bbb14448": "completed", "2edeba38": "queued"},
    "notebook": {"0aa704b4": "completed", "72c538f1": "queued"},
    "parsed": {"7b9dec7e": "completed", "88636bff": "queued"},
    "pausing": {
        "96356dad": "paused",
        "e86dbd78": "completed",
        "e353af84": "queued",
        "f313eed4": "queued",
        "49fd111e": "queued",
    },
    "race": {"6b39abfa": "completed", "89c44e1b": "stopped", "12c67b8b": "queued"},
    "search": {"ee487129": "completed", "89eccbb4": "queued", "29814aaf": "queued"},
    "stage": {
        "cc44bf75": "completed",
        "9adbf0bd": "queued",
        "fca7b494": "queued",
        "1679abe9": "held",
    },
}
HAD_STARTED = {
    sig for xps in BEFORE.values() for sig, state in xps.items() if state not in ("queued", "held")
}
GOT = {
    "command": ["--lr 0.1 --amp", "--lr 1 --size 1 2"],
    "composed": ["16 16 0.1", "8 8 1"],
    "notebook": [12, 13],
    "parsed": ["8 1 False", "32 2.0 True"],
    "race": [None, None, None, 1.0],
    "stage": [None, 1.0, None, 2.5],
}


@pytest.fixture
def old(local):
    local.restore(STORED)
    local.commit()
    local.env["IPYTHONDIR"] = str(local.folder / "ipython")
    made_up = {
        "/home/user/venv/bin/python": sys.executable,
        "/home/user/project": str(local.root),
        '"host": "node"': f'"host": "{socket.gethostname()}"',
        '"uid": 0': f'"uid": {os.getuid()}',
    }
    for record in local.store.rglob("*.json"):
        text = record.read_text()
        for there, here in made_up.items():
            text = text.replace(there, here)
        record.write_text(text)
    for environment in local.store.glob("agendas/open/*"):
        environment.write_text(json.dumps(local.env))
    for agenda in local.store.glob("agendas/grids/*"):
        (agenda / "ended").mkdir()  # git keeps no empty folder.
    return local


def hold_the_queues(project):
    """Lock each batch as its launcher would. While that lasts, its XPs count as queued."""
    locks = {}
    for batch in project.store.glob("batches/*"):
        if not json.loads((batch / "manifest.json").read_text())["held"]:
            locks[batch.name] = (batch / "pool.lock").open("w")
            fcntl.flock(locks[batch.name], fcntl.LOCK_EX)
    return locks


def launch_all(project):
    for grid in BEFORE.keys() - {"notebook"}:
        project.launch(grid=grid)
    project.run("-c", (STORED / "lab/cell.txt").read_text(), program=("-m", "IPython"))


def await_the_end(project):
    def is_over():
        summaries = project.run("status").stdout
        is_busy = any(state in summaries for state in ("pending", "running", "waiting", "paused"))
        return not is_busy and not any(project.store.glob("agendas/open/*"))

    wait_for(is_over, lambda: project.run("status").stdout)


def check_the_results(project, grids):
    rows = {grid: project.rows(grid) for grid in grids}
    for grid in grids:
        assert [row["sig"] for row in rows[grid]][: len(BEFORE[grid])] == list(BEFORE[grid])
    for grid in GOT.keys() & grids:
        assert [row["metrics"].get("got") for row in rows[grid]] == GOT[grid]
    assert states(rows["race"]) == ["completed", "stopped", "completed", "completed"]
    assert states(rows["pausing"]) == ["stopped"] + ["completed"] * 4
    *trials, use = rows["search"]
    assert states(trials) == ["completed"] * 4
    assert [trial["config"]["x"] for trial in trials[:3]] == [1.29, 3.91, 2.51]
    assert [trial["config"]["scale"] for trial in trials[:3]] == [0.1505, 0.0603, 0.0433]
    winner = min(trials, key=lambda trial: trial["metrics"]["valid"]["loss"])
    assert use["metrics"]["got"] == winner["config"]["x"]

    starts = (project.folder / "starts.txt").read_text().split()
    assert HAD_STARTED.isdisjoint(starts)
    # In the race that pauses, how often an XP goes on depends on who reaches the rung first.
    once = {row["sig"] for grid in grids if grid != "pausing" for row in rows[grid]} - HAD_STARTED
    assert {sig: starts.count(sig) for sig in once} == dict.fromkeys(once, 1)
    for row in rows["pausing"][1:]:
        history = (project.store / "xps" / row["sig"] / "history.jsonl").read_text()
        assert [json.loads(line)["step"] for line in history.splitlines()] == [1, 2, 3, 4]


def test_it_opens_whole_and_its_queued_jobs_carry_every_grid_to_its_end(old):
    locks = hold_the_queues(old)
    before = files_below(old.store)
    shown = {"queued": "pending", "held": "pending"}
    for grid, xps in BEFORE.items():
        found = {row["sig"]: row["state"] for row in old.rows(grid) if row["sig"]}
        assert found == {sig: shown.get(state, state) for sig, state in xps.items()}
    assert files_below(old.store) == before

    for token, lock in locks.items():
        with lock, open(old.store / "batches" / token / "pool.log", "a") as log:
            words = ["queue", old.store, token, lock.fileno()]
            inherited = {"pass_fds": [lock.fileno()], "stdout": log, "stderr": log}
            old.run(*words, program=("-m", "gridlib.worker"), **inherited)
    await_the_end(old)
    grids = set(BEFORE)
    if sys.version_info[:2] != (3, 11):
        grids.remove("notebook")  # Its main is pickled as the bytecode of that version.
    check_the_results(old, grids)


def test_a_launch_finds_every_xp_and_runs_only_the_rest(old):
    """The queues are gone, as after a restart of the machine."""
    launch_all(old)
    await_the_end(old)
    check_the_results(old, set(BEFORE))
    links = {grid: set(os.listdir(old.store / "grids" / grid)) for grid in BEFORE}
    assert set().union(*links.values()) == set(os.listdir(old.store / "xps"))
