"""Passes from Python, with no view."""

import copy
import json
import os
import pickle
import subprocess
import sys

import pytest

import gridlib
from gridlib import Shepherd, UsageError, function_main, load_grid

from ..support.project import files_below, states
from ..support.waiting import wait_for


def test_plan_launch_cancel_and_clear(project):
    out = project.python("""
        import time
        from gridlib import Shepherd
        from lab.train import main

        def explorer(launcher):
            for x in xs:
                launcher(x=x, mode="wait" if x == 2 else "ok")

        def wait(*wanted):
            while [sheep.state() for sheep in sheeps] != list(wanted):
                time.sleep(0.2)
                shepherd.update()

        shepherd, xs = Shepherd(main), [1, 2]
        plan = shepherd.plan(explorer, "g")
        assert [sheep.xp.cfg.x for sheep in plan.submit] == xs and "Submit 2 XPs" in str(plan)
        assert not main.dir.exists()

        sheeps = shepherd.launch(explorer, "g", slurm={"time": 5})
        assert [sheep.state() for sheep in sheeps] == ["PENDING"] * 2
        wait("COMPLETED", "RUNNING")
        assert str(shepherd.plan(explorer, "g", slurm={"time": 5})) == "Nothing to do."
        assert "declares no XP" in str(shepherd.plan(lambda _: None, "empty"))

        xs = [1]
        plan = shepherd.plan(explorer, "g")
        assert [sheep.xp for sheep in plan.cancel + plan.unlink] == [sheeps[1].xp] * 2

        xs = [1, 2]
        (cancelled,) = shepherd.cancel(explorer, "g", patterns="x=2")
        assert cancelled.state() == "CANCELLED"
        assert len(shepherd.plan(explorer, "g", retry=True).submit) == 1

        (sheeps[0].xp.folder / "weights").touch()
        sheeps = shepherd.clear(explorer, "g", state="completed")
        assert not (sheeps[0].xp.folder / "weights").exists()
        wait("COMPLETED")
    """).stdout
    assert out == "" and project.started().count(1) == 2
    assert project.states() == ["completed", "cancelled"]


def test_a_wrong_option_or_a_cluster_behind_ssh_changes_nothing(here):
    shepherd = Shepherd(function_main(lambda x=0: None))
    with pytest.raises(UsageError, match="Did you mean 'retry'"):
        shepherd.launch(lambda launch: launch(), "g", rety=True)
    settings = 'cluster = "far"\n[clusters.far]\nhost = "far.invalid"\nproject_folder = "lab"\n'
    (here / "gridlib.toml").write_text(settings)
    with pytest.raises(UsageError, match="Call run_grid"):
        Shepherd(shepherd.main).launch(lambda launch: launch(), "g")
    assert not (here / "outputs").exists()


@pytest.mark.parametrize(("first", "then"), [("FAILED", "COMPLETED"), ("COMPLETED", "FAILED")])
def test_update_sees_a_foreground_run_of_an_xp_that_had_ended(here, first, then):
    plans = [first, then]

    @function_main
    def main(x: int = 0):
        if plans.pop(0) == "FAILED":
            sys.exit(1)

    def run():
        try:
            main(x=1)
        except SystemExit:
            return

    run()
    shepherd = Shepherd(main)
    sheep = shepherd.get_sheep_from_argv(["x=1"])
    assert sheep.state() == first
    run()
    shepherd.update()
    assert sheep.state() == then


def test_a_rewritten_record_keeps_the_keys_of_a_later_version(local):
    local.grid("launcher(x=1, mode='wait'); launcher(x=2, mode='wait')")
    local.launch("--workers", 1)
    local.await_starts(1)
    patterns = ("xps/*/.xp.json", "batches/*/manifest.json", "orders/g.json")
    files = [path for pattern in patterns for path in local.store.glob(pattern)]
    for path in files:
        path.with_name("new").write_text(json.dumps(json.loads(path.read_text()) | {"later": [1]}))
        path.with_name("new").replace(path)
    before = files_below(local.store)
    local.grid("launcher(x=2, mode='wait'); launcher(x=1, mode='wait')")
    local.launch("--workers", 2)
    local.run("cancel", "g")
    local.open()
    assert states(local.finish("--retry")) == ["completed"] * 2
    for path in files:
        assert path.read_bytes() != before[path] and json.loads(path.read_text())["later"] == [1]


