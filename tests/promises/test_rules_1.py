"""XPs of gridlib 0.1, whose arguments became configs by other rules. It wrote rules_1/ itself."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from ..support.project import files_below

STORED = Path(__file__).with_name("rules_1")


@pytest.fixture
def old(local):
    local.restore(STORED)
    local.env["GRIDLIB_PACKAGE"] = "lab"
    for manifest in local.store.glob("batches/*/manifest.json"):
        manifest.write_text(manifest.read_text().replace("/home/user/project", str(local.root)))
    return local


@pytest.mark.parametrize(
    ("grid", "wanted"),
    [
        (
            "classes",
            [
                ("6c3a68e5", "256 None"),
                ("4e2f62f7", "7 None"),
                (None, "512 None"),
                (None, "256 Ema(decay=0.5)"),
            ],
        ),
        ("folder", [("396da7d1", "False"), (None, "True")]),
        ("commands", [("43221fc6", "18 True"), ("f8cc928f", "3 True")]),
        ("variables", [("c49751e8", "2 a"), (None, "2 b")]),
    ],
)
def test_a_right_xp_stays_and_a_wrong_one_is_not_shown(old, grid, wanted):
    """`wanted` has each row's signature of 0.1, or None if it must run now, and what it got."""
    before = {path.name: files_below(path / "attempts") for path in (old.store / "xps").iterdir()}
    rows = old.finish(grid=grid)
    found = [(row["sig"] if row["sig"] in before else None, row["metrics"]["got"]) for row in rows]
    assert found == wanted
    assert old.finish(grid=grid) == rows
    assert [row["metrics"] for row in old.rows(grid)] == [row["metrics"] for row in rows]
    assert {sig: files_below(old.store / "xps" / sig / "attempts") for sig in before} == before


def test_the_launch_says_which_xps_were_wrong(old):
    said = old.run("grid", "folder", "--dry-run").stdout
    assert "gridlib 0.1 ran 1 XP with other values than were declared: 29cc341a" in said


def test_another_spelling_in_another_grid_finds_a_right_xp(old):
    old.edit(
        'launcher("fit", "--depth=3")', 'launcher(depth=3, verb="fit")', "lab/grids/commands.py"
    )
    (old.root / "lab/grids/commands.py").rename(old.root / "lab/grids/other.py")
    assert [row["sig"] for row in old.launch(grid="other")] == ["43221fc6", "f8cc928f"]


def test_a_look_writes_nothing_and_a_launch_migrates_once(old):
    before = files_below(old.store)
    sigs = [row["sig"] for row in old.xps("grid", "classes", "--dry-run")]
    assert files_below(old.store) == before
    assert [row["sig"] for row in old.finish(grid="classes")] == sigs
    met = ["6c3a68e5", "4e2f62f7", "5cb242e6", "595f6afa"]
    records = [json.loads((old.store / "xps" / sig / ".xp.json").read_text()) for sig in met]
    assert [record["rules"] for record in records] == [2] * 4
    assert [dict(record["delta"]).get("@misrun") for record in records] == [None, None, True, True]


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="it holds the bytecode of Python 3.11")
def test_a_main_that_it_has_pickled_is_refused_with_the_next_step(old):
    token = json.loads((old.store / "xps/e9fc8f1a/.xp.json").read_text())["token"]
    with open(os.devnull) as lock:  # What a launcher would hand to its queue.
        words = ["queue", old.store, token, lock.fileno()]
        old.run(*words, program=("-m", "gridlib.worker"), pass_fds=[lock.fileno()])
    (row,) = old.rows("queued0")
    assert row["state"] == "failed" and "pickled by another release" in row["note"]


@pytest.mark.parametrize(("grid", "sig"), [("commands", "43221fc6"), ("variables", "c49751e8")])
def test_a_folder_of_doras_is_found_under_the_same_signature(old, grid, sig):
    """Dora has the rules of 0.1 for argparse and Hydra, and leaves only the arguments."""
    (old.store / "xps" / sig / ".xp.json").unlink()
    shutil.rmtree(old.store / "grids" / grid)
    for _ in ("Hydra's cache is cold", "and warm"):
        sigs = [row["sig"] for row in old.xps("grid", grid, "--dry-run")]
        assert sigs[0] == sig != sigs[1]
