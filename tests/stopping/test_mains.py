"""Races and searches do not depend on how a program takes its parameters."""

import pytest

from ..support.project import states

C, S = "completed", "stopped"

FIT = """
    from gridlib import get_xp, should_stop

    def fit(x):
        xp = get_xp()
        saved = xp.folder / "epoch"
        for epoch in range(int(saved.read_text()) + 1 if saved.exists() else 1, 9):
            xp.link.push_metrics({"loss": x + 1 / epoch}, step=epoch)
            saved.write_text(str(epoch))
            if should_stop():
                break
"""

MAINS = {
    "argparse": """
        import argparse
        from gridlib import argparse_main
        from .fit import fit

        parser = argparse.ArgumentParser()
        parser.add_argument("--x", type=float, default=0)

        @argparse_main(parser)
        def main():
            fit(parser.parse_args().x)
    """,
    "hydra": """
        from gridlib import hydra_main
        from .fit import fit

        @hydra_main(config_name="config", config_path="../conf", version_base="1.1")
        def main(cfg):
            fit(cfg.x)
    """,
    "dataclass": """
        import dataclasses
        from gridlib import function_main
        from .fit import fit

        @dataclasses.dataclass
        class Config:
            x: float = 0

        @function_main
        def main(config: Config):
            fit(config.x)
    """,
}


@pytest.mark.parametrize("kind", MAINS)
def test_each_kind_of_main_is_searched_paused_and_stopped(local, kind):
    local.write("conf/config.yaml", "x: 0.0")
    local.write("lab/fit.py", FIT)
    local.write("lab/train.py", MAINS[kind])
    local.grid("""
        from gridlib import sweep
        race = launcher.race("loss", 8, pause=True)
        race.search({"x": sweep.uniform(1, 9)}, trials=5, parallel=3)
    """)
    rows = sorted(local.finish(), key=lambda row: row["config"]["x"])
    assert states(rows) == [C] * 4 + [S]
    assert [row["metrics"]["step"] for row in rows] == [8] * 4 + [1]
    assert [row["metrics"]["loss"] for row in rows[:4]] == [
        row["config"]["x"] + 1 / 8 for row in rows[:4]
    ]