def test_a_stored_config_is_read_like_the_programs(local, here):
    local.write(
        "lab/train.py",
        """
        from dataclasses import dataclass
        from gridlib import function_main

        @dataclass(frozen=True)
        class Opt:
            lr: float = 0.1

        @function_main
        def main(opt: Opt = Opt(), seed: int = 0): ...
        """,
    )
    local.grid("launcher({'opt.lr': 0.5})")
    local.run("grid", "g", "--dry-run", "--init")
    local.finish()
    cfg = load_grid("g", dir=local.store)[0].xp.cfg
    assert cfg.opt.lr == cfg["opt"]["lr"] == cfg["opt.lr"] == 0.5 and cfg.seed == 0
    assert not hasattr(cfg, "op") and not hasattr(cfg.opt, "seed")


def test_every_result_goes_through_an_overridden_history(here):
    @function_main
    def main(x: int = 0):
        (gridlib.get_xp().folder / "own").write_text(json.dumps([3 * x, x, 2 * x]))
        gridlib.get_xp().link.push_metrics({"loss": 100})

    def own_history(xp):
        return [{"loss": loss} for loss in json.loads((xp.folder / "own").read_text())]

    main(x=1), main(x=2)
    main.get_xp_history = own_history

    def results(**options):
        explorer = lambda launch: [launch(x=x) for x in (1, 2)]  # noqa: E731
        return gridlib.run_grid(main, explorer, "g", silent=True, **options)

    assert list(results().frame()["loss"]) == [2, 4]
    assert list(results().frame(best="loss")["loss"]) == [1, 2]
    assert list(results(trim=0).frame()["epoch"]) == [3, 3]
    assert list(results().steps()["loss"]) == [3, 1, 2, 6, 2, 4]
    curves = results().plot("loss").axes[0].lines
    assert [list(curve.get_ydata()) for curve in curves] == [[3, 1, 2], [6, 2, 4]]


def plain_explorer(launcher):
    launcher(x=1)


def test_results_can_be_pickled_and_an_xp_copied(here):
    main = function_main(lambda x=0: gridlib.get_xp().link.push_metrics({"loss": x}))
    main(x=1), main(x=2)
    results = gridlib.run_grid(main, plain_explorer, "g", silent=True)
    results[0].xp.mine = 3
    (sheep,) = copied = pickle.loads(pickle.dumps(results))
    assert (sheep.state(), sheep.xp, sheep.xp.mine) == ("COMPLETED", results[0].xp, 3)
    assert str(copied) == str(results)
    (other := copy.copy(sheep.xp)).sig = main.get_xp(["x=2"]).sig
    assert [main.get_xp_history(xp) for xp in (sheep.xp, other)] == [[{"loss": 1}], [{"loss": 2}]]


def test_a_history_that_the_hook_cannot_give_is_not_left_out_in_silence(here):
    main = function_main(lambda x=0: None)
    main(x=1)
    main.get_xp_history = lambda xp: 1 / 0
    results = gridlib.run_grid(main, plain_explorer, "g", silent=True)
    assert "get_xp_history raised ZeroDivisionError" in str(results)
    with pytest.warns(UserWarning, match="is left out: get_xp_history raised"):
        results.steps()


