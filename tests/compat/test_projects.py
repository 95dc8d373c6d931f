"""Projects that say `import dora`, run by gridlib."""

import json
import signal
from pathlib import Path

import pytest

from ..support.hydra_project import dora_grid, write_dora_project
from ..support.project import states


@pytest.fixture
def moved(local):
    write_dora_project(local)
    return local


def test_a_dora_project_runs_unedited(project):
    write_dora_project(project)
    project.write(
        "lab/grids/paper/g.py",
        """
        from abc import ABC
        import treetable as tt
        from dora import Explorer
        from ...train import main

        class Table(ABC, Explorer):
            def get_grid_metrics(self):
                return [tt.group("train", [tt.leaf("loss", ".2f"), tt.leaf("done")])]

            def process_sheep(self, sheep, history):
                history[-1]["train"]["loss"] /= 4
                done = sheep.is_done() and sheep.state() == "COMPLETED" and sheep.log.exists()
                assert len(sheep.xp.link.history) == 1
                return {"train": history[-1]["train"] | {"done": done}}

        @Table
        def explorer(launcher):
            for link in (main.dora.dir / "grids/paper.g").iterdir():
                assert main.get_xp_from_sig(link).cfg.n > 1
            launcher.slurm_(constraint="", exclude=None, mem_per_gpu="2G").bind_(["z=3"], dset="b")
            launcher({"n": 2}, "opt.lr=1")
        """,
    )
    project.run("grid", "paper.g", "--dry_run")
    (row,) = project.finish(grid="paper.g")
    assert row["metrics"] == {"train": {"loss": 0.5, "done": True}}
    assert project.finish(grid="paper.g") == [row]
    (event,) = project.events()
    assert (event["cwd"], event["env"]) == (row["folder"], "x" if project.cluster else None)
    assert json.loads(Path(row["folder"], "history.json").read_text()) == [{"train": {"loss": 2}}]


def test_doras_defaults_give_way_to_the_site_and_to_the_project(slurm):
    write_dora_project(slurm)
    dora_grid(slurm, "launcher(); launcher.slurm(gpus=16, mem_per_gpu=None)(n=2)")
    slurm.edit("slurm: {", "unused: {", "conf/config.yaml")

    def scripts():
        return slurm.run("grid", "g", "--dry_run", "-v").stdout.split("#!/bin/bash")[1:]

    one, sixteen = scripts()
    assert all(
        f"--{o}\n" in one for o in ("gres=gpu:1", "mem=40G", "cpus-per-task=10", "time=1200")
    )
    assert "--nodes=2\n" in sixteen and "--mem" not in sixteen and "--partition" not in one
    slurm.write("gridlib.toml", "[slurm]\ngpus_per_node = 4")
    assert "--nodes=4\n" in scripts()[1]
    slurm.edit("unused: {", "slurm: {", "conf/config.yaml")
    slurm.edit("if __name__", "main._base_cfg.slurm.partition = 'low'\nif __name__")
    assert "--partition=low\n" in scripts()[0]


def test_dependents_follow_a_failure_as_new_jobs(slurm):
    write_dora_project(slurm)
    dora_grid(slurm, "launcher.slurm(dependents=2, container_chdir=True)(name='raise')")
    (row,) = slurm.finish(status=1)
    attempts = slurm.info(row["sig"])["attempts"]
    assert [attempt["outcome"] for attempt in attempts] == ["requeued", "requeued", "failed"]
    assert len({attempt["job_id"] for attempt in attempts}) == 3 and "bad luck" in row["note"]


def test_git_save_wants_a_clean_tree_but_for_the_grids(moved):
    dora_grid(moved, "launcher()")
    moved.commit()
    moved.write("notes.txt", "dirty")
    moved.finish()
    assert not (moved.store / "snapshots").exists()

    saving = "dora: {git_save: true, post_git_save_commands: [touch built], "
    moved.edit("dora: {", saving, "conf/config.yaml")
    dora_grid(moved, "launcher(n=2)")
    assert "notes.txt" in moved.run("grid", "g", status=2).stderr
    moved.commit()
    dora_grid(moved, "launcher(n=3)")
    assert "snapshot, such as" not in moved.run("grid", "g").stdout
    assert list(moved.store.glob("snapshots/*/project/built"))
    moved.run("run", "--git_save", "n=4")
    assert moved.started() == [1, 3, 4]


