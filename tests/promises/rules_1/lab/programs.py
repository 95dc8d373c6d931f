from __future__ import annotations

import argparse
from dataclasses import dataclass, field
from pathlib import Path

from gridlib import get_xp


def report(value):
    get_xp().link.push_metrics({"got": str(value)})


@dataclass
class Net:
    width: int = 64
    hidden: int | None = None

    def __post_init__(self):
        self.hidden = self.hidden or 4 * self.width


@dataclass
class Ema:
    decay: float = 0.9


@dataclass
class Config:
    seed: int = 0
    net: Net = field(default_factory=Net)
    ema: Ema | None = None


def nested(cfg: Config):
    report(f"{cfg.net.hidden} {cfg.ema}")


def saving(out: Path = Path("x")):
    report(out.is_absolute())


def kernel(cfg):
    import os

    report(f"{cfg.n} {os.environ.get('KERNEL')}")


def runner(config):
    report(config["n"])


parser = argparse.ArgumentParser()
parser.add_argument("--shuffle", dest="mix", action=argparse.BooleanOptionalAction, default=True)
parser.add_subparsers(dest="verb").add_parser("fit").add_argument("--depth", type=int, default=18)


def fit(args):
    report(f"{args.depth} {args.mix}")
