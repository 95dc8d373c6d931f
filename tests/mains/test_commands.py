"""Programs that never import gridlib."""

import json
import sys
from pathlib import Path

import pytest

from gridlib import UsageError, command_main, run_grid

from ..support.declaring import declared
from ..support.project import states
from ..support.terminal import Terminal
from ..support.waiting import is_running, wait_for

SCRIPT = """
    import json, os, sys, time
    print("loss: 2\\rloss: 1e-1 at https://tracker.example/run/1", file=sys.stderr)
    with open(os.environ["GRIDLIB_METRICS"], "a") as file:
        file.write("torn\\n" + json.dumps({"argv": sys.argv[1:], "pid": os.getpid()}) + "\\n")
    time.sleep(600 * ("wait" in sys.argv))
    sys.exit("no data" if "fail" in sys.argv else 0)
"""
COMMAND = f"{sys.executable} fit.py"


@pytest.mark.parametrize(
    ("style", "argv"),
    [
        ("--flag", ["--a", "1", "2", "--on", "--lr=-1e-05", "--s", "x y"]),
        ("--no-key", ["--a", "1", "2", "--on", "--no-off", "--lr=-1e-05", "--s", "x y"]),
        ("--key=value", ["--a=[1,2]", "--on=true", "--off=false", "--lr=-1e-05", "--s=x y"]),
        ("key=value", ["a=[1,2]", "on=true", "off=false", "lr=-1e-05", "s=x y"]),
    ],
)
def test_styles(here, style, argv):
    params = {"a": (1, 2), "on": True, "off": False, "lr": -1e-5, "s": "x y"}
    xp = declared(command_main("fit", style=style), {"a": 0}, params)
    assert xp.argv == argv and xp.config["off"] is False


def test_the_command_and_every_word_are_hashed_but_not_their_order(here):
    def sig(*args, command="fit"):
        return declared(command_main(command, style="--flag"), *args).sig

    assert sig({"a": 1, "b": "x", "c": False}) == sig("--b x --a=1")
    lines = ["", "--a 1", "--a 1.0", "--a 01", "--a 1 --a 1", "--a 1 1", "-a 1", "1", "--a", "a 1"]
    assert len({*map(sig, lines), sig(command="other")}) == len(lines) + 1


def test_an_argument_string_is_split_as_a_shell_would(here):
    xp = declared(command_main("fit"), "task=atari/pong  t='Compose([A(), B()])' \\\n w='[1, 0.5]'")
    assert xp.argv == ["task=atari/pong", "t=Compose([A(), B()])", "w=[1, 0.5]"]
    noted = declared(command_main("fit"), "a=b#c # it's a note\nd='#e # f'")
    assert noted.argv == ["a=b#c", "d=#e # f"]
    with pytest.raises(UsageError, match="No closing quotation"):
        declared(command_main("fit"), "a='b")
    with pytest.raises(UsageError, match="no shell"):
        command_main("fit | tee log")


def test_a_json_sweep_of_a_plain_script(project):
    project.write("fit.py", SCRIPT)
    project.write("a.json", '{"mode": ["$(touch x); {sig}", "fail"]}')
    project.write("b.json", '{"mode": "wait"}')
    project.write("gridlib.toml", '[slurm]\nextra_args = ["--site=1"]')
    flags = ["--also", "b.json", "--command", COMMAND + " {args} --out {folder}/{sig}"]
    flags += ["--scrape", r"train.loss=loss: (\S+)", "--scrape", r"url=https://\S+"]
    project.launch(*flags, grid="a.json")
    name = "a.json+b.json"
    project.await_states("completed", "failed", "running", grid=name)
    wait_for(lambda: "pid" in project.rows(name)[2]["metrics"])
    done, failed, waiting = project.rows(name)
    out = f"{done['folder']}/{done['sig']}"
    assert done["argv"] == ["--mode", "$(touch x); {sig}"]
    assert done["metrics"]["argv"] == [*done["argv"], "--site=1", "--out", out]
    assert (done["metrics"]["train"], done["metrics"]["epoch"]) == ({"loss": 0.1}, 3)
    assert done["metrics"]["url"] == "https://tracker.example/run/1"
    assert failed["note"].startswith("exit code 1") and "no data" in Path(failed["log"]).read_text()
    project.run("cancel", name)
    assert not is_running(waiting["metrics"]["pid"])


