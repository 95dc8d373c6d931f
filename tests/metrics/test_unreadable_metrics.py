"""Metrics that cannot be read: the XP fails with their place, and nothing ranks it."""

import math
import sys
from pathlib import Path

import pytest

from gridlib import command_main, run_grid

from ..support.project import states
from ..support.waiting import wait_for
from .followed import Followed, losses, table, write_events

UNREADABLE = [
    ("m.csv", table("a,b 1,2 1,0,5"), "line 3: the row has 3 cells, and the header has 2"),
    ("m.csv", table("a,b,c 1,2,3 1,3"), "line 3: the row has 2 cells"),
    ("m.csv", table("a,b, 1,2, 1,0,5,"), "line 3: the row has 4 cells"),
    ("m.csv", table("a,b 1,2 2,oops"), "line 3: b is the text 'oops'"),
    ("m.csv", table("a,b 1,#DIV/0! 2,3"), "line 3: b is the number 3"),
    ("m.csv", table("a,b 1,2 #NUM!,3"), "line 3: a is the text '#NUM!'"),
    ("m.csv", table("a,b 1,2 -nan(ind),-nan(ind)"), "line 3: a is the text '-nan(ind)'"),
    ("m.csv", table("epoch,loss 1,2 test_loss,test_acc 3,4"), "line 3: epoch is the text"),
    ("m.csv", table('a,b 1,"0,5" 2,"0,25"'), "line 3: '0,25' is no plain number"),
    ("m.jsonl", '{"step": 1, "a": "1,200"}', "the a '1,200' is no plain number"),
    ("m.csv", table("loss 1 diverged"), "line 3: loss is the text 'diverged'"),
    ("m.csv", table('a,step 1,"1,300"'), "line 2: '1,300' is no plain number"),
    ("m.csv", "a;b\n1;1\xa0200\n", "line 2: the b '1\\xa0200' is no plain number"),
    ("m.csv", table("a;b 1;1'200.5"), "is no plain number"),
    ("m.csv", table("a;b 1;1.200,5"), "is no plain number"),
    ("m.csv", table("a;b 1;1.200 2;0,5"), "line 3: the numbers have both commas and points"),
    ("m.csv", table("a;b 0.5;1,200"), "so 1,200 may be over a thousand"),
    ("m.tsv", "a\tb\n1\t0,25\n", "line 2: '0,25' is no plain number"),
    ("m.csv", table("1,0.5 2,0.4"), "line 1: there are numbers, and no header"),
    ("m.csv", table("train,0.5 train,0.4"), "no metrics were found in it. Write a header"),
    ("m.csv", table("step,loss,loss 1,2,3"), "the header has the name 'loss' twice"),
    ("m.csv", table("train,valid loss,acc 1,2"), "2 lines above could be the header"),
    ("m.csv", table("model,cnn lr,0.1 epoch,loss 1,2"), "line 3: this is a second header"),
    ("m.csv", table('a,b 1,2 3,"4'), "ends within quotes"),
    ("m.csv", "a,b\n1,2\n".encode("utf-16"), "line 1: it is not UTF-8"),
    ("m.csv", "a b\n1 2\n", "no metrics were found in it"),
    ("m.json", '{\n  "loss": 1\n}\n', "no metrics were found in it"),
    ("m.yaml", "loss: 1\n", "it is neither TensorBoard's, nor one of .csv"),
    ("m.jsonl", '{"a": 1}\n{"a": nan}\n', "line 2: '{\"a\": nan}' is no JSON object"),
    ("m.jsonl", '{"a": 1}\n{"a": 2{"a": 3}\n', "line 2"),
    ("m.jsonl", "{\"a\": 1}\n{'a': 2}\n", "line 2"),
    ("m.jsonl", '{"a": 1, "a": 2}\n', "the name 'a' twice"),
    ("m.log", 'Starting\n{"a": 1}\n{"a": "oops"}\n', "line 3: a is the text 'oops'"),
]


