"""Sweep files of Weights & Biases, with no account."""

import json
import math
import statistics
from pathlib import Path

import pytest

from gridlib import UsageError, command_main, run_grid, sweep

from ...support.project import states

ECHO = """
    import json, os, sys
    words = [json.load(open(word)) if word.endswith(".json") else word for word in sys.argv[1:]]
    with open(os.environ["GRIDLIB_METRICS"], "a") as file:
        file.write(json.dumps({"words": words}) + "\\n")
"""


def test_the_program_gets_each_macro_as_an_agent_spells_it(local):
    local.write("echo.py", ECHO)
    macros = "args args_no_hyphens args_no_boolean_flags args_json args_json_file envvar:LAB_NAME"
    command = ["${env}", "${interpreter}", "${program}", 7, *(f"${{{m}}}" for m in macros.split())]
    local.write(
        "sweep.yaml",
        f"""
        program: echo.py
        method: grid
        command: {command}
        parameters:
          on_: {{value: true}}
          off_: {{value: false}}
          a.b: {{values: ["1e-3 $HOME"]}}
          opt: {{parameters: {{lr: {{value: 1e-5}}}}}}
        """,
    )
    (row,) = local.finish(grid="sweep.yaml", env={"LAB_NAME": "two words"})
    params = {"on_": True, "off_": False, "a.b": "1e-3 $HOME", "opt": {"lr": 1e-5}}
    pairs = ["on_=True", "off_=False", "a.b=1e-3 $HOME", "opt={'lr': 1e-05}"]
    flags = [f"--{pair}" for pair in pairs]
    rest = ["--on_", *flags[2:], json.dumps(params), params, "two words"]
    assert row["metrics"]["words"] == ["7", *flags, *pairs, *rest]
    assert row["config"]["opt.lr"] == 1e-5


def test_a_variable_on_the_command_is_never_stored_and_no_old_result_stands_for_it(local):
    command = "command: [echo, '${envvar:LAB_DATA}', '${envvar:LAB_TOKEN}']"
    local.write(
        "sweep.yaml", f"{command}\nmethod: grid\nparameters: {{password: {{value: hunter22}}}}"
    )
    (row,) = local.finish(grid="sweep.yaml", env={"LAB_DATA": "mnist", "LAB_TOKEN": "a1" * 10})
    for path in filter(Path.is_file, local.store.rglob("*")):
        is_telling = b"mnist" in path.read_bytes() or b"hunter22" in path.read_bytes()
        assert not (is_telling and path.stat().st_mode & 0o044), path
    (same,) = local.finish(grid="sweep.yaml", env={"LAB_DATA": "mnist", "LAB_TOKEN": "b2" * 10})
    assert (same["state"], same["job_id"]) == ("completed", row["job_id"])
    refused = local.run("grid", "sweep.yaml", env={"LAB_DATA": "cifar"}, status=1)
    assert "The environment has changed" in refused.stderr and "LAB_DATA" in refused.stderr


def test_a_program_that_uses_wandb_is_searched_and_stopped_early(local):
    local.write(
        "fit.py",
        """
        import time, wandb
        wandb.init(config={"lr": 9.0, "epochs": 4})
        for epoch in range(wandb.config.epochs):
            loss = wandb.config.lr + len(open("runs").readlines())
            wandb.log({"val/loss": loss, "note": "text"})
            time.sleep(600 * (loss > 1))
        wandb.summary["score"] = 7
        open("runs", "a").write("one\\n")
        """,
    )
    local.write("runs", "")
    local.write(
        "sweep.yaml",
        """
        program: fit.py
        method: bayes
        run_cap: 2
        metric: {name: val/loss}
        early_terminate: {type: hyperband, min_iter: 1}
        parameters:
          lr: {distribution: log_uniform_values, min: 1e-6, max: 1e-5}
        """,
    )
    first, second = local.finish("--workers=1", grid="sweep.yaml")
    assert states([first, second]) == ["completed", "stopped"]
    assert first["metrics"] == {"epoch": 5, "val/loss": first["config"]["lr"], "score": 7}


@pytest.fixture
def declare(here):
    def declare(text):
        (here / "sweep.yaml").write_bytes(text.encode())
        explorer = sweep.read("sweep.yaml")
        sheeps = run_grid(command_main("fit"), explorer, "g", dry_run=True, silent=True)
        return [sheep.xp.config for sheep in sheeps]

    return declare


