"""With --json a command prints one object and nothing else, even if it fails."""

import json

from gridlib.cli.commands import COMMANDS

from ..support.project import states


def told(project, *words, status=0):
    return json.loads(project.run(*words, "--json", status=status).stdout)


def sigs(xps):
    return [xp["sig"] for xp in xps]


def test_every_command_that_reports(local):
    local.grid("print('noise')\nfor x in (0, 1): launcher(x=x), launcher(x=x, seed=1)")
    dry = told(local, "grid", "g", "--dry-run")
    assert dry["plan"].pop("submit") == [
        {"sig": xp["sig"], "name": xp["name"], "state": "new", "job_id": None} for xp in dry["xps"]
    ]
    assert not any(dry["plan"].values())
    rows = local.finish()
    sig = rows[0]["sig"]
    cleared = told(local, "grid", "g", 0, "--clear", "--dry-run")["plan"]
    assert sigs(cleared["trash"]) == sigs(cleared["submit"]) == [sig]
    means = told(local, "status", "g", "--over", "seed")
    assert [(row["x"], row["n"], row["valid.loss"]) for row in means["rows"]] == [
        (0, 2, 0.1),
        (1, 2, 1.1),
    ]
    assert sigs(means["xps"]) == sigs(rows)
    assert len(told(local, "status", "g", "--pivot", "x,seed")["rows"]) == 2

    (waiting,) = told(local, "launch", "--no-tail", "mode=wait")["xps"]
    assert sigs(told(local, "cancel", waiting["sig"], "--dry-run")["plan"]["cancel"]) == sigs(
        [waiting]
    )
    assert states(told(local, "cancel", waiting["sig"])["cancelled"]) == ["cancelled"]
    assert told(local, "cancel", "g") == {"cancelled": []}
    garbage = told(local, "gc")
    assert not garbage["deleted"] and garbage["garbage"][0]["path"] == waiting["folder"]
    doctor = told(local, "doctor")
    assert doctor["healthy"] and {"Store", "Job"} <= {one["topic"] for one in doctor["findings"]}
    assert told(local, "logs", sig)["text"] == "hello from 0\n"
    for words, key in [
        (["grid"], "grids"),
        (["status"], "grids"),
        (["find"], "xps"),
        (["info", sig], "attempts"),
        (["diff", "g", 0, 1], "config"),
        (["advance", "g"], "states"),
        (["restore", "--list"], "trash"),
        (["export", sig], "text"),
        (["tag", "t", sig], "changed"),
        (["note", "n", sig], "changed"),
        (["report", "g"], "file"),
    ]:
        assert key in told(local, *words), words
    without = [name for name in COMMANDS if "--json" not in local.run(name, "--help").stdout]
    assert without == ["run", "publish", "watch", "completion"]


def test_each_error_has_its_kind(local):
    def kind(*words, status):
        error = told(local, *words, status=status)["error"]
        assert error["message"]
        return error["kind"]

    local.grid("launcher()")
    local.grid("raise KeyError('mine')", "raises")
    local.grid("import sys; sys.exit(3)", "exits")
    assert kind("status", "g", status=2) == "usage"
    (row,) = local.finish()
    for words in (
        ["stats"],
        ["status", "--wrong"],
        ["status", "g", "--format", "csv"],
        ["watch", "g"],
    ):
        assert kind(*words, status=2) == "usage"
    assert kind("grid", "g", "--clear", status=2) == "consent"
    assert kind("grid", "raises", status=1) == kind("grid", "exits", status=1) == "code"
    assert kind("report", "g", "-o", "lab/train.py/report.html", status=1) == "system"
    local.edit("lr: float = 0.1", "lr: float = 0.2")
    assert kind("grid", "g", status=1) == "drift"
    (local.store / "xps" / row["sig"] / ".xp.json").write_text("{")
    (local.store / "xps" / row["sig"] / ".argv.json").write_text("{")
    assert kind("launch", "-f", row["sig"], status=1) == "store"


def test_a_refused_launch_is_one_object_with_its_rows_and_its_error(slurm):
    slurm.grid("launcher.slurm(partition='nowhere')()")
    result = told(slurm, "grid", "g", status=1)
    assert states(result["xps"]) == ["waiting"] and result["error"]["kind"] == "scheduler"
