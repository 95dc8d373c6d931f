"""What a program gives to the real `wandb` is its XP's history. W&B is offline throughout."""

import json
import sys
from pathlib import Path

import pytest

from gridlib import load_grid

from ..support.preloads import WANDB
from ..support.project import states
from ..support.replacing import SCRIPT

PROGRAMS = Path(__file__).with_name("wandb_programs.py")
NAMES = ["values", "steps", "defined", "summary", "long"]


@pytest.fixture
def lab(local):
    local.env = {name: value for name, value in local.env.items() if not name.startswith("WANDB")}
    local.env |= {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}
    local.env |= {"WANDB_X_DISABLE_STATS": "true", "WANDB_X_DISABLE_META": "true"}
    return local


def launch(lab, program, ways, *flags, more="", **options):
    """An XP for each of the `ways`. Returns their rows and their histories, by way."""
    lab.write("fit.py", program)
    lab.preload(WANDB, SCRIPT)
    parameters = f"parameters: {{way: {{values: {ways}}}}}"
    lab.write("sweep.yaml", f"program: fit.py\nmethod: grid\n{parameters}\n{more}")
    rows = lab.finish(*flags, grid="sweep.yaml", **options)
    return dict(zip(ways, rows, strict=True)), dict(zip(ways, map(history_of, rows), strict=True))


def history_of(row):
    path = Path(row["folder"], "history.jsonl")
    return list(map(json.loads, path.read_text().splitlines())) if path.exists() else []


def numbers(tree, prefix=""):
    """By dotted names, and as text so that NaN equals itself. Without W&B's own, and its media."""
    found = {}
    for name, value in tree.items():
        if isinstance(value, dict):
            found |= numbers(value, f"{prefix}{name}.")
        elif isinstance(value, int | float) or value == "NaN":
            found[prefix + name] = str(value).lower()
    return {name: found[name] for name in found if not name.startswith("_")}


def test_config_history_and_summary_are_those_of_wandb_itself(lab, monkeypatch):
    lab.write("fit.py", PROGRAMS.read_text())
    oracle = json.loads(lab.run("--oracle", program=["fit.py"]).stdout)
    lab.preload(WANDB, SCRIPT)
    lab.write(
        "sweep.yaml",
        f"""
        program: fit.py
        method: grid
        parameters:
          program: {{values: {NAMES}}}
          lr: {{value: 1e-5}}
          text: {{value: "1e-3"}}
          optim: {{parameters: {{betas: {{value: [0.9, 1]}}, amsgrad: {{value: false}}}}}}
        """,
    )
    for name, row in zip(NAMES, lab.finish(grid="sweep.yaml"), strict=True):
        real, history = oracle[name], history_of(row)
        assert json.loads((lab.root / f"{name}.json").read_text()) == real["config"]
        real_rows = [entry for entry in real["history"] if numbers(entry)]
        if name == "steps":
            real_rows = [entry | {"step": entry["_step"]} for entry in real_rows]
        logged = history[:-1] if name in ("defined", "summary") else history
        assert list(map(numbers, logged)) == list(map(numbers, real_rows))
        shown = numbers(row["metrics"])
        assert {key: shown.get(key) for key in numbers(real["summary"])} == numbers(real["summary"])
        assert not {"gone", "test.b"} & shown.keys()
    monkeypatch.chdir(lab.root)
    assert load_grid("sweep.yaml").best("accuracy.max").xp.config["program"] == "defined"


def test_runs_and_ranks_are_never_mixed(lab):
    program = """
        import os, subprocess, sys, wandb

        def fit(losses, **options):
            with wandb.init(**options) as run:
                for loss in losses:
                    run.log({"loss": loss})

        def start(rank):
            subprocess.run([sys.executable, *sys.argv], env=os.environ | {"RANK": rank, "IN": "1"})

        way = sys.argv[1].removeprefix("--way=")
        if "IN" in os.environ:
            fit([int(os.environ["RANK"]), 9])
        elif way == "folds":
            fit([1], settings={"mode": "disabled"})
            fit([9], mode="offline")
            fit([4], mode="disabled")
            whole = wandb.init()
            fit([2], reinit="create_new")
            whole.log({"loss": 3})
        elif way == "ranks":
            start("1")
            start("0")
        elif way == "last_rank":
            start("3")
        else:
            run = wandb.init()
            run.log({"loss": 1})
            fit([7], reinit="create_new")
            run.log({"loss": 2})
    """
    _, histories = launch(lab, program, ["folds", "ranks", "last_rank", "beside"])
    curves = {way: [e["loss"] for e in histories[way] if "loss" in e] for way in histories}
    assert curves == {"folds": [1, 9, 2, 3], "ranks": [0, 9], "last_rank": [3, 9], "beside": [1, 2]}
    assert {"run2": {"loss": 7}} in histories["beside"]


