"""A store of format 1 opens, whole. format_1/ was written by real runs, and is never edited."""

import math
from pathlib import Path

import pytest

from gridlib import load_grid

from ..support.project import files_below, states

STORED = Path(__file__).with_name("format_1")


@pytest.fixture
def old(local):
    local.restore(STORED)
    return local


def test_every_state_metric_log_and_attempt_is_read(old, here):
    before = files_below(old.store)
    assert old.run("status", "--all").stdout.splitlines() == [
        "cluster  3/3 done: 1 completed, 1 cancelled, 1 failed",
        "hidden   1/1 done: 1 completed",
        "laptop   2/2 done: 2 completed",
        "pulled   1/1 done: 1 completed",
    ]
    assert "hidden" not in old.run("status").stdout
    done, failed, _ = old.rows("cluster")
    assert (done["sig"], done["config"]) == ("75151ebc", {"x": 1, "tag": "é", "fails": False})
    assert done["metrics"] == {"epoch": 2, "train": {"loss": 0.5}, "best": "Infinity"}
    info = old.info(failed["job_id"])
    assert [(a["outcome"], a["cause"]) for a in info["attempts"]] == [
        ("failed", "ValueError: bad luck")
    ] * 2
    assert "Not committed" in Path(info["attempts"][0]["patch"]).read_text()
    assert Path(info["attempts"][0]["snapshot"], "project/lab/train.py").exists()
    (pulled,) = load_grid("pulled", dir=old.store)
    assert math.isnan(pulled.xp.link.load()[0]["train"]["loss"])
    assert pulled.log.read_text() == "hello from 6\n"
    assert files_below(old.store) == before


def test_nothing_runs_again_and_the_rest_can_be_finished(old):
    attempts = sorted(old.store.glob("xps/*/attempts/*.json"))
    for grid in ("cluster", "laptop", "hidden", "pulled"):
        old.launch(grid=grid)
    assert sorted(old.store.glob("xps/*/attempts/*.json")) == attempts
    assert states(old.finish("x=3", "--retry", grid="cluster")) == ["completed"]
    assert "Restored 1 XP" in old.run("restore").stdout
    assert old.states("laptop") == ["completed"] * 2