def test_a_command_that_reads_its_config_from_a_file(local):
    local.write("fit.py", SCRIPT)
    local.write(
        "c.yaml", "name: A\nm: {s: '1', no_bias: false, out: '{delta_desc}'}\ngrid: {n: [1]}"
    )
    (row,) = local.finish("--command", COMMAND + " {config}", grid="c.yaml")
    (path,) = row["metrics"]["argv"]
    assert json.loads(Path(path).read_text()) == {
        "m": {"s": "1", "no_bias": False, "out": "n1"},
        "n": 1,
    }


def test_a_large_launch_asks_first_on_a_terminal(local):
    local.write("a.json", '{"n": [1, 2, 3]}')
    terminal = Terminal(
        local, "grid", "a.json", "--command", "true", env={"GRIDLIB_ASK_ABOVE": "2"}
    )
    assert "Submit 3 XPs" in terminal.await_text("Go ahead?")
    terminal.process.sendline("y")
    assert terminal.await_exit() == 0 and states(local.rows("a.json")) == ["completed"] * 3


def test_false_is_spelt_as_the_user_says(local):
    local.write(
        "fit.py",
        """
        import argparse
        parser = argparse.ArgumentParser()
        parser.add_argument("--anneal-lr", action=argparse.BooleanOptionalAction, default=True)
        print("anneals:", parser.parse_args().anneal_lr)
        """,
    )
    local.write("a.json", '{"anneal-lr": [true, false]}')
    flags = ["--command", COMMAND, "--scrape", r"on=anneals: (\w+)"]
    refusal = local.run("grid", "a.json", *flags, status=2).stderr
    assert "anneal-lr=False would be left out" in refusal and "--style no-key" in refusal
    local.finish(*flags, "--style", "flag", grid="a.json")
    assert "#1 anneal-lr=False is left out" in local.run("status", "a.json").stdout
    rows = local.finish(*flags, "--style", "no-key", grid="a.json")
    assert [(row["metrics"]["on"], row["note"]) for row in rows] == [("True", ""), ("False", "")]
    assert local.info(rows[0]["sig"])["attempts"][1:] == []


def test_false_cannot_take_back_a_word(here):
    with pytest.raises(UsageError, match="'amp' would reach the program as True"):
        declared(command_main("fit"), "--amp", amp=False)


@pytest.mark.parametrize(
    ("printed", "value"),
    [
        ("loss: \x1b[1;32m0.25\x1b[0m", 0.25),
        ("\x1b[36mloss\x1b[0m: +0.5", 0.5),
        ("loss: \N{MINUS SIGN}1e-3", -0.001),
        ("loss: -7", -7),
    ],
)
def test_coloured_and_signed_numbers_are_numbers(here, printed, value):
    main = command_main([sys.executable, "-c", f"print({printed!r})"], scrape={"v": r"loss: (\S+)"})
    (sheep,) = run_grid(main, lambda launcher: launcher(), "g", silent=True)
    assert sheep.xp.link.load() == [{"v": value}]


def test_with_no_key_a_parameter_replaces_either_flag(here):
    main = command_main("fit", style="--no-key")
    assert declared(main, "--amp --n 1", amp=False).argv == ["--n", "1", "--no-amp"]
    assert declared(main, "--no-amp", amp=True).argv == ["--amp"]


def test_a_parameter_follows_a_word_that_has_repeated_its_earlier_value(here):
    xp = declared(command_main("fit"), {"n": 1}, "--n 1", n=2)
    assert xp.argv == ["--n", "1", "--n", "2"]
