"""What is recorded of an error that has several lines."""

import pytest

from gridlib.store.log_tails import last_error
from gridlib.text import brief

MESSAGE = "The config is wrong:\n  lr is too high\nSee the manual."
TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 1, in <module>\n    run()\n'


@pytest.mark.parametrize(
    ("log", "cause", "lines"),
    [
        (f"{TRACEBACK}Refused: {MESSAGE}\n", "Refused: The config is wrong: lr is too high", 3),
        (f"{TRACEBACK}KeyError: 1\n\nDuring that:\n\n{TRACEBACK}Oops\n", "Oops", 1),
        ("usage: t\nt: error: no such file\nTry --help.\n", "t: error: no such file", 2),
        ("error: 0.25\nerror: 0.20\nthe disk is full\n", "the disk is full", 1),
        (f"{TRACEBACK}OSError: again\n" + "step\n" * 20 + "the end\n", "the end", 1),
        (f"{TRACEBACK}ImportError: a\nRuntimeError: no memory\n", "RuntimeError: no memory", 1),
        ("Error: no login\nCookie: private\nGiving up.\n", "Error: no login", 2),
        ("train_error: nan\nerror: nan\nIt diverged.\n", "It diverged.", 1),
        ("", "", 0),
    ],
)
def test_a_log_gives_its_error_from_where_that_begins(tmp_path, log, cause, lines):
    (tmp_path / "log").write_text(log)
    error = last_error(tmp_path / "log")
    assert (brief(error), len(error.splitlines())) == (cause, lines)


@pytest.mark.parametrize(
    ("main", "cause"),
    [
        ("function_main(lambda x=0: sys.exit(MESSAGE))", "The config is wrong: lr is too high"),
        (
            "command_main([sys.executable, 'fail.py'])",
            "ValueError: The config is wrong: lr is too high … See the manual.",
        ),
    ],
)
def test_the_row_has_the_reason_and_the_report_all_of_it(local, main, cause):
    local.write("fail.py", f"raise ValueError({MESSAGE!r})")
    header = f"import sys\nfrom gridlib import command_main, function_main\nMESSAGE = {MESSAGE!r}"
    local.write("lab/train.py", f"{header}\nmain = {main}")
    local.grid("launcher(x=1)")
    (row,) = local.finish(status=1)
    assert row["note"] == f"exit code 1: {cause}"
    local.run("report", "g")
    assert r"lr is too high\nSee the manual." in (local.root / "report.html").read_text()
