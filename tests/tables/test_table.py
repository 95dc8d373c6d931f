import json
import math
import sys

import pytest
import treetable as tt

from gridlib import Explorer, function_main, run_grid

pytestmark = pytest.mark.usefixtures("here")


@function_main
def main(x=0, tag="", shared=0):
    pass


def explore(launcher):
    for x in range(3):
        launcher(x=x, shared=7)


def record(*histories):
    for x, history in enumerate(histories):
        main.get_xp([f"x={x}", "shared=7"]).link.update_history(history)


def table(capsys, explorer=explore, **options):
    run_grid(main, explorer, "g", dry_run=True, **options)
    return capsys.readouterr().out.partition("dry run.\n")[2]


def cells(text, row):
    (line,) = [line for line in text.splitlines() if line.startswith(f"{row} ")]
    return line.partition("|")[2].replace("|", " ").replace("*", "").split()


def test_metrics_are_found_and_shared_parameters_are_printed_once(capsys):
    record([{"train": {"loss": 2.0}}, {"train": {"lr": 1e-5}, "valid": {"acc": 0.5}}])
    text = table(capsys)
    assert text.count("shared=7") == 1 and "0  x=0 " in text
    assert text.splitlines()[1].replace("|", " ").split() == ["train", "valid"]
    assert cells(text, 0) == ["2", "2.000", "1.000e-05", "0.5000"]
    assert cells(text, 1) == ["0", "-", "-", "-"]


def test_hooks_shape_the_table_and_a_bad_row_says_so(capsys):
    class Custom(Explorer):
        def get_grid_meta(self):
            return [tt.leaf("index"), tt.leaf("state")]

        def get_grid_metrics(self):
            return [tt.group("v", [tt.leaf("acc", ".1%"), tt.leaf("best", ".2f"), tt.leaf("x")])]

        def process_sheep(self, sheep, history):
            return {"v": history.pop()["valid"] | {"x": sheep.xp.cfg.x}}

    record([{"valid": {"acc": 0.5, "best": math.nan}}], [{"valid": {"acc": "n/a"}}], [{}])
    text = table(capsys, Custom(explore))
    assert [cells(text, row) for row in range(3)] == [
        ["50.0%", "nan", "0"],
        ["n/a", "-", "1"],
        ["-", "-", "-"],
    ]
    assert "#2 the explorer could not process its history: KeyError: 'valid'" in text


@pytest.mark.parametrize(
    ("options", "epochs"),
    [({"trim_last": True}, "220"), ({"trim": 1}, "220"), ({"trim": 0}, "520"), ({}, "520")],
)
def test_trimming(capsys, options, epochs):
    record([{"n": n} for n in range(1, 6)], [{"n": 1}, {"n": 2}])
    text = table(capsys, **options)
    assert "".join(cells(text, row)[0] for row in range(3)) == epochs


def test_eighty_columns_lose_no_metric_and_no_part_of_a_name(capsys, monkeypatch):
    def explorer(launcher):
        for x in (1, 2):
            xp = launcher.get_xp(x=x, tag=f"a-rather-long-tag-{x} " * 3)
            xp.link.push_metrics({f"metric{n}": 1.0 for n in range(12)})
            launcher(xp.argv)

    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.setenv("COLUMNS", "80")
    text = table(capsys, explorer)
    assert max(map(len, text.splitlines())) <= 80
    assert "x=2" in text and text.count("1.000") == 24


def test_users_text_stays_text(capsys):
    nasty = "<script>[red]\x1b[2J\n"

    def explorer(launcher):
        launcher.get_xp(tag=nasty).link.push_metrics({nasty: nasty})
        launcher(tag=nasty)

    sheeps = run_grid(main, explorer, "g", dry_run=True)
    output = capsys.readouterr().out
    assert "\x1b" not in output and output.count(r"<script>[red]\x1b[2J\n") >= 3
    assert "<script>" not in sheeps._repr_html_() and "&lt;script&gt;" in sheeps._repr_html_()


def test_json_is_strict_and_alone_on_standard_output(local):
    local.edit("VERSION =", "print('noise'); os.system('echo more noise')\nVERSION =")
    local.grid("print('noise'); launcher(x=1, lr=float('inf')); launcher(lr=float('inf'))")
    data = json.loads(local.run("grid", "g", "--json").stdout, parse_constant=pytest.fail)
    assert [row["metrics"]["train"]["loss"] for row in data["xps"]] == ["Infinity", "NaN"]
    keys = {"index", "sig", "name", "state", "job_id", "folder", "argv", "config", "metrics"}
    assert data["grid"] == "g" and keys <= set(data["xps"][0])
