"""Old results never stand for another config: its numbers, files, environment or notebook."""

import argparse
import json
import os
import subprocess
import sys
from dataclasses import dataclass

import pytest
from omegaconf import OmegaConf

import gridlib
from gridlib import DriftError, UsageError, command_main, function_main, get_xp, run_grid

from ..support.declaring import declared, received, signatures
from ..support.project import states


def launch(main, grid="g", on_drift=None, **params):
    explorer = lambda launcher: launcher(**params)  # noqa: E731
    return run_grid(main, explorer, grid, silent=True, on_drift=on_drift)[0]


def hydra_main(here, config, **options):
    (here / "config.yaml").write_text(config)
    decorate = gridlib.hydra_main("config", here, version_base="1.2", **options)
    return decorate(lambda cfg: get_xp().link.push_metrics({"x": repr(cfg.x)}))


@dataclass
class Config:
    x: int | float = 1.0


def test_a_function_gets_the_count_or_the_share_that_was_declared(here):
    def either(x: int | float = 1.0):
        return x

    def in_a_class(cfg: Config):
        return cfg.x

    for function in (either, in_a_class, lambda x=1.0: x, lambda x=1: x):
        main = function_main(function)
        assert len(set(signatures(main, [{"x": 1}, {"x": 1.0}])) - {None}) == 2
        assert [repr(received(main, x=x)) for x in (1, 1.0)] == ["1", "1.0"]
    assert signatures(function_main(lambda x=0.5: x), [{"x": 1}, {"x": 1.0}])[1] is None


def test_numbers_that_mean_the_same_stay_one_xp(here):
    def floats(x: float = 1.0): ...

    parser = argparse.ArgumentParser()
    parser.add_argument("--x", type=float, default=1)
    parsed = gridlib.argparse_main(parser)(lambda: None)
    for main in (function_main(floats), parsed):
        assert signatures(main, [{}, {"x": 1}, {"x": 1.0}]) == ["97d170e1"] * 3
    for main in (function_main(lambda x=0: x), hydra_main(here, "x: 0")):
        assert signatures(main, [{}, {"x": 0.0}]) == ["97d170e1"] * 2


@pytest.mark.parametrize(
    ("default", "other"), [("1.0", 1), ("1", True), ("[1.0]", [1]), ("0", False)]
)
def test_where_doras_signature_has_no_room_for_the_type_the_launch_stops(here, default, other):
    main = hydra_main(here, f"x: {default}")
    assert signatures(main, [{}, {"x": other}]) == ["97d170e1", None]
    launch(main)
    with pytest.raises(DriftError, match=r"x was \[?[01].* and is now"):
        launch(main, "h", x=other)
    again = launch(main, "h", on_drift="rerun", x=other)
    assert (again.xp.sig, again.xp.link.load()) == ("97d170e1", [{"x": repr(other)}])


def test_a_changed_variable_is_drift_unless_it_changes_no_result(here, monkeypatch):
    config = """
    x: ${oc.env:LAB_DATA}
    root: ${oc.env:LAB_ROOT}
    below: ${root}/images
    job: ${oc.env:GRIDLIB_RUNNING,none}
    api_key: ${oc.env:LAB_API_KEY}
    """
    main = hydra_main(here, config, exclude=["root"])
    for name in ("LAB_DATA", "LAB_ROOT", "LAB_API_KEY"):
        monkeypatch.setenv(name, f"first-{name}")
    first = launch(main)
    assert first.state() == "COMPLETED"
    for name in ("LAB_ROOT", "LAB_API_KEY"):
        monkeypatch.setenv(name, f"second-{name}")
    assert launch(main).job_id == first.job_id
    monkeypatch.setenv("LAB_DATA", "cifar")
    with pytest.raises(DriftError, match="x was 'first-LAB_DATA' and is now 'cifar'"):
        launch(main)
    kept = run_grid(main, lambda launcher: launcher(), "g", silent=True, on_drift="keep")
    assert "ran with x=first-LAB_DATA" in str(kept)