@pytest.mark.parametrize(
    ("spec", "low", "middle", "high"),
    [
        ("min: 1, max: 99", 1, 50, 99),
        ("min: 1.0, max: 3", 1, 2, 3),
        ("distribution: q_uniform, min: 0, max: 100, q: 5", 0, 50, 100),
        ("distribution: log_uniform, min: 0, max: 2", 1, math.e, math.e**2),
        ("distribution: q_log_uniform_values, min: 16, max: 256, q: 8", 16, 64, 256),
        ("distribution: inv_log_uniform, min: 0, max: 2", math.e**-2, 1 / math.e, 1),
        ("distribution: inv_log_uniform_values, min: 1e-2, max: 1", 0.01, 0.1, 1),
        ("distribution: normal, mu: 10, sigma: 2", 2, 10, 18),
        ("distribution: q_log_normal, mu: 3", 0, math.e**3, 1000),
        ("values: [1, 5, 9], probabilities: [0, 0.2, 0.8]", 5, 9, 9),
    ],
)
def test_distributions(declare, spec, low, middle, high):
    text = f"method: random\nrun_cap: 200\nparameters: {{a: {{{spec}}}, b: {{min: 0.0, max: 1.0}}}}"
    drawn = [config["a"] for config in declare(text)]
    assert len(drawn) == 200 and low <= min(drawn) and max(drawn) <= high
    assert statistics.median(drawn) == pytest.approx(middle, rel=0.3)
    assert {type(value) for value in drawn} == {int if "q_" in spec or high in (9, 99) else float}
    assert [config["a"] for config in declare(text.replace("200", "9"))] == drawn[:9]


def test_a_grid_goes_through_all_values_up_to_its_cap(declare):
    text = "\ufeffmethod: grid\r\nparameters:\r\n  a: {min: 1, max: 2}\r\n  b: {values: [x, y]}\r\n"
    points = [(config["a"], config["b"]) for config in declare(text)]
    assert points == [(1, "x"), (1, "y"), (2, "x"), (2, "y")]
    assert len(declare(text + "run_cap: 3")) == 3
    assert len(declare(text.replace("grid", "random") + "run_cap: 30")) == 4


def test_a_grid_has_the_values_and_the_order_of_wandbs(declare):
    def values(spec):
        text = f"method: grid\nparameters: {{a: {{distribution: q_uniform, {spec}}}}}"
        return str([config["a"] for config in declare(text)])

    assert values("min: 1, max: 10, q: 4") == "[1, 5, 9]"
    assert values("min: 1, max: 4") == "[1, 2, 3]"
    assert values("min: 0.5, max: 3") == "[0.5, 1.5, 2.5]"
    assert values("min: -0.3, max: 0.15, q: 0.1") == "[-0.3, -0.2, -0.1, 0.0, 0.1]"
    text = "method: grid\nrun_cap: 2\nparameters: {z: {values: [1, 2]}, a: {values: [x, y]}}"
    assert [(config["a"], config["z"]) for config in declare(text)] == [("x", 1), ("x", 2)]


@pytest.mark.parametrize("method", ["grid", "random", "bayes"])
def test_a_count_is_the_total_and_can_be_raised_up_to_the_cap(local, method):
    text = f"command: [echo, loss=1]\nmethod: {method}\nmetric: {{name: loss}}\n"
    local.write("sweep.yaml", text + "parameters: {a: {min: 1, max: 99}}")

    def finish(count):
        rows = local.finish("--scrape=loss=loss=(.)", f"--count={count}", grid="sweep.yaml")
        return [(row["sig"], row["state"], row["job_id"]) for row in rows]

    first = finish(2)
    assert [state for _, state, _ in first] == ["completed"] * 2
    local.edit("method", "run_cap: 3\nmethod", "sweep.yaml")
    later = finish(9)
    assert len(later) == 3 and later[:2] == first


def test_a_count_is_refused_where_it_means_nothing(local):
    local.write("a.json", '{"x": [1, 2]}')
    local.write("a.yaml", "method: grid\nparameters: {x: {values: [1]}}")
    local.grid("launcher(x=1)")
    for grid, count, error in [("g", 1, "W&B"), ("a.json", 1, "W&B"), ("a.yaml", 0, "not 0")]:
        assert error in local.run("grid", grid, f"--count={count}", status=2).stderr


