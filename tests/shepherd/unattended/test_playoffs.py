"""Playoffs and fresh seeds from one launch, with real jobs."""

import json

import pytest

from ...support.project import states
from .study import await_closed, staged, tell_finish

FIT = """
    import os
    from gridlib import get_xp, should_stop, to_absolute_path

    def fit(x, seed):
        assert (x, seed) != (1, 1) or "MAY_FAIL" not in os.environ
        with open(to_absolute_path("../runs.txt"), "a") as file:
            print(x, seed, os.environ.get("LAB_GROUP"), file=file)
        luck = -5 if (x, seed) == (2, 0) else 3 * x * bool(seed)
        for epoch in range(1, 5):
            get_xp().link.push_metrics({"loss": x + luck}, step=epoch)
            if should_stop():
                break
"""
FUNCTION = """
    from gridlib import function_main
    from .fit import fit

    VERSION = is_open = wait = None
    note = lambda *_, **__: None

    @function_main
    def main(x: int = 0, seed: int = 0):
        fit(x, seed)
"""
MAINS = {
    "argparse": """
        import argparse
        from gridlib import argparse_main
        from .fit import fit

        parser = argparse.ArgumentParser()
        parser.add_argument("--x", type=int, default=0)
        parser.add_argument("--seed", default="0")

        @argparse_main(parser)
        def main():
            fit(parser.parse_args().x, int(parser.parse_args().seed))
    """,
    "hydra": """
        from gridlib import hydra_main
        from .fit import fit

        @hydra_main(config_name="config", config_path="../conf", version_base="1.1")
        def main(cfg):
            fit(cfg.x, cfg.trainer.seed)
    """,
    "dataclass": """
        from dataclasses import dataclass, field
        from gridlib import function_main
        from .fit import fit

        @dataclass
        class Trainer:
            seed: int = 0

        @dataclass
        class Config:
            x: int = 0
            trainer: Trainer = field(default_factory=Trainer)

        @function_main
        def main(config: Config):
            fit(config.x, config.trainer.seed)
    """,
    "gin": """
        import gin
        from gridlib import gin_main
        from .fit import fit

        @gin.configurable
        def train(x=0, seed=0):
            fit(x, seed)

        @gin_main("../conf/base.gin")
        def main():
            train()
    """,
    "command": """
        import sys
        from gridlib import command_main

        code = "import sys; from lab.fit import fit; fit(*map(int, sys.argv[2::2]))"
        main = command_main([sys.executable, "-c", code])
    """,
}
POINTS = {"gin": '{"train.x": x}', "command": '{"x": x, "seed": 0}'}


def runs_of(project):
    lines = (project.folder / "runs.txt").read_text().splitlines()
    return sorted((int(x), int(seed), group) for x, seed, group in map(str.split, lines))


@pytest.mark.parametrize("kind", MAINS)
def test_each_kind_of_main_gets_its_seeds(local, kind):
    local.write(
        "conf/config.yaml", "{x: 0, seed: 0, trainer: {seed: '${seed}'}, tag: 's${trainer.seed}'}"
    )
    local.write("conf/base.gin", "train.x = 0\ntrain.seed = 0")
    local.write("lab/fit.py", FIT)
    local.write("lab/train.py", MAINS[kind])
    local.grid(f"""
        runs = [launcher({POINTS.get(kind, "x=x")}) for x in (1, 2)]
        launcher.replicate(launcher.playoff(runs, "loss", runs=2, at="best"), 1)
    """)
    rows = local.finish()
    assert [row["fresh"] for row in rows] == [False] * 4 + [True]
    assert [run[:2] for run in runs_of(local)] == [(1, 0), (1, 1), (1, 1900001), (2, 0), (2, 1)]
    words = ["compare", "g", "--rows=x", "-m", "loss", "--json"]
    cells = json.loads(local.run(*words).stdout)["cells"]
    assert [(cell["n"], cell["fresh"]) for cell in cells] == [(1, True), (2, False)]


def test_a_race_its_playoff_and_fresh_runs_follow_each_other_and_a_retry_carries_on(project):
    project.write("lab/fit.py", FIT)
    project.write("lab/train.py", FUNCTION)
    staged(
        project,
        """
        race = launcher.slurm(env={"LAB_GROUP": "own"}).race("loss", 4, pause=True, first=2)
        for x in range(1, 6):
            race(x=x)
        for run in launcher.replicate(race.playoff(runs=5), 2):
            use(source=run)
        """,
    )
    finished = tell_finish(project)
    project.launch(env={"MAY_FAIL": "1"})
    assert finished()[0]["states"] == {"completed": 12, "stopped": 1, "failed": 1}
    assert {row["config"].get("x") for row in project.rows() if row["fresh"]} == {0, 2}
    await_closed(project)

    project.launch("--retry")
    finished(2)
    rows = [row for row in project.rows() if "superseded" not in row["note"]]
    assert sorted(states(rows)) == ["completed"] * 13 + ["stopped"]
    assert [row["config"]["x"] for row in rows if row["fresh"]] == [1, 1, 0, 0]
    further = [run for run in runs_of(project) if run[1]]
    assert len(set(further)) == len(further), "one ran twice"
    assert {group for *_, group in further} == {"own"}, "they lack their config's resources"


def test_a_watch_waits_for_an_xp_that_a_pass_has_linked_and_not_yet_recorded(local):
    staged(local, "use(x=10, source=launcher(x=1))")
    rows = local.finish()
    local.python(f"""
        import pathlib
        from gridlib.settings import load_settings
        from gridlib.status.status import stored
        from gridlib.status.workspace import Workspace
        from gridlib.store.layout import Store
        from gridlib.watch.follower import Follower

        store = Store(pathlib.Path("outputs").resolve())
        folder = store.xps / "{rows[1]["sig"]}"
        with Workspace(store, load_settings()).lock():
            folder.rename("aside")
            statuses = [stored(store, folder.name)]
            follower = Follower(Workspace(store, load_settings()), None, statuses, None)
            follower.observe()
            assert follower.statuses[0].state.value == "new", follower.statuses
            pathlib.Path("aside").rename(folder)
        follower.observe()
        assert follower.statuses[0].xp.stage == "use"
    """)
