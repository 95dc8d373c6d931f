"""`status` reads no XP that has ended and not changed, and shows the same as if it had."""

import json
import re
import shutil
import textwrap

import pytest

from ..support.waiting import wait_for

TRAIN = """
    import os, time
    from pathlib import Path
    from gridlib import function_main, get_xp

    @function_main
    def main(x: int = 0, data: str = "", source=None, token: str = ""):
        for epoch in range(3):
            get_xp().link.push_metrics({"loss": x + 1 / (1 + epoch % 2)})
        while x == 9 and not Path("../gate").exists():
            time.sleep(0.05)
        assert x != 2 or os.path.exists("mended"), "two is a crowd"
"""
GRID = """
    first = launcher(x=0, data="data.bin")
    launcher(x=1, source=launcher(x=4, source=first))
    launcher(x=2)
    launcher(x=3)
"""
LOOK = """
    import contextlib, io, json, sys, time
    import gridlib.status.ended, gridlib.store.files, gridlib.views.stored_grids
    from gridlib.cli import main

    def note(event, arguments):
        if event == "open" and str(arguments[0]).endswith(".xp.json"):
            read.add(arguments[0].split("/")[-2])

    def shown(fewest):
        gridlib.status.ended.FEWEST = gridlib.views.stored_grids.FEWEST = fewest
        texts = []
        for words in json.loads(sys.argv[1]):
            with contextlib.redirect_stdout(io.StringIO()) as text:
                assert main(["status", *words]) == 0
            texts.append(text.getvalue())
        return texts

    read = set()
    sys.addaudithook(note)
    gridlib.store.files.SETTLED_S = 0
    began = gridlib.store.files.clock_of(".")
    while gridlib.store.files.clock_of(".") < began + 0.02:  # Past the tick of the last change.
        time.sleep(0.005)
    plain, first = shown(10**9), shown(0)
    read.clear()
    print(json.dumps([plain, first, shown(0), sorted(read)]))
"""
WAYS = [
    [],
    ["--json"],
    ["g"],
    ["g", "--json"],
    ["g", "--cost", "--sort", "loss"],
    ["g", "--state", "completed", "--over", "x"],
    ["g", "--format", "csv"],
    ["g", "other"],
]


@pytest.fixture
def ended(local):
    local.write("lab/train.py", TRAIN)
    local.write("data.bin", "first")
    local.grid(GRID)
    local.grid("launcher(x=3)", "other")
    local.sigs = {row["config"]["x"]: row["sig"] for row in local.finish(status=1)}
    local.finish(grid="other")
    return local


def look(project, ways=WAYS, **options):
    """What each way shows, and the XPs that were read when it was shown again."""
    program = ("-c", textwrap.dedent(LOOK))
    output = project.run(json.dumps(ways), program=program, **options).stdout
    plain, first, again, read = json.loads(output)
    assert plain == first == again
    return plain, read


def rows_of(project, **options):
    shown, _ = look(project, **options)
    return {row["config"].get("x"): row for row in json.loads(shown[3])["xps"]}


def folder(project, x):
    return project.store / "xps" / project.sigs[x]


def test_only_the_xp_is_read_that_tells_which_files_its_code_had(ended):
    assert look(ended, [[]]) == (
        ["g      5/5 done: 4 completed, 1 failed\nother  1/1 done: 1 completed\n"],
        [],
    )
    (table,), read = look(ended, [["g"]])
    assert len(read) == 1 and "two is a crowd" in table


def test_each_change_to_an_xp_shows(ended):
    assert rows_of(ended)[2]["state"] == "failed"
    ended.write("mended", "")
    ended.finish("--retry")
    with (folder(ended, 3) / "history.jsonl").open("a") as file:
        file.write('{"loss": 0.25}\n')
    ended.run("tag", "paper", "g", "x=0")
    rows = rows_of(ended)
    assert (rows[2]["state"], rows[3]["metrics"]["loss"]) == ("completed", 0.25)
    assert rows[0]["tags"] == ["paper"]

    ended.run("tag", "draft", "g", "x=0")
    (folder(ended, 2) / ".xp.json").write_text("{")
    shutil.rmtree(folder(ended, 3))
    shown, _ = look(ended, [[], ["g", "--json"]])
    assert "3 completed, 1 lost, 1 unreadable" in shown[0]
    assert json.loads(shown[1])["xps"][0]["tags"] == ["paper", "draft"]


@pytest.mark.parametrize("change", ["data", "run"])
def test_what_comes_after_a_change_is_stale(ended, change):
    assert not any(row["stale"] for row in rows_of(ended).values())
    if change == "data":
        ended.write("data.bin", "other")
    else:
        ended.finish("x=0", "--replace-done")
    stale = {x for x, row in rows_of(ended).items() if row["stale"]}
    assert stale == ({0, 4, 1} if change == "data" else {4, 1})


def test_kept_rows_are_named_and_judged_with_the_new_ones(ended):
    look(ended)
    ended.edit("range(3)", "range(3 + 0)")
    ended.grid(GRID + "    for x in range(10, 16): launcher(x=x, data='a')")
    ended.finish(status=1)
    (table,), _ = look(ended, [["g"]])
    assert re.search(r"\n 5  a +None .* 10  completed", table)
    assert "mix versions of the code" in table


def test_a_running_xp_is_read_each_time_and_paced_by_those_that_have_ended(ended):
    look(ended)
    ended.grid(GRID + "    launcher(x=9)")
    ended.launch()
    wait_for(lambda: ended.rows()[-1]["metrics"].get("epoch") == 3)
    (table,), _ = look(ended, [["g"]])
    assert re.search(r"1 running, 4 completed, 1 failed; about .* left", table)
    ended.open()
    ended.finish(status=1)
    assert rows_of(ended)[9]["state"] == "completed"


def test_a_secret_is_hidden_in_kept_rows_and_never_kept(ended):
    text, secret = "aB3" * 12, "cD4" * 12
    grid = GRID + f"    launcher(x=5, data={text!r})\n"
    ended.grid(grid)
    ended.finish(status=1)
    assert rows_of(ended)[5]["config"]["data"] == text
    assert "hidden" in rows_of(ended, env={"HF_TOKEN": text})[5]["config"]["data"]
    look(ended)
    ended.grid(grid + f"    launcher(x=6, token={text!r}), launcher(x=7, token={secret!r})")
    ended.finish(status=1)
    assert "hidden" in rows_of(ended)[5]["config"]["data"]
    kept = (ended.folder / "cache/gridlib/ended").iterdir()
    assert not any(secret.encode() in file.read_bytes() for file in kept)


def test_nothing_is_kept_of_a_read_that_failed(ended):
    ended.run("tag", "paper", "g", "x=3")
    (file,) = (folder(ended, 3) / ".annotations").iterdir()
    text = file.read_text()
    file.write_text("")
    assert rows_of(ended)[3]["tags"] == ["(unreadable)"]
    file.write_text(text)
    assert rows_of(ended)[3]["tags"] == ["paper"]


def test_a_damaged_cache_is_passed_over(ended):
    before, _ = look(ended)
    for file in (ended.folder / "cache/gridlib/ended").iterdir():
        file.write_bytes(file.read_bytes()[:-20])
    assert look(ended)[0] == before
