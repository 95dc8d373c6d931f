"""Finding a run among all of a store's, and what users write on it."""

import csv
import io
import json
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

from gridlib import function_main, get_xp, load_grid
from gridlib.store.layout import Store
from gridlib.store.xp.annotations import NOTE, Annotation, annotate

from ...support.project import files_below

NASTY = "=1+1 <b>$(touch x)\x1b[31m ü"


def xs(rows):
    return [row["config"]["x"] for row in rows]


@pytest.fixture
def lab(local):
    """x=0 and 1 in `a`, 1 and 2 in `b`, and 3 in no grid."""
    local.env["GRIDLIB_WORKERS"] = "1"
    local.grid("launcher(x=0), launcher(x=1)", "a")
    local.grid("launcher(x=1), launcher(x=2, mode='raise')", "b")
    local.finish(grid="a")
    local.finish(grid="b", status=1)
    local.run("launch", "x=3")
    return local


def test_find_shows_what_matches_in_any_grid_or_none(lab):
    before = files_below(lab.store)
    rows = lab.xps("find", "x>0")
    assert [(row["config"]["x"], row["grids"]) for row in rows] == [
        (1, ["a", "b"]),
        (2, ["b"]),
        (3, []),
    ], "the oldest first"
    assert xs(lab.xps("find", "x>0", "valid.loss<2")) == [1]
    assert xs(lab.xps("find", "--state", "failed")) == [2]
    assert xs(lab.xps("find", rows[2]["sig"][:6])) == [3]
    assert xs(lab.xps("find", "--sort", "valid.loss", "--reverse", "--top", 1)) == [3]
    moment = datetime.fromtimestamp((rows[0]["date"] + rows[1]["date"]) / 2).isoformat()
    assert xs(lab.xps("find", "--since", moment)) == [2, 3]
    assert xs(lab.xps("find", "x>0", "--before", moment)) == [1]
    shown = lab.run("find", "x=1").stdout
    assert "a, b" in shown and time.strftime("%Y-%m-%d", time.localtime(rows[0]["date"])) in shown
    assert "No XP matches" in lab.run("find", "x=9").stdout
    assert "Unknown key 'z'" in lab.run("find", "z=1", status=2).stderr
    assert "only a grid has rows" in lab.run("find", "1", status=2).stderr
    assert files_below(lab.store) == before


def test_tags_are_patterns_and_keep_their_xps(lab):
    sigs = {row["config"]["x"]: row["sig"] for row in lab.xps("find")}
    lab.run("tag", "paper,final", "a", "x=1")
    lab.run("tag", "paper", sigs[3][:6])
    assert "1 XP had it already" in lab.run("tag", "paper", "x=3").stdout
    assert json.loads(lab.run("tag", "--json").stdout) == {"tags": {"final": 1, "paper": 2}}
    for pattern, wanted in [
        ("tag=paper", {1, 3}),
        ("tag=fin*", {1}),
        ("tag=final,other", {1}),
        ("!tag=paper", {0, 2}),
        ("tag!=final", {0, 2, 3}),
        ("tag=pap", set()),
    ]:
        assert set(xs(lab.xps("find", pattern))) == wanted, pattern
    assert xs(lab.launch("tag=paper", grid="a")) == xs(lab.xps("status", "a", "tag=paper")) == [1]
    assert "there is none" in lab.run("grid", "a", "!tag=papr", "--clear", "-y", status=2).stderr
    assert "tagged paper" in lab.run("gc", "--yes").stdout
    assert {row["sig"] for row in lab.xps("find")} == set(sigs.values()) and len(lab.events()) == 4

    plan = lab.run("grid", "a", "--clear", "--dry-run").stdout
    assert f"with their tags: {sigs[1]} (paper, final)" in plan
    assert lab.finish("tag=final", "--clear", "--yes", grid="a")[0]["tags"] == []
    assert f"The trash has tagged XPs too: {sigs[1]}" in lab.run("find", "tag=final").stdout
    assert "tagged paper, final" in lab.run("gc", "--yes").stdout, "it is spared in the trash too"
    lab.run("restore")
    assert lab.info(sigs[1])["tags"] == ["paper", "final"]
    lab.run("tag", "--remove", "paper", "tag=paper")
    lab.run("gc", "--yes")
    assert {row["sig"]: row["tags"] for row in lab.xps("find", "x=1,3")} == {sigs[1]: ["final"]}