def test_the_error_names_the_file_the_line_and_the_cause(here):
    for case, (name, content, said) in enumerate(UNREADABLE):
        error = Followed(name, case).error_of({name: content})
        assert f"unreadable metrics: {name}" in error and said in error, content


READABLE = [
    ("m.csv", "# epoch,loss\n1.0e+00,5.0e-01\n"),
    ("m.csv", "lr,0.1\nepoch,loss\n1,0.5\n"),
    ("m.csv", "model,cnn\nepoch,loss\n1,0.5\n"),
    ("m.csv", 'epoch,note,loss,5\n1,"a, b\nc",0.5,1\n'),
    ("m.csv", table('epoch,gpus,loss 0,"0,1",- 1,"0,1",0.5')),
    ("m.jsonl", '{"hidden": "256,128"}\n{"step": 1, "loss": 0.5}'),
    ("m.csv", "epoch;lr;loss\n1;0.001;0,5\n"),
    ("m.csv", "epoch;reward;loss\n1;1.200;0.5\n"),
    ("m.log", "{'lr': 1}\n[1, 2]\n{\n\xff\n".encode("latin-1") + b'{"loss": 0.5}'),
]


def test_what_leaves_no_doubt_is_read(here):
    for case, (name, content) in enumerate(READABLE):
        others = {"empty.csv": "", "config.json": '{\n  "a": 1\n}', "model.pt": "1"}
        assert Followed("*", case).run({name: content} | others).values("loss") == [0.5], content


def test_a_config_among_json_lines_is_no_column(here):
    for case, step in enumerate(["", '"step": 1, ']):
        lines = f'{{"loss": "mse", "steps": 2}}\n{{{step}"loss": 0.5}}\n'
        assert Followed("*", case).run({"m.jsonl": lines * 2}).values("loss")[-1] == 0.5


def test_a_stage_with_an_empty_file_completes_and_says_so(local):
    local.write("fit.py", "import sys; open(sys.argv[1] + '/m.csv', 'w').write('step,loss')")
    local.grid("launcher()")
    command = f"{sys.executable} fit.py {{folder}}"
    (row,) = local.finish("--command", command, "--metrics-from", "*.csv")
    assert row["state"] == "completed" and "m.csv: no metrics were found" in row["note"]


def test_a_file_that_gives_nothing_is_named_beside_one_that_does(local):
    files = {"a.csv": "step,loss\n1,2\n", "b.csv": "step acc\n1 2\n"}
    writing = f"for name, text in {files}.items(): open(sys.argv[1] + name, 'w').write(text)"
    local.write("fit.py", f"import sys\n{writing}")
    local.grid("launcher()")
    command = f"{sys.executable} fit.py {{folder}}/"
    (row,) = local.finish("--command", command, "--metrics-from", "*.csv")
    assert row["metrics"]["loss"] == 2 and "b.csv: no metrics were found" in row["note"]


def test_nan_stays_nan(here):
    def program(running):
        xp.write({"m.csv": table("step,a,b 1,1,1 2,nan,-inf"), "m.jsonl": '{"c": NaN, "d": "NaN"}'})
        write_events(running.folder, (1, {"e": math.nan}))

    xp = Followed()
    xp.run(program)
    assert str(list(map(xp.values, "abcde"))) == "[[1, nan], [1, -inf], [nan], [nan], [nan]]"


def test_tensorboards_files_that_clash_or_are_damaged(here):
    def two_writers(xp):
        write_events(xp.folder / "logs", *losses(1, 3, 2), suffix=".train")
        write_events(xp.folder / "logs", *losses(1, 5, 4), suffix=".valid")

    def damaged(xp):
        write_events(xp.folder / "logs", *losses(1, 3, 2, 1))
        (path,) = xp.folder.glob("logs/*")
        path.write_bytes(path.read_bytes().replace(b"loss", b"lost", 1))

    assert "logs: loss comes from two writers" in Followed("logs").error_of(two_writers)
    assert "an event is damaged" in Followed("logs", 1).error_of(damaged)


