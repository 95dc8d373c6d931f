"""`help()`, an editor and a type checker know every public name and keyword."""

import dataclasses
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import gridlib
from gridlib import RunGridArgs, SlurmConfig, SubmitRules, compat, distrib, keywords, sweep
from gridlib.tables.curves import ENTRY_OPTIONS, PlotOptions
from gridlib.tables.options import TableOptions

PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (gridlib, sweep, distrib, compat)
    for name in module.__all__
}


def fields(kind):
    if dataclasses.is_dataclass(kind):
        return {field.name for field in dataclasses.fields(kind)}
    return set(getattr(kind, "_fields", ()))


def test_every_public_name_and_field_is_explained():
    missing = [
        name for name, value in PUBLIC.items() if not vars(value).get("__doc__", value.__doc__)
    ]
    for name, kind in PUBLIC.items():
        if inspect.isclass(kind):
            explained = set(
                re.findall(r"\w+", " ".join(re.findall(r"(?m)^ +([\w, ]+):", kind.__doc__)))
            )
            missing += [f"{name}.{field}" for field in fields(kind) - explained]
            inherited = {*dir(list), *dir(tuple), *dir(Exception)}
            members = [m for m in set(dir(kind)) - fields(kind) - inherited if m[0] != "_"]
            missing += [f"{name}.{m}" for m in members if not getattr(kind, m).__doc__]
    assert missing == []


@pytest.mark.parametrize(
    ("typed", "real"),
    [
        (keywords.SlurmKeywords, fields(SlurmConfig)),
        (keywords.TableKeywords, fields(TableOptions)),
        (keywords.PlotKeywords, fields(PlotOptions) - {"metrics"} | set(ENTRY_OPTIONS)),
        (keywords.GridKeywords, fields(RunGridArgs) | fields(SubmitRules)),
    ],
)
def test_the_typed_keywords_are_the_real_ones(typed, real):
    assert set(typed.__annotations__) == real


def test_mypy_catches_a_misspelling_in_a_users_file(tmp_path):
    (tmp_path / "study.py").write_text("""
from gridlib import Launcher, Shepherd, function_main, load_grid, run_grid

@function_main
def main(lr: float = 0.1) -> None: ...

def explorer(launcher: Launcher) -> None:
    launcher.slurm(gpus=2, time="1:00:00", mem=8, setup=["module load x"])(lr=0.1)
    launcher.slurm(gpu=2)

results = run_grid(main, explorer, "g", retry=True, sort="loss", over="seed", patterns=["lr<1"])
run_grid(main, explorer, "g", dryrun=True)
results.frame(best="loss"), results.best("loss").xp.folder.exists()
results.table(sorted="loss")
results.plot("loss", log_y=True)
load_grid("g", colums=["loss"])
Shepherd(main).launch(explorer, "g", slurm={"gpus": 1}, replace_don=True)
""")
    root = Path(gridlib.__file__).parents[1]
    # With the project's own options, so that its cache serves.
    command = [sys.executable, "-m", "mypy", tmp_path / "study.py"]
    said = subprocess.run(command, cwd=root, capture_output=True, text=True).stdout
    errors = re.findall(r'study.py:\d+: error: (?:Unexpected keyword argument "(\w+)")?', said)
    wrong = ["gpu", "dryrun", "sorted", "log_y", "colums", "replace_don"]
    assert errors == wrong
