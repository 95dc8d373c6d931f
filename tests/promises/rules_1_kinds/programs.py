"""Commit 306319e called `write` in an empty folder, to make xps.json."""

import argparse
import itertools
import json
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import pydantic

import gridlib

IDS = itertools.count()


@dataclass
class Net:
    width: int = 64
    hidden: int | None = None

    def __post_init__(self):
        self.hidden = self.hidden or 4 * self.width


@dataclass
class Scaled:
    lr: float = 0.1

    def __post_init__(self):
        self.lr *= 2


@dataclass
class Capped:
    width: int = 64
    depth: int = 4

    def __post_init__(self):
        if self.width < 100:
            self.depth = 2


@dataclass
class Ema:
    decay: float = 0.9


class Point(NamedTuple):
    x: int = 0
    y: int = 0


@dataclass
class Nested:
    seed: int = 0
    net: Net = field(default_factory=Net)


@dataclass
class Stamped(Nested):
    stamp: int = field(default=0, repr=False)

    def __post_init__(self):
        self.stamp = next(IDS)


def nested(cfg: Nested): ...
def stamped(cfg: Stamped): ...
def lone(cfg: Scaled): ...
def lone_with_default(cfg: Scaled = Scaled()): ...
def scaled(seed: int = 0, optim: Scaled = Scaled()): ...
def capped(seed: int = 0, net: Capped = Capped()): ...
def required(data: str, net: Net = Net()): ...
def optional(seed: int = 0, ema: Ema | None = None): ...
def listed(seed: int = 0, emas: list[Ema] = [Ema()]): ...
def point(seed: int = 0, at: Point = Point()): ...
def with_field(seed: int = 0, lr: float = pydantic.Field(0.1)): ...
def share(size: int | float = 1.0): ...
def saving(out: str = "x"): ...


parser = argparse.ArgumentParser()
parser.add_argument("--device", type=lambda text: argparse.Namespace(name=text), default=None)
verbs = parser.add_subparsers()
verbs.add_parser("fit").add_argument("--depth", type=int, default=18)


def parsed(args): ...


POINTS = {
    "nested": [{"seed": 1}, {"net.width": 128}, {"net.hidden": 256}, {"net.hidden": None}],
    "stamped": [{"seed": 1}, {"net.width": 128}],
    "lone": [{}, {"lr": 0.3}],
    "lone_with_default": [{}, {"lr": 0.3}],
    "scaled": [{"seed": 1}, {"optim.lr": 0.3}],
    "capped": [{"seed": 1}, {"net.width": 32}, {"net.width": 128}],
    "required": [{"data": "a"}, {"data": "a", "net.width": 128}],
    "optional": [{"seed": 1}, {"ema": {"decay": 0.5}}, {"ema": {}}],
    "listed": [{"seed": 1}, {"emas": [{"decay": 0.5}]}, {"emas": []}],
    "point": [{"at": {"x": 1}}],
    "with_field": [{"seed": 1}, {"lr": 0.5}],
    "share": [{"size": 2}],
    "saving": [{"out": "{folder}/a"}, {"out": "${folder}"}],
    "parsed": [["fit"], ["fit", "--depth=3"]],
}


def main_of(name):
    decorate = gridlib.argparse_main(parser) if name == "parsed" else gridlib.function_main
    return decorate(globals()[name])


def explorer_of(name):
    return lambda launcher: [launcher(point) for point in POINTS[name]]


def write():
    stores = {}
    for name in POINTS:
        flock = gridlib.run_grid(main_of(name), explorer_of(name), "g", silent=True, monitor=True)
        stores[name] = [
            {
                "got": repr(sheep.xp.cfg),
                "record": json.loads((sheep.xp.folder / ".xp.json").read_text()),
                "attempt": json.loads((sheep.xp.folder / "attempts/1.json").read_text()),
            }
            for sheep in flock
        ]
        for xp in stores[name]:
            xp["attempt"]["host"] = "node"
        shutil.rmtree("outputs")
    Path("xps.json").write_text(json.dumps(stores) + "\n")