def test_an_earlier_value_never_stands_for_a_later_one(lab):
    program = """
        import wandb
        with wandb.init() as run:
            run.log({"acc": 1, "loss": 1})
            run.summary["acc"] = 2
            run.log({"loss": "diverged"})
        with wandb.init() as run:
            run.log({"acc": 3})
    """
    rows, _ = launch(lab, program, ["two"])
    assert (rows["two"]["metrics"]["acc"], rows["two"]["metrics"]["loss"]) == (3, "NaN")


def test_a_run_goes_on_by_its_id_or_by_the_step_that_it_gives(lab):
    program = """
        import os, sys, wandb
        way = sys.argv[1].removeprefix("--way=")
        is_resumed = os.path.exists(way)
        open(way, "w")
        with wandb.init(id="mine", resume="allow" if way == "id" else None) as run:
            for epoch in [3] if is_resumed else [1, 2]:
                if way == "id":
                    run.log({"loss": epoch})
                else:
                    run.log({"loss": epoch, "step": 0}, step=epoch)
        sys.exit(not is_resumed)
    """
    launch(lab, program, ["id", "step"], status=1)
    _, histories = launch(lab, program, ["id", "step"], "--retry")
    assert histories["id"] == [{"loss": epoch} for epoch in (1, 2, 3)]
    assert histories["step"] == [{"step": n, "loss": n, "logged_step": 0} for n in (1, 2, 3)]


def test_a_killed_program_loses_no_row_and_resumes(lab):
    program = """
        import os, wandb
        run = wandb.init()
        run.define_metric("loss", summary="min")
        is_resumed = os.path.exists(run.config.way)
        for epoch in [3, 4] if is_resumed else [1, 2]:
            run.log({"loss": epoch}, step=epoch if run.config.way == "steps" else None)
        open(run.config.way, "w")
        run.summary["score"] = 7
        if not is_resumed:
            os._exit(1)
    """
    rows, histories = launch(lab, program, ["steps", "none"], status=1)
    assert states(rows.values()) == ["failed"] * 2
    assert histories["steps"] == [{"step": 1, "loss": 1}, {"step": 2, "loss": 2}, {"score": 7}]
    assert histories["none"][:2] == [{"loss": 1}, {"loss": 2}]
    _, histories = launch(lab, program, ["steps", "none"], "--retry")
    assert [entry["loss"] for entry in histories["steps"][:-1] if "loss" in entry] == [1, 2, 3, 4]
    assert histories["steps"][-1] == {"loss.min": 1, "score": 7}


@pytest.mark.parametrize("flush_interval", [{}, {"WANDB_X_TRANSACTION_LOG_FLUSH_INTERVAL": "0"}])
def test_a_race_counts_rows_as_they_come_and_no_summary(lab, flush_interval):
    """With an interval of 0, W&B keeps its rows back as its old releases do."""
    program = """
        import time, wandb
        run = wandb.init()
        for loss in {"first": [5, 4, 4], "late": [9, 8, 1], "poor": [9, 9, 9]}[run.config.way]:
            run.log({"loss": loss})
            run.summary["loss"] = loss
        time.sleep(600 * (run.config.way == "poor"))
    """
    race = "metric: {name: loss}\nearly_terminate: {type: hyperband, min_iter: 3}"
    ways = ["first", "late", "poor"]
    rows, histories = launch(lab, program, ways, "--workers=1", more=race, env=flush_interval)
    assert states(rows.values()) == ["completed", "completed", "stopped"]
    assert histories["poor"] == [{"loss": 9}] * 3


def test_a_command_is_in_the_sweep_which_no_server_hears_of(lab):
    program = """
        import os, wandb
        run = wandb.init()
        print("loss 3")
        run.log({"loss": 3, "lr": run.config.way})
        run.log({"in_sweep": run.sweep_id == os.environ["WANDB_SWEEP_ID"]})
        run.summary["is_filed"] = bool(run.settings.sweep_id)
    """
    flags = ["--command", f"{sys.executable} fit.py", "--scrape", r"loss=^loss (\d)"]
    _, histories = launch(lab, program, [0.5], *flags, env={"WANDB_MODE": "disabled"})
    entries = [{"loss": 3}, {"lr": 0.5}, {"in_sweep": True}, {"is_filed": False}]
    assert sorted(histories[0.5], key=str) == sorted(entries, key=str)


def test_with_pythonpath_replaced_only_a_single_run_can_be_read(lab):
    command = "command: ['${env}', PYTHONPATH=., '${interpreter}', '${program}']"
    program = """
        import wandb
        runs = wandb.init().config.way
        wandb.log({"runs": runs})
        for _ in range(runs - 1):
            wandb.init(reinit="finish_previous")
    """
    rows, histories = launch(lab, program, [1, 2], more=command, status=1)
    assert histories == {1: [{"runs": 1}], 2: []}
    assert states(rows.values()) == ["completed", "failed"] and "PYTHONPATH" in rows[2]["note"]