def test_wrong_calls_change_nothing(lab):
    sig = lab.rows("a")[0]["sig"]
    before = files_below(lab.store)
    for words, cause in [
        (["tag", sig, "paper"], "Give the tag first"),
        (["tag", "a", "x=0"], "Give the tag first"),
        (["tag", sig, sig], "Give the tag first"),
        (["note", "not", "quoted", "a"], "as one word"),
        (["find", "--since", "March"], "such as 2026-03-01"),
        (["tag", "paper"], "Give the tag first"),
        (["tag", " ", sig], "The tag is empty"),
        (["tag", "x" * 101, sig], "up to 100"),
        (["tag", "paper", "a", "x=7"], "No XP matches"),
        (["tag", "paper", "nowhere"], "Unknown grid"),
        (["note", "", sig], "A note has 1 to"),
        (["find", "tag>3"], "tag=TEXT"),
    ]:
        assert cause in lab.run(*words, status=2).stderr
    assert files_below(lab.store) == before


def test_users_text_stays_text(lab):
    sig = lab.rows("a")[0]["sig"]
    lab.run("tag", NASTY, sig)
    lab.run("note", f"{NASTY}\r\nsecond line", sig)
    assert lab.info(sig)["notes"] == [f"{NASTY}\nsecond line"]
    assert xs(lab.xps("find", f"tag={NASTY!r}")) == xs(lab.xps("find", "note=*second*")) == [0]
    for words in (["info", sig], ["find"], ["tag"]):
        shown = lab.run(*words).stdout
        assert "<b>$(touch x)" in shown and "\x1b" not in shown
    first = next(csv.DictReader(io.StringIO(lab.run("status", "a", "--format", "csv").stdout)))
    assert first["tags"].startswith("'=1+1") and first["notes"].startswith("'=1+1")
    assert "<b>" not in lab.run("find", "--format", "markdown").stdout
    frame = load_grid("a", dir=lab.store).frame()
    assert list(frame["tags"]) == [NASTY, ""] and frame["notes"][0].endswith("\nsecond line")
    lab.run("note", "--remove", "*", sig)
    assert lab.info(sig)["notes"] == []
    assert not any(b"second" in (text or b"") for text in files_below(lab.store / "xps").values())


def test_writers_at_once_lose_nothing_even_without_locks(lab):
    sig = lab.rows("a")[0]["sig"]
    folder = Store(lab.store).xp(sig)
    notes = [Annotation(NOTE, str(number), "", 0) for number in range(40)]
    with ThreadPoolExecutor(8) as pool:
        tagging = [pool.submit(lab.run, "tag", f"t{number}", sig) for number in range(4)]
        assert all(pool.map(lambda note: annotate(folder, note), notes))
        assert [call.result().returncode for call in tagging] == [0] * 4
    info = lab.info(sig)
    assert sorted(info["tags"]) == ["t0", "t1", "t2", "t3"] and len(info["notes"]) == 40


def test_a_parameter_called_tag_keeps_its_pattern(local, monkeypatch):
    @function_main(dir=local.store)
    def main(x: int = 0, tag: str = "base"):
        get_xp().link.push_metrics({"loss": x})

    monkeypatch.chdir(local.root)
    main(x=1, tag="paper")
    main(x=2)
    assert xs(local.xps("find", "tag=paper")) == [1]
    local.run("tag", "paper", "x=2")
    assert "config.tag or @tag" in local.run("find", "tag=paper", status=2).stderr
    assert xs(local.xps("find", "config.tag=paper")) == [1]
    assert xs(local.xps("find", "@tag=paper")) == xs(local.xps("find", "tag=base")) == [2]