def test_bayes_seeks_the_best_value_that_a_run_had(local):
    text = "command: [sh, -c, 'echo loss=1; echo loss=7']\nmethod: bayes\nmetric: {name: loss}\n"
    local.write("sweep.yaml", text + "parameters: {a: {min: 1, max: 99}}")
    flags = ["grid", "sweep.yaml", "--scrape=loss=loss=(.)"]
    local.run(*flags, "--count=1")
    told = local.python(
        f"""
        import optuna, gridlib.cli
        optuna.Study.add_trials = lambda _, trials: print("told", [t.value for t in trials])
        gridlib.cli.main({[*flags, "--count=2", "--dry-run"]})
        """
    )
    assert "told [1]" in told.stdout


@pytest.mark.parametrize(
    ("options", "curves", "stopped"),
    [
        # At the bracket, one in `eta` goes on, and one more. A NaN is no iteration.
        ("min_iter: 1", ["1", "3", "2", "nan 0"], ["3"]),
        # The bar is what the others had at the bracket, and a run meets it with its best so far.
        ("min_iter: 2", ["1 5", "4 9", "7 7", "8 8"], ["8 8"]),
        ("min_iter: 2, strict: true", ["1 5", "4 9"], ["4 9"]),
        # They count down from max_iter, to 2. A run that ended before that sets no bar.
        ("min_iter: 1, max_iter: 6, s: 2", ["1", "2 2", "3 3"], ["3 3"]),
    ],
)
def test_hyperband_stops_what_wandbs_stops(local, options, curves, stopped):
    """The outcomes are those of `stop_runs` in W&B's package `sweeps`, with one run at a time."""
    local.write(
        "lab/train.py",
        """
        import gridlib

        @gridlib.function_main
        def main(curve: str = ""):
            for loss in curve.split():
                gridlib.get_xp().link.push_metrics({"loss": float(loss)})
                if gridlib.should_stop():
                    break
        """,
    )
    local.write(
        "sweep.yaml",
        f"""
        method: grid
        metric: {{name: loss}}
        early_terminate: {{type: hyperband, {options}}}
        parameters: {{curve: {{values: {curves}}}}}
        """,
    )
    rows = local.finish("--workers=1", grid="sweep.yaml")
    assert [row["config"]["curve"] for row in rows if row["state"] == "stopped"] == stopped


ONE = "parameters: {a: {values: [1]}}\n"
RACE = ONE + "method: grid\nmetric: {name: loss}\nearly_terminate: "


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (ONE + "method: grid\ncontroller: {type: local}", "cannot honour `controller`"),
        (ONE + "method: grid\nmetric: {name: a, target: 1}", "metric: .*cannot honour `target`"),
        (ONE + "method: grid\nmetric: {name: a, goal: up}", "Unknown goal 'up'"),
        (ONE.replace("meters", "mters") + "method: grid\nprogram: a.py", "honour `paramters`"),
        (ONE + "method: bayesian", "Did you mean 'bayes'"),
        (ONE + "method: random", "Add a `run_cap`"),
        (ONE + "method: random\nrun_cap: 1000001", "1,000,000 at most"),
        (ONE + "method: bayes\nrun_cap: 3", "metric: It needs a block"),
        (RACE + "{type: envelope}", "Unknown type 'envelope'"),
        (RACE + "{type: hyperband, max_iter: 27}", "number of brackets"),
        (RACE + "{type: hyperband, max_iter: 2, s: 1}", "no bracket"),
        ("method: grid\nparameters: {a: {min: 0.0, max: 1.0}}", "a: The method `grid` cannot"),
        ("method: grid\nparameters: {a: {min: 0, max: 10000000}}", "at most"),
        ("method: grid\nparameters: {a: {distribution: beta}}", "Unknown distribution 'beta'"),
        ("method: grid\nparameters: {a: {values: [1], q: 2}}", "a: Unknown key .*'q'"),
        ("method: grid\nparameters: {a: 3}", "a: It needs a key such as `values`"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(declare, text, error):
    with pytest.raises(UsageError, match=f"sweep.yaml: .*{error}"):
        declare(text)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("values: [1, 2], probabilities: [.inf, 1]", "Give a number of 0 or more"),
        ("distribution: log_normal, mu: 1000", "mu and sigma are those of the logarithm"),
        ("distribution: q_uniform, min: 0, max: 1.0e+12, q: 1.0e-300", "q, 1e-300, is too small"),
    ],
)
def test_numbers_that_overflow_are_refused(here, spec, message):
    (here / "s.yaml").write_text(f"method: random\nrun_cap: 1\nparameters: {{x: {{{spec}}}}}")
    with pytest.raises(UsageError, match=message):
        sweep.read("s.yaml")