def test_a_retry_completes_once_the_file_or_the_program_is_mended(here):
    broken = {"v0/m.csv": table("step,loss 1,9 2,8,1 3,7")}
    edited, rerun = Followed(), Followed(case=1)
    assert "line 3" in edited.error_of(broken) and "line 3" in edited.error_of({})
    edited.write({"v0/m.csv": table("step,loss 1,9 2,8 3,7")})
    assert edited.run({}).values("loss") == [9, 8, 7]
    assert "line 3" in rerun.error_of(broken)
    assert rerun.run({"v1/m.csv": table("step,loss 1,6 2,5")}).run({}).values("loss") == [6, 5]


FIT = """
    import os, sys, time
    folder, _, form = sys.argv[1:]
    path = f"{folder}/m.jsonl" if form in ("file", "good") else os.environ["GRIDLIB_METRICS"]
    file = open(path, "a")
    text = {"good": '{"loss": 9}', "stage": ""}.get(form, '{"loss": 1}\\n{"loss": }')
    print(text, file=file, flush=True)
    while not os.path.exists("../gate"):
        time.sleep(0.05)
    open(f"{folder}/trained", "w")
"""


def test_the_row_says_so_at_once_the_program_ends_and_no_best_is_chosen(project):
    project.write("fit.py", FIT)
    project.grid("""
        xps = [launcher(form=form) for form in ["file", "variable", "good", "stage"]]
        launcher(form="stage", after=launcher.best(xps, "loss"))
    """)
    flags = ["--command", f"{sys.executable} fit.py {{folder}}", "--metrics-from", "*.jsonl"]
    project.launch(*flags)
    wait_for(lambda: all("line 2" in row["note"] for row in project.rows()[:2]), project.rows)
    project.open()
    *rows, chosen = project.finish(*flags, status=1)
    assert states(rows) == ["failed", "failed", "completed", "completed"]
    assert [row["metrics"].get("loss") for row in rows] == [None, None, 9, None]
    assert "m.jsonl, line 2" in rows[0]["note"] and "GRIDLIB_METRICS" in rows[1]["note"]
    assert rows[3]["note"] == "metrics_from found no metrics in *.jsonl"
    assert all(Path(row["folder"], "trained").exists() for row in rows)
    assert chosen["state"] == "blocked" and "m.jsonl, line 2" in chosen["note"]


def test_a_race_does_not_count_it(local):
    local.write("fit.py", FIT)
    local.grid("""
        race = launcher.race("loss", steps=8, first=1)
        race(form="file"), race(form="good")
    """)
    local.open()
    flags = ["--command", f"{sys.executable} fit.py {{folder}}", "--metrics-from", "*.jsonl"]
    for _ in range(2):
        assert states(local.finish(*flags, "--workers=1", status=1)) == ["failed", "completed"]


@pytest.mark.parametrize(
    ("printed", "expected"),
    [
        ("loss: 1e-05\nloss: nan\nloss: 0.5,100\n", "[1e-05, nan, 0.5]"),
        ("name: mse\nname: 2\n", "[]"),
        ("Starting\nloss: 950\nloss: 1,200\n", "its output, line 3: the loss '1,200' is no plain"),
        ("name: 2\nname: oops\n", "its output, line 2: name is the text 'oops'"),
    ],
)
def test_scraped_numbers_are_whole(here, printed, expected):
    patterns = {"loss": r"loss: ([\d.]+)", "name": r"name: (\S+)"}
    main = command_main(["sh", "-c", f"printf '{printed}'"], scrape=patterns)
    (sheep,) = run_grid(main, lambda launcher: launcher(), "g", silent=True)
    if sheep.state() == "FAILED":
        assert expected in (sheep.xp.folder / "attempts/1.log").read_text()
    else:
        found = [entry["loss"] for entry in sheep.xp.link.load() if "loss" in entry]
        assert str(found) == expected