def test_dir_shared_and_grid_package_may_be_set_after_decoration(moved):
    assigned = "main.dora.dir = '../mine'\nmain.dora.shared = '../team'\n"
    moved.edit("if __name__", f"{assigned}main.dora.grid_package = 'sweeps'\nif __name__")
    moved.write("sweeps/g.py", "def explorer(launcher): launcher(n=2)")
    assert "g" in moved.run("grid").stdout.split()
    (row,) = moved.finish()
    assert row["folder"] == str(moved.folder / "mine/xps" / row["sig"])
    moved.edit("../mine", "../a_colleagues")
    moved.run("run", "-f", row["sig"], "z=9")
    assert moved.started() == [2, 2]


def test_a_dotted_package_from_doras_variables_and_a_folder_with_only_arguments(moved):
    (moved.root / "lab/deep").mkdir()
    (moved.root / "lab/train.py").rename(moved.root / "lab/deep/fit.py")
    moved.edit("../conf", "../../conf", "lab/deep/fit.py")
    moved.write("outputs/xps/18c72263/.argv.json", '["n=2"]')
    moved.run("run", "-f", "18c72263", env={"DORA_PACKAGE": "lab.deep", "DORA_MAIN_MODULE": "fit"})
    assert moved.started() == [2] and moved.info("18c72263")["state"] == "completed"


def test_a_signature_from_a_dry_run_names_the_command_that_creates_it(moved):
    dora_grid(moved, "launcher(n=2)")
    (row,) = moved.xps("grid", "g", "--dry_run")
    assert "--dry_run --init" in moved.run("run", "-f", row["sig"], status=2).stderr


def test_launch_and_info(project):
    write_dora_project(project)
    assert "bad luck" in project.run("launch", "name=raise", "-g", 0, status=1).stdout
    project.open("mended")
    assert "is completed" in project.run("launch", "name=raise", "--retry").stdout
    assert 'Entry 2: {"train": {"loss": 1}}' in project.run("info", "name=raise", "-m").stdout

    attached = project.start("launch", "-a", "name=wait")
    project.await_starts(3)
    attached.send_signal(signal.SIGINT)
    assert attached.wait() == 130
    row = json.loads(project.run("info", "name=wait", "--json").stdout)
    assert row["state"] == "cancelled"
    project.run("launch", "-f", row["sig"], "-r", "--no_tail")
    job_id = project.info(row["sig"])["job_id"]
    assert "cancelled" in project.run("info", "-j", job_id, "-C").stdout


def test_export_and_import(moved):
    moved.run("run", "n=2")
    text = moved.run("export", "18c7").stdout

    def imported(text, **options):
        (moved.folder / "text").write_text(text)
        with (moved.folder / "text").open() as stdin:
            return moved.run("--dir", "fresh", "import", stdin=stdin, **options)

    assert "Imported 18c72263" in imported(f"\ufeff  {text[:9]}\r\n  {text[9:]}\n").stdout
    assert "Imported 87e2d73e" in imported("eJyLjlbKszVWio0FAA0QApM=").stdout  # Dora's own.
    assert "Copy it again" in imported(text[:-9], status=2).stderr
    moved.run("--dir", "fresh", "run", "-f", "87e2d73e")
    assert moved.started() == [2, 3]


def test_one_call_does_it_in_a_notebook_and_reaches_spawned_processes(moved):
    moved.write("lab/data.py", "import dora.log\ndef load(): return dora.XP.__module__")
    moved.python("""
        import gridlib.compat
        gridlib.compat.install()
        from dora.grid import RunGridArgs, run_grid
        from lab.train import main as other

        @gridlib.function_main(dir="own")
        def main():
            import multiprocessing, dora, lab.data
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                assert pool.apply(lab.data.load).startswith("gridlib")
            with other.get_xp(["n=2"]).enter(stack=True):
                assert dora.get_xp().cfg.n == 2 and dora.distrib.is_master()

        (sheep,) = run_grid(main, lambda launcher: launcher(), "g", args=RunGridArgs(jupyter=True))
        assert sheep.state() == "COMPLETED"
    """)


def test_a_running_xp_can_look_up_others(moved):
    moved.run("run", "n=2")
    lookup = "assert main.get_xp_history(main.get_xp_from_sig('18c72263'))\n    xp.link.load()"
    moved.edit("xp.link.load()", f"assert xp.dora.dir == xp.folder.parents[1]\n    {lookup}")
    moved.run("run", "n=3")
    dora_grid(moved, "launcher(n=4)")
    assert states(moved.finish()) == ["completed"]


