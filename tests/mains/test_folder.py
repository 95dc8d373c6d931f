"""`{folder}` as a value is the XP's own folder, for every main."""

import argparse
import sys
from dataclasses import dataclass, field
from pathlib import Path

import pytest

import gridlib
from gridlib import get_xp, run_grid

pytestmark = pytest.mark.usefixtures("here")


def report(out):
    get_xp().link.push_metrics({"out": str(out)})


@dataclass
class Saving:
    out: Path = Path()


@dataclass
class Config:
    seed: int = 0
    saving: Saving = field(default_factory=Saving)


def function(here, default):
    return gridlib.function_main(lambda seed=0, out=default: report(out)), "out"


def config_class(here, default):
    def train(cfg=Config(saving=Saving(Path(default)))):  # noqa: B008
        report(cfg.saving.out)

    return gridlib.function_main(train), "saving.out"


def parser(here, default):
    own = argparse.ArgumentParser()
    own.add_argument("--seed", type=int, default=0)
    own.add_argument("--out", type=Path, default=default)
    return gridlib.argparse_main(own)(lambda args: report(args.out)), "out"


def hydra(here, default):
    (here / "config.yaml").write_text(f"seed: 0\nout: '{default}'\nused: ${{out}}")
    decorate = gridlib.hydra_main("config", here, version_base="1.2")
    return decorate(lambda cfg: report(cfg.used)), "out"


def runner(here, default):
    return gridlib.runner_main({"x": lambda config: report(config["out"])}), "out"


def command(here, default):
    line = f"{sys.executable} -c 'import sys; print(sys.argv[-1])' {{args}}"
    return gridlib.command_main(line, scrape={"out": ".+"}), "out"


def launch(main, params):
    def explorer(launcher):
        for seed in (1, 2):
            launcher({"seed": seed}, params)

    sheeps = run_grid(main, explorer, "g", silent=True)
    for sheep in sheeps:
        assert sheep.xp.link.load() == [{"out": f"{sheep.xp.folder}/out"}], sheep.log.read_text()
    return [sheep.job_id for sheep in sheeps]


@pytest.mark.parametrize("kind", [function, config_class, parser, hydra, runner, command])
def test_as_a_declared_value_and_nothing_runs_twice(here, kind):
    main, key = kind(here, "x")
    params = {key: "{folder}/out"} | ({"runner": "x"} if kind is runner else {})
    assert launch(main, params) == launch(main, params)


@pytest.mark.parametrize("kind", [function, config_class, parser, hydra])
def test_as_a_default(here, kind):
    launch(kind(here, "{folder}/out")[0], {})


def test_inside_lists_and_in_the_foreground_but_not_where_it_is_escaped(here):
    main = gridlib.function_main(lambda value=None: (value, get_xp().folder))
    value, folder = main(value={"a": ["{folder}/x", "${folder}", "{{folder}}", "{other}"]})
    assert value == {"a": [f"{folder}/x", "${folder}", "{{folder}}", "{other}"]}
