"""The mains and explorers that gridlib 0.2 pickled for its jobs still load, and do the same.

pickles_2/ was written by commit 8ea6e4f, and is never edited.
"""

import json
import os
import pkgutil
import random
import shutil
import sys
from pathlib import Path

import pytest

from gridlib import Tracker, compat, run_grid
from gridlib.store.migrations.pickles import unpickled

STORED = Path(__file__).with_name("pickles_2")
SIGNATURES = json.loads((STORED / "signatures.json").read_text())

pytestmark = pytest.mark.skipif(
    sys.version_info[:2] != (3, 11), reason="the pickles hold the bytecode of Python 3.11"
)


@pytest.fixture(autouse=True)
def project(here, monkeypatch):
    """As in a job of a project that was written for Dora."""
    shutil.copytree(STORED / "project", here, dirs_exist_ok=True)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(compat, "JOB_PRELOADS", set())
    monkeypatch.setenv("PYTHONPATH", os.environ.get("PYTHONPATH", ""))
    for name in doras_modules():
        monkeypatch.delitem(sys.modules, name)
    compat.install()
    yield
    for name in doras_modules():
        del sys.modules[name]


def doras_modules():
    return [name for name in sys.modules if name.partition(".")[0] == "dora"]


def load(name):
    return unpickled((STORED / f"{name}.pkl").read_bytes())


def seed_tpe_as_0_2_did(monkeypatch):
    """A search that has no log yet now begins with Optuna's own points for its seed."""
    import optuna

    class Sampler(optuna.samplers.TPESampler):
        __module__ = "optuna.samplers"

        def __init__(self, seed, **options):
            super().__init__(seed=int(random.Random(f"{seed} 0").random() * 2**32), **options)

    monkeypatch.setattr(optuna.samplers, "TPESampler", Sampler)


@pytest.mark.parametrize("name", SIGNATURES)
def test_an_explorer_declares_the_same_xps(name, monkeypatch):
    if name in ("words", "wandb_bayes"):
        seed_tpe_as_0_2_did(monkeypatch)
    main, explorer = load(name)
    flock = run_grid(main, explorer, name, dry_run=True, silent=True)
    assert [sheep.xp.sig for sheep in flock] == SIGNATURES[name]


@pytest.mark.parametrize(
    ("name", "words", "result"),
    [
        ("classes", ["x=2", "net.width=3"], 24),
        ("words", ["x=2"], 2),
        ("parsed", ["--x=2", "fit"], 2),
        ("dora_parsed", ["--x=2", "fit"], 12),
        ("composed", ["n=2"], 2),
        ("dora_composed", ["n=2"], 3),
        ("yaml", ["runner=fit"], None),
    ],
)
def test_a_main_runs(name, words, result):
    main, _ = load(name)
    assert main(words) == result


@pytest.mark.parametrize("name", ["json", "wandb_grid"])
def test_a_command_runs(name):
    main, _ = load(name)
    main(a=1)
    (folder,) = main.dir.glob("xps/*")
    assert json.loads((folder / "history.jsonl").read_text()) == {"loss": 0.25}


def test_every_public_name_is_found():
    main, _ = load("public")
    by_name, tracker = main(x=1)
    assert by_name == {name: pkgutil.resolve_name(name) for name in by_name}
    assert issubclass(tracker, Tracker)