def test_the_helpers(moved):
    output = moved.python(
        """
        import gridlib.compat, logging, pickle, sys
        gridlib.compat.install()
        from dora.log import LogProgress, bold, fatal
        from dora.utils import try_load, write_and_rename
        logging.basicConfig(level="INFO", format="%(message)s", stream=sys.stdout)
        steps = LogProgress(logging.getLogger(), range(10), updates=2, name="Train")
        print([step for step in steps if steps.update(loss=step)])
        with write_and_rename("file") as file:
            pickle.dump(bold("a"), file)
        assert try_load("file") == "\\x1b[1ma\\x1b[0m" and try_load("none") is None
        fatal("over")
    """,
        status=1,
    )
    logged, due, _ = output.stdout.splitlines()
    assert logged.startswith("Train | 5/10 | ") and logged.endswith(" | Loss 5") and due == "[5]"
    assert "over" in output.stderr


@pytest.mark.usefixtures("peers")
def test_a_flashy_solver_trains_checkpoints_and_resumes(project):
    write_dora_project(project)
    project.write(
        "lab/train.py",
        """
        import os
        import flashy, torch
        from dora import hydra_main, to_absolute_path

        class Solver(flashy.BaseSolver):
            def __init__(self):
                super().__init__()
                self.model = torch.nn.Linear(1, 1)
                self.optimizer = torch.optim.SGD(self.model.parameters(), 0.2)
                self.register_stateful("model", "optimizer")

            def train(self):
                loss = (self.model(torch.ones(1)) - 9).square().sum()
                self.optimizer.zero_grad()
                loss.backward()
                self.optimizer.step()
                return {"loss": loss.detach()}

            def run(self):
                self.restore()
                for epoch in range(self.epoch, 5):
                    assert epoch < 3 or os.path.exists(to_absolute_path("../mended"))
                    self.run_stage("train", self.train)
                    self.commit()

        @hydra_main(config_name="config", config_path="../conf", version_base="1.1")
        def main(cfg):
            flashy.setup_logging()
            flashy.distrib.init()
            Solver().run()
        """,
    )
    dora_grid(project, "launcher()")
    project.env["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"  # flashy's checkpoints hold the config.
    project.preload_for_all("import torch._dynamo")  # An optimizer imports that.
    (row,) = project.finish(status=1)
    history = Path(row["folder"], "history.json")
    first = json.loads(history.read_text())
    project.open("mended")
    project.finish("--retry")
    losses = [entry["train"]["loss"] for entry in json.loads(history.read_text())]
    assert len(first) == 2 and losses[:2] == [entry["train"]["loss"] for entry in first]
    assert losses[1:] == pytest.approx([loss * 0.04 for loss in losses[:3]], rel=0.01)


def test_a_run_that_only_inspects_an_xp_changes_no_state(moved):
    dora_grid(moved, "launcher(n=2)")
    moved.run("run", "n=2", "opt.b.c=9")
    assert states(moved.xps("grid", "g", "--dry_run")) == ["new"]
    moved.finish()
    moved.edit("xp.link.load()", "assert cfg.opt.b.c == 1")
    moved.run("run", "n=2", "opt.b.c=9", status=1)
    assert moved.states() == ["completed"]


def test_history_json_is_live_and_what_dora_adds_to_it_counts(moved):
    moved.edit("    while cfg", "    assert (xp.folder / 'history.json').exists()\n    while cfg")
    moved.run("run", "n=2")
    moved.write("outputs/xps/18c72263/history.json", '[{"by": "gridlib"}, {"by": "dora"}]')
    moved.run("run", "n=2")
    assert moved.info("18c72263")["metrics"] == {"epoch": 3, "by": "dora", "train": {"loss": 2}}


def test_an_argparse_project_keeps_its_signatures_and_chains_its_xps(local):
    local.write(
        "lab/train.py",
        """
        import argparse, dora
        parser = argparse.ArgumentParser()
        parser.add_argument("--tag", action="append")
        parser.add_argument("--ema", action="store_false")

        @dora.argparse_main(parser)
        def main(argv=None):
            assert argv is None
        """,
    )
    grid = """
        from ..train import main
        first = launcher.bind(tag="a")
        first(tag="b")
        launcher(ema=True, tag=main.get_xp(first._argv).name)
    """
    dora_grid(local, grid)
    assert [row["name"] for row in local.finish()] == [
        "tag=['a', 'b']",
        "tag=[\"tag=['a']\"] ema=False",
    ]