@pytest.mark.parametrize("text", ["${oc.env:TMPDIR,/tmp}/${oc.env:LAB_DATA}", "${getenv:LAB_DATA}"])
def test_a_variable_counts_however_it_is_read(here, monkeypatch, text):
    OmegaConf.register_new_resolver("getenv", lambda name: os.environ[name], replace=True)
    main = hydra_main(here, f"x: {text}")
    monkeypatch.setenv("LAB_DATA", "mnist")
    launch(main)
    monkeypatch.setenv("LAB_DATA", "cifar")
    with pytest.raises(DriftError, match="The environment has changed"):
        launch(main)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("PRECISION", lambda bits: {"env": {"PRECISION": bits}}),
        ("extra_args", lambda bits: {"extra_args": [f"bits={bits}"]}),
    ],
)
def test_what_an_explorer_gives_beside_the_parameters_is_compared_too(here, name, options):
    def on(bits, exclude=()):
        main = function_main(exclude=exclude)(lambda bits=0: None)
        return run_grid(main, lambda launcher: launcher.slurm(**options(bits))(), "g", silent=True)

    (first,) = on(32)
    with pytest.raises(DriftError, match=f"{name} has another value"):
        on(16)
    assert on(16, exclude=[name])[0].job_id == first.job_id


def test_a_default_that_only_looks_like_a_secret_still_drifts(here):
    launch(function_main(lambda shard_key="2023/Train-0001.parquet": None))
    with pytest.raises(DriftError, match="shard_key was"):
        launch(function_main(lambda shard_key="2024/Train-0001.parquet": None))


def test_the_env_option_is_part_of_the_environment(here):
    main = hydra_main(here, "x: ${oc.env:LAB_DATA,none}")

    def on(*names):
        return lambda launcher: [launcher.slurm(env={"LAB_DATA": name})() for name in names]

    with pytest.raises(UsageError, match="different values of `env`"):
        run_grid(main, on("mnist", "cifar"), "g", silent=True)
    (sheep,) = run_grid(main, on("mnist"), "g", silent=True)
    assert (sheep.xp.config["x"], sheep.xp.link.load()) == ("mnist", [{"x": "'mnist'"}])
    with pytest.raises(DriftError, match="x was 'mnist' and is now 'cifar'"):
        run_grid(main, on("cifar"), "g", silent=True)


@pytest.mark.parametrize(
    ("words", "params", "file"),
    [
        ("--config base.yaml", {}, "base.yaml"),
        ("--hyper=hyper.json", {}, "hyper.json"),
        ("configs/small.py", {}, "configs/small.py"),
        ("--flagfile flags.txt", {}, "flags.txt"),
        ("--config 'my base.yaml'", {}, "my base.yaml"),
        ("--configs first.yaml,base.yaml", {}, "base.yaml"),
        ("--config configs/vit.py:large", {}, "configs/vit.py"),
        ("@args.txt", {}, "args.txt"),
        ("", {"model": "net.toml"}, "net.toml"),
        ("", {"model": {"recipe": "net.toml"}}, "net.toml"),
    ],
)
def test_an_edit_of_a_config_file_on_the_line_is_drift(here, words, params, file):
    (here / "configs").mkdir()
    (here / "fit_config.py").write_text("open('results.json', 'a').write('more')")
    (here / "results.json").write_text("")
    (here / file).write_text("width: 16\n")
    main = command_main(f"{sys.executable} fit_config.py {words} --to results.json")
    first = launch(main, **params)
    (here / "fit_config.py").write_text("")
    (here / file).write_bytes(b"# Wide enough.\r\n\r\nwidth: 16\r\n")
    assert launch(main, **params).job_id == first.job_id
    (here / file).write_text("width: 256\n")
    with pytest.raises(DriftError, match=f"{file} has been edited"):
        launch(main, **params)
    kept = run_grid(main, lambda launcher: launcher(params), "g", silent=True, on_drift="keep")
    assert f"ran with an earlier {file}" in str(kept)
    assert launch(main, **params).job_id == first.job_id