def test_a_heartbeat_is_judged_by_the_file_systems_clock(local):
    """As from a host whose clock is ahead, and whose locks the first host does not see."""
    local.grid("launcher(x=1, mode='wait')")
    running = local.start("run", "x=1", "mode=wait")
    local.await_starts(1)
    other_host = """
        import fcntl, os, sys, time
        now, uname = time.time, os.uname()
        time.time = lambda: now() + 180
        os.uname = lambda: os.uname_result((uname[0], "other", *uname[2:]))
        fcntl.flock = lambda *_: None
        from gridlib.cli import main
        sys.exit(main({}))
    """
    launched = local.python(
        other_host.format(["grid", "g", "--retry", "--no-monitoring", "--json"])
    )
    assert states(json.loads(launched.stdout)["xps"]) == ["running"]
    assert (
        "already running"
        in local.python(other_host.format(["run", "x=1", "mode=wait"]), status=1).stderr
    )

    running.kill()
    running.communicate()
    (attempt,) = local.store.glob("xps/*/attempts/1.json")
    os.utime(attempt, (1, 1))
    seen = local.python(other_host.format(["status", "g", "--json"]))
    assert states(json.loads(seen.stdout)["xps"]) == ["lost"] and local.started() == [1]


@pytest.mark.parametrize("how", ["queue", "foreground"])
def test_a_daemon_of_a_dead_xp_holds_neither_its_claim_nor_its_slot(local, how):
    daemon = 'x != 1 or os.fork() or (os.setsid(), note("daemon"), wait("gate"), os._exit(0))'
    local.edit('print(f"hello from {x}")', daemon)
    local.grid("launcher(x=1, mode='wait')")
    local.grid("launcher(x=2)", "next")
    if how == "queue":
        local.launch("--workers", 1)
    else:
        local.start("run", "x=1", "mode=wait", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    wait_for(lambda: local.events("daemon") and local.events())
    local.launch()
    os.kill(local.info(local.rows()[0]["sig"])["attempts"][0]["pid"], 9)
    local.await_states("lost")
    assert states(local.finish("--workers", 1, grid="next")) == ["completed"]


def test_a_foreground_run_that_exits_with_0_on_its_cancel_has_not_completed(local):
    local.edit('print(f"hello from {x}")', "signal.signal(signal.SIGINT, lambda *_: sys.exit(0))")
    running = local.start("run", "mode=wait")
    (started,) = local.await_starts(1)
    local.run("cancel", started["sig"])
    running.communicate()
    assert local.info(started["sig"])["state"] == "cancelled"


def test_a_note_tells_of_resources_that_the_explorer_overrules_and_shows_no_secret(here):
    def plan(**env):
        given = {"env": {"API_KEY": "hunter2hunter2"}, "time": 5}
        return shepherd.plan(lambda launch: launch.slurm(env=env)(), "g", slurm=given).text

    shepherd = Shepherd(function_main(lambda x=0: None))
    assert "The explorer sets" not in plan(OTHER="1")
    assert "The explorer sets env" in plan(API_KEY="") and "hunter2" not in plan(API_KEY="")


def test_an_empty_list_of_patterns_does_not_clear_all_xps_with_old_code(here):
    shepherd = Shepherd(function_main(lambda x=0: None))
    with pytest.raises(UsageError, match="`patterns` is empty"):
        shepherd.clear(lambda launch: launch(), "g", patterns=[], old_code=True)


@pytest.mark.parametrize("option", ["clear", "retry", "reverse", "interval", "top", "trim"])
def test_text_is_neither_a_switch_nor_a_number(here, option):
    with pytest.raises(UsageError, match=f"`{option}` takes no text, such as '0'"):
        gridlib.run_grid(function_main(lambda x=0: None), lambda go: go(), "g", **{option: "0"})
    assert not (here / "outputs").exists()


def test_text_that_is_no_signature_finds_no_sheep(here):
    (here / "outputs/xps").mkdir(parents=True)
    shepherd = Shepherd(function_main(lambda x=0: None))
    assert shepherd.get_sheep_from_sig("") is shepherd.get_sheep_from_sig("..") is None
