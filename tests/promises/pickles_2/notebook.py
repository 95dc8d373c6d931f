"""Commit 8ea6e4f ran this in a copy of project/, to write the files beside it."""

from __future__ import annotations

import argparse
import json
import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path

import gridlib.compat

gridlib.compat.install()

import dora
from dora.conf import SlurmConfig as DorasSlurmConfig
from dora.log import LogProgress, bold
from dora.utils import try_load, write_and_rename

from gridlib import *
from gridlib import distrib, sweep
from gridlib.explore.files.reading import main_of
from gridlib.explore.shipping import packed

HERE = Path(__file__).parent
PUBLIC = {
    f"{module.__name__}:{name}": getattr(module, name)
    for module in (gridlib, sweep, distrib, gridlib.compat)
    for name in module.__all__
}
DORAS = [DorasSlurmConfig, LogProgress, bold, try_load, write_and_rename, dora.hydra.HydraMain]
DORAS += [dora.main.ArgparseMain, dora.main.DecoratedMain, dora.argparse_main, dora.hydra_main]


@dataclass
class Net:
    width: int = 64
    hidden: int | None = None

    def __post_init__(self):
        self.hidden = self.hidden or 4 * self.width


@dataclass
class Config:
    x: float = 0
    net: Net = field(default_factory=Net)


@function_main(slurm=SlurmConfig(time=5), exclude=["net.hidden"])
def classes(cfg: Config):
    return cfg.x * cfg.net.hidden


@gridlib.function_main
def words(x: float = 0.0, source: str = ""):
    """cloudpickle names each submodule of gridlib whose words the function has."""
    if x < 0:
        x.results.watch.options.search.rule.sheep.store.layout.records.experiment.link.mains
        x.shepherd.plan.worker.asking.views.explore.files.backends.cli.checkpoint.trackers
    gridlib.get_xp().link.push_metrics({"loss": x})
    return x + gridlib.distrib.rank()


class Printing(Tracker):
    def log(self, metrics, entry):
        print(entry, metrics)


@function_main
def public(x: float = 0.0):
    return PUBLIC, Printing


parser = argparse.ArgumentParser()
parser.add_argument("--x", type=float, default=0)
parser.add_subparsers(dest="verb").add_parser("fit").add_argument("--depth", type=int, default=18)


@argparse_main(parser)
def parsed(args):
    return args.x


@dora.argparse_main(parser, slurm=DorasSlurmConfig(gpus=0))
def dora_parsed():
    return dora.get_xp().cfg.x + len(DORAS)


@hydra_main("config", os.path.abspath("conf"), version_base="1.2")
def composed(cfg):
    return cfg.n


@dora.hydra_main("config", os.path.abspath("conf"), version_base="1.2")
def dora_composed(cfg):
    return cfg.n + len(get_xp().dora.exclude)


runners = runner_main({"fit": lambda config: None})
command = command_main("python fit.py", style="--no-key", scrape={"loss": r"loss: (\S+)"})


def plain(launcher):
    launcher(x=2)


class Table(Explorer):
    def get_directions(self):
        return {"loss": "min"}


SPACE = {"x": sweep.log_uniform(1, 9)}
AXES = {"x": sweep.uniform(0, 1, 0.25), "net.width": sweep.integers(1, 9)}
POINTS = sweep.product({"x": sweep.linear(1, 2, 2)}, sweep.repetitions(2))


@Table
def helpers(launcher):
    for point in [*POINTS, *sweep.sample(2, AXES)]:
        launcher(point)


def search(launcher):
    launcher.race("loss", 4).search(SPACE, "loss", 3, parallel=2)


EARLIER = run_grid(words, lambda launcher: launcher(x=7), "earlier", silent=True, monitor=True)
XP_OF_EARLIER = EARLIER[0].xp
FILE = XP_OF_EARLIER / "history.jsonl"


def held_xp(launcher):
    launcher(x=XP_OF_EARLIER.config["x"] + XP_OF_EARLIER.cfg.x, source=str(FILE))


def n_is_2(launcher):
    launcher(n=2, workers=3)


def of_file(name):
    explorer = sweep.read(name)
    return main_of(explorer, {"loss": r"loss: (\S+)"}), explorer


CASES = {
    "classes": (classes, helpers),
    "words": (words, search),
    "held_xp": (words, held_xp),
    "public": (public, plain),
    "parsed": (parsed, lambda launcher: launcher("fit", x=2)),
    "dora_parsed": (dora_parsed, lambda launcher: launcher("--x=2", "fit")),
    "composed": (composed, n_is_2),
    "dora_composed": (dora_composed, n_is_2),
    "json": (command, sweep.read("points.json")),
    "yaml": (runners, sweep.read("documents.yaml:Rates")),
    "wandb_bayes": of_file("bayes.yaml"),
    "wandb_random": of_file("random.yaml"),
    "wandb_grid": of_file("grid.yaml"),
}
shutil.rmtree(XP_OF_EARLIER.folder.parents[1])
signatures = {}
for name, (main, explorer) in CASES.items():
    explorer = explorer if isinstance(explorer, Explorer) else Explorer(explorer)
    flock = run_grid(main, explorer, name, dry_run=True, silent=True)
    signatures[name] = [sheep.xp.sig for sheep in flock]
    (HERE / f"{name}.pkl").write_bytes(packed(main, explorer, to="a job").data)
(HERE / "signatures.json").write_text(json.dumps(signatures) + "\n")