def test_a_functions_config_file_counts_unless_it_is_excluded(here):
    (here / "a.yaml").write_text("1")
    (here / "site.yaml").write_text("1")
    main = function_main(exclude=["site"])(lambda recipe="a.yaml", site="site.yaml": None)
    first = launch(main)
    (here / "site.yaml").write_text("2")
    assert launch(main).job_id == first.job_id
    (here / "a.yaml").write_text("2")
    with pytest.raises(DriftError, match=r"a\.yaml has been edited"):
        main(recipe="a.yaml")
    assert launch(main, on_drift="rerun").job_id != first.job_id


def test_a_queued_job_refuses_a_config_file_that_was_edited(local):
    local.edit('mode: str = "ok"', 'mode: str = "ok", recipe: str = "a.yaml"')
    local.write("a.yaml", "1")
    local.grid("launcher(x=1, mode='wait')\nlauncher(x=2)")
    local.launch("--workers", 1)
    local.await_starts(1)
    local.write("a.yaml", "2")
    local.open()
    assert "a.yaml has been edited" in local.await_states("completed", "failed")[1]["note"]


@pytest.mark.parametrize("value", [False, None])
def test_a_value_that_a_command_would_not_hear_of_is_refused(here, value):
    with pytest.raises(UsageError, match=rf"augment={value}(.|\n)*--style flag(.|\n)*equals"):
        declared(command_main("fit"), augment=value)
    with pytest.raises(UsageError, match="augment"):
        command_main("fit")(augment=value)
    left_out = declared(command_main("fit", style="--flag"), augment=value)
    assert (left_out.argv, left_out.sig) == ([], declared(command_main("fit")).sig)
    passed = declared(command_main("fit", style="--key=value"), augment=value)
    assert passed.argv == [f"--augment={json.dumps(value)}"]


def test_two_lines_in_which_the_last_flag_wins_are_not_merged(here):
    assert signatures(command_main("fit"), ["--amp --no-amp", "--no-amp --amp"])[1] is None


CELL = """
from gridlib import function_main, get_xp, run_grid

@function_main
def main(lr: float = 0.1):
    get_xp().link.push_metrics({{"model": "{model}"}})

print(run_grid(main, lambda launcher: launcher(), "{grid}", silent=True)[0].xp.link.load())
"""


def run_cell(local, model, grid, file="", status=0):
    cell = CELL.format(model=model, grid=grid)
    done = local.python(cell, env={"JPY_SESSION_NAME": file}, status=status)
    return done.stdout + done.stderr


def test_two_notebooks_are_two_programs_and_an_edit_is_none(local):
    assert "forest" in run_cell(local, "forest", "g", "one.ipynb")
    assert "forest" in run_cell(local, "edited", "h", "one.ipynb")
    refusal = run_cell(local, "forest", "g", "two.ipynb", status=1)
    assert "one.ipynb" in refusal and "two.ipynb" in refusal and "`name=`" in refusal
    assert states(local.rows()) == ["completed"]


def test_without_a_file_name_notebooks_are_told_apart_by_their_code_and_grid(local):
    assert "forest" in run_cell(local, "forest", "g")
    assert "forest" in run_cell(local, "forest", "same code")
    assert "another notebook" in run_cell(local, "network", "h", status=1)
    assert "forest" in run_cell(local, "edited", "g")


def test_scripts_of_one_name_in_two_folders_are_two_programs(local):
    script = CELL.replace("print(", "if __name__ == '__main__': print(")
    local.write("gridlib.toml", 'dir = "outputs"')

    def run(model):
        local.write(f"{model}/train.py", script.format(model=model, grid=model))
        options = {"cwd": local.root / model, "env": local.env, "capture_output": True}
        return subprocess.run([sys.executable, "train.py"], text=True, **options)

    assert "forest" in run("forest").stdout
    assert "another notebook or script" in run("network").stderr
