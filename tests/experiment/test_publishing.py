"""`xp.publish`, and what a branch finds in its folder. The programs run in the foreground."""

import errno
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy
import pytest

import gridlib
from gridlib import StoreError, UsageError, function_main, get_xp, run_grid

from ..support.project import files_below
from ..support.waiting import wait_for

pytestmark = pytest.mark.usefixtures("here")


@pytest.fixture
def run():
    """Runs a function as a program, and returns its XP. With a `source`, that is a branch."""
    programs = []

    @function_main
    def main(x=0):
        programs[-1](get_xp())
        return get_xp()

    def run(program, source=None, x=0):
        programs.append(program)
        return main({"x": x} | ({"@from": source} if source else {}))

    run.main = main
    return run


def saving(files, step=2, pushes=(1, 2)):
    """A program that pushes, saves the files and publishes its whole folder."""

    def program(xp):
        for at in pushes:
            xp.link.push_metrics({"loss": at}, step=at)
        for name, text in files.items():
            (xp.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (xp.folder / name).write_text(text)
        xp.publish(".", step=step)

    return program


def steps_of(xp):
    return [entry.get("step") for entry in xp.link.load()]


def test_a_checkpoint_never_changes_whatever_its_trunk_and_its_branch_write(run):
    def trunk(xp):
        saving({"model/a b.pt": "first", "model/shards/0": "zero"})(xp)
        (xp.folder / "model/a b.pt").write_text("second")
        xp.publish(xp.folder / "model", step=numpy.int64(2))
        xp.publish("model/a b.pt", "model", step=10.0)

    def branch(xp):
        assert (xp.folder / "model/a b.pt").read_text() == "first"
        (xp.folder / "model/a b.pt").write_text("third")
        xp.link.push_metrics({"loss": 0}, step=3)

    xp = run(trunk)
    assert [checkpoint.step for checkpoint in xp.checkpoints()] == [2, 10]
    before = files_below(xp.folder)
    assert steps_of(run(branch, xp.at(2))) == [1, 2, 3] and files_below(xp.folder) == before
    kept = Path(xp.at(2) / "model/a b.pt")
    assert kept.read_text() == "first" and kept.stat().st_nlink == 1
    assert not kept.stat().st_mode & 0o222
    assert Path(xp.at(10) / "model/shards/0").read_text() == "zero"


def test_after_going_back_the_first_checkpoint_stands_with_its_own_history(run):
    def again(xp):
        xp.link.push_metrics({"loss": 99}, step=2)
        saving({"state": "second"}, pushes=())(xp)

    run(saving({"state": "first"}))
    branch = run(saving({}, 3, [3]), run(again).at(2))
    assert [entry["loss"] for entry in branch.link.load()] == [1, 2, 3]
    assert (branch.folder / "state").read_text() == "first"


def test_a_branch_has_the_history_up_to_its_step_whenever_that_was_pushed(run):
    def trunk(xp):
        saving({"state": ""}, pushes=[1])(xp)
        saving({}, step=3, pushes=[2, 3, 4])(xp)

    xp = run(trunk)
    assert steps_of(run(saving({}, 9, [9]), xp.at(2))) == [1, 2, 9]
    assert steps_of(run(saving({}, 9, [9]), xp.at(3))) == [1, 2, 3, 9]


def test_a_later_state_is_not_passed_off_under_a_step_that_is_taken(run):
    def program(xp):
        saving({"best": "early"}, pushes=[1])(xp)
        saving({}, pushes=[2])(xp)
        os.utime(xp.folder / "best", (5, 5))
        xp.publish("best", step=2)

    with pytest.raises(UsageError, match="Step 2 is published a second time, after more training"):
        run(program)


def test_a_checkpoint_that_has_lost_a_file_is_published_again(run):
    xp = run(saving({"state": "first"}))
    Path(xp.at(2) / "state").unlink()
    assert Path(run(saving({"state": "second"})).at(2) / "state").read_text() == "second"


def test_links_modes_and_times_are_kept_and_no_link_leads_back(run, here):
    (here / "data").mkdir()
    (here / "data/big").write_text("a data set")

    def trunk(xp):
        saving({"old/state": "old", "private": "key"}, step=1)(xp)
        os.utime(xp.folder / "old/state", (5, 5))
        (xp.folder / "private").chmod(0o600)
        links = {"latest": xp.folder / "old", "data": here / "data", "one": here / "data/big"}
        for name, target in (links | {"broken": "nowhere", "old/loop": ".."}).items():
            (xp.folder / name).symlink_to(target)
        xp.publish("latest", "old", "private", "one", "data", step=2)

    xp = run(trunk)
    for source in (xp, xp.at(2)):
        folder = run(saving({}, 3, [3]), source).folder
        assert (folder / "latest").resolve() == folder / "old"
        assert (folder / "old/state").stat().st_mtime == 5
        assert (folder / "private").stat().st_mode & 0o777 == 0o600
        assert (folder / "one").read_text() == "a data set" and not (folder / "one").is_symlink()
        assert (folder / "data/big").exists() == (source != xp), "only if it was named"
        assert os.listdir(folder / ".published") == ["3"]
        assert (folder / "one").stat().st_mode & 0o077 == 0
    assert not Path(run(lambda xp: xp.publish(".", step=5)).at(5) / "data").exists()


@pytest.mark.parametrize(
    ("files", "step", "cause"),
    [
        (["state", "missing.pt"], 1, "'missing.pt' cannot be published: there is no such file"),
        (["../other"], 1, "'../other' cannot be published: it is outside the XP's folder"),
        (["here.pt"], 1, "'here.pt' cannot be published: it is outside the XP's folder"),
        ([__file__], 1, "test_publishing.py' cannot be published: it is outside"),
        (["attempts"], 1, "'attempts' cannot be published: it is gridlib's own"),
        ([], 1, "Name the files"),
        (["state", 7], 1, "not 7"),
        *((["state"], step, f"whole number from 0 on, not {step!r}") for step in (1.5, -1, "2")),
        *((["state"], step, "whole number") for step in (True, None, float("nan"), float("inf"))),
    ],
)
def test_wrong_calls_are_refused_by_name(run, files, step, cause):
    def program(xp):
        (xp.folder / "state").touch()
        Path("here.pt").touch()
        with pytest.raises(UsageError, match=cause):
            xp.publish(*files, step=step)

    assert run(program).checkpoints() == []


def test_an_explorer_cannot_publish_or_branch_from_a_file(run):
    for explorer, cause in [
        (lambda launcher: launcher().publish("state", step=1), "Only the program"),
        (lambda launcher: launcher().at(0.5), "whole number from 0 on, not 0.5"),
        (lambda launcher: launcher.branch(launcher() / "state"), "or their checkpoints, not"),
        (lambda launcher: launcher.branch([launcher()]), "or their checkpoints, not"),
        (lambda launcher: launcher.branch(launcher().checkpoints()[0])(y=1), "parameter 'y'"),
    ]:
        with pytest.raises(UsageError, match=cause):
            run_grid(run.main, explorer, "g", dry_run=True, silent=True)


def test_the_source_and_its_step_are_in_the_signature(run):
    sigs = []

    def explorer(launcher):
        trunk, other = launcher(x=1), launcher(x=2)
        sources = trunk, trunk.at(1), trunk.at(2), other.at(2), trunk.at(2.0)
        sigs[:] = [launcher(x=3).sig, *(launcher.branch(one)(x=3).sig for one in sources)]
        assert launcher.branch(other)().cfg.x == 2

    run_grid(run.main, explorer, "g", dry_run=True, silent=True)
    assert len(set(sigs)) == 5 and sigs[3] == sigs[5]
    before = list(sigs)
    run.main.dir = "elsewhere"
    run_grid(run.main, explorer, "g", dry_run=True, silent=True)
    assert sigs == before


def test_a_full_disk_leaves_no_checkpoint_and_a_later_call_succeeds(run, monkeypatch):
    def fill_the_disk(source, target, _):
        target.write(b"ha")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def program(xp):
        with monkeypatch.context() as full:
            full.setattr(shutil, "copyfileobj", fill_the_disk)
            full.setattr(sys, "platform", "without clones")
            with pytest.raises(StoreError, match=r"Step 2 could not be published: .*No space left"):
                saving({"state": "half"})(xp)
        assert not [path for path in xp.folder.glob(".published/**/*") if path.is_file()]
        xp.publish("state", step=2)

    checkpoint = run(program).at(2)
    assert Path(checkpoint / "state").read_text() == "half"
    monkeypatch.setattr(shutil, "copyfileobj", fill_the_disk)
    monkeypatch.setattr(sys, "platform", "without clones")
    with pytest.raises(StoreError, match=r"its source could not be copied: .*No space left"):
        run(pushing(3), checkpoint)
    assert list(checkpoint.xp.folder.parent.glob("*/state")) == [checkpoint.xp.folder / "state"]


KILLED_WHILE_COPYING = """
    import os, resource, signal, sys
    from gridlib import function_main, get_xp

    def die_in_a_long_write():
        sys.platform = "without clones"
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    @function_main
    def main(step=2):
        xp = get_xp()
        if step == 2:
            (xp.folder / "state").write_bytes(bytes(100_000))
        if os.environ["DIE"] == "publishing":
            die_in_a_long_write()
        xp.publish("state", step=step)
        return xp

    trunk = main(step=2)
    if os.environ["DIE"] == "branching":
        die_in_a_long_write()
    branch = main({"@from": trunk.at(2)}, step=3)
    print((branch.folder / "state").stat().st_size)
"""


def test_a_kill_leaves_no_half_and_the_next_attempt_mends_it(here):
    def run_and_die(when):
        command = [sys.executable, "script.py"]
        return subprocess.run(command, env=os.environ | {"DIE": when}, capture_output=True)

    def sizes(pattern):
        return sorted(path.stat().st_size for path in here.glob(f"outputs/xps/*/{pattern}"))

    (here / "script.py").write_text(textwrap.dedent(KILLED_WHILE_COPYING))
    assert run_and_die("publishing").returncode < 0
    assert (sizes(".published/2/state"), sizes(".published/**/state")) == ([], [50_000])
    assert run_and_die("branching").returncode < 0
    assert (sizes("state"), sizes(".published/**/state")) == ([50_000, 100_000], [100_000])
    assert run_and_die("never").stdout == b"100000\n"


def pushing(*steps, catches=False):
    def program(xp):
        for step in steps:
            try:
                xp.link.push_metrics({"loss": -1}, step=step)
            except UsageError:
                if not catches:
                    raise

    return program


@pytest.mark.parametrize(
    ("is_whole", "program", "cause"),
    [
        (False, pushing(0, 3), "it reported step 3, and its source has reached step 4"),
        (False, pushing(1, 5, catches=True), "it reported step 1"),
        (False, lambda xp: xp.link.update_history([{"loss": 1}]), "it began a new history"),
        (False, lambda xp: xp.publish("state", step=2), "it published step 2"),
        (False, pushing(), "it has pushed nothing"),
        (True, pushing(3), "it reported step 3, and its source has reached step 4"),
    ],
)
def test_a_branch_that_has_not_gone_on_from_its_source_fails(run, is_whole, program, cause):
    trunk = run(saving({"state": ""}, 4, [1, 2, 3, 4]))
    with pytest.raises(UsageError, match=cause):
        run(program, trunk if is_whole else trunk.at(4))


def test_a_branch_may_push_as_it_starts_and_go_back_to_a_whole_runs_last_save(run):
    trunk = run(saving({"state": ""}, 4, [0, 1, 2, 3, 4]))
    assert steps_of(run(pushing(0, None, 4, 5), trunk.at(4))) == [0, 1, 2, 3, None, 4, 5]
    saved_earlier = run(saving({"state": ""}, 1, [1, 2, 3, 4]), x=1)
    assert steps_of(run(pushing(3, 4, 5), saved_earlier)) == [1, 2, 3, 4, 5]
    with pytest.raises(UsageError, match="it reported step 2"):
        run(pushing(2), saved_earlier, x=1)


def test_a_metric_may_count_in_another_unit(run):
    def program(xp):
        done = len(xp.link.load()) // 2
        if done:
            xp.link.push_metrics({"valid": 0}, step=xp.cfg.x)
        for epoch in range(done + 1, 4):
            xp.link.push_metrics({"loss": 0}, step=10 * epoch)
            xp.link.push_metrics({"valid": 0}, step=epoch)
            xp.publish(".", step=10 * epoch)

    checkpoint = run(program).at(20)
    assert steps_of(run(program, checkpoint, x=2))[-2:] == [30, 3]
    with pytest.raises(UsageError, match="it reported step 1"):
        run(program, checkpoint, x=1)


def test_a_run_that_has_saved_nothing_cannot_be_extended(run):
    with pytest.raises(StoreError, match="has saved no file to resume from"):
        run(pushing(9), run(pushing(4)))


def test_a_row_and_a_best_have_only_a_branchs_own_values(run):
    def trunk(xp):
        xp.link.push_metrics({"loss": -9}, step=1)
        xp.link.push_metrics({"loss": 1, "test": 7}, step=2)
        saving({"state": ""}, pushes=())(xp)

    def branch(xp):
        for step in range(2, 2 + xp.cfg.x):
            xp.link.push_metrics({"loss": step}, step=step)

    source = run(trunk)
    lengths = (1, 2, 20_000)
    for x in lengths:
        run(branch, source.at(2), x=x)

    def explorer(launcher):
        for x in lengths:
            launcher.branch(launcher.get_xp().at(2))(x=x)

    def rows(**options):
        results = run_grid(run.main, explorer, "g", silent=True, **options)
        header, *lines = results.export("csv").splitlines()
        assert header.endswith(",x,step,loss")
        return [line.split(",")[-2:] for line in lines]

    assert rows() == [[str(x + 1)] * 2 for x in lengths]
    assert rows(best="loss") == [["2", "2"]] * 3


def test_seeds_are_averaged_after_any_number_of_generations(run):
    def explorer(launcher):
        for first in (1, 2):
            for seed in (0, 1):
                xp = launcher(x=first, seed=seed)
                for _ in range(6):
                    xp = launcher.branch(xp)(x=9)

    main = function_main(lambda x=0, seed=0: None)
    results = run_grid(main, explorer, "g", dry_run=True, silent=True, over="seed")
    assert len(results) == 28 and len(results.export("csv").splitlines()) == 1 + 14


def test_a_program_without_steps_goes_on_from_the_history_that_it_loads(run):
    def program(xp):
        for epoch in range(len(xp.link.load()), xp.cfg.x):
            xp.link.push_metrics({"epoch": epoch})
            xp.publish(".", step=epoch + 1)

    checkpoint = run(program, x=3).at(2)
    assert run(program, checkpoint, x=4).link.load() == [{"epoch": epoch} for epoch in range(4)]
    with pytest.raises(UsageError, match=r"it began a new history.* push with step="):
        run(pushing(None), checkpoint)


RANKS = """
    import time
    from gridlib import distrib, function_main, get_xp
    from .train import wait

    @function_main
    def ranks(alone: bool = False):
        xp, rank = get_xp(), distrib.rank()
        (xp.folder / "shards").mkdir(exist_ok=True)
        for step in (1, 2):
            if rank and not alone:
                wait("gate")
            (xp.folder / f"shards/{rank}").write_text(str(step))
            if not (alone and rank):
                xp.publish(f"shards/{rank}" if alone else "shards", step=step, alone=alone)
            (xp.folder / f"shards/{rank}").write_text("overwritten")
"""


def test_rank_0_publishes_once_all_have_saved_and_none_goes_on_before(local):
    local.write("lab/ranks.py", RANKS)
    two = "launcher.using(ranks).slurm(tasks_per_node=2)"
    local.grid(f"from ..ranks import ranks\n{two}(), {two}(alone=True)")
    folder = Path(local.launch()[0]["folder"])
    wait_for((folder / "shards/0").exists)
    local.await_states("running", "completed")
    assert not (folder / ".published/1").exists()
    local.open()
    local.finish()
    shards = sorted(folder.glob(".published/*/shards/*"))
    assert [path.read_text() for path in shards] == ["1", "1", "2", "2"]


def train(steps, forgets=False):
    xp = get_xp()
    state = xp.folder / "state"
    done = int(state.read_text()) if state.exists() and not forgets else 0
    for step in range(done + 1, int(steps) + 1):
        xp.link.push_metrics({"start": done}, step=step)
        state.write_text(str(step))
        xp.publish("state", step=step)


def function(here):
    return function_main(lambda steps=2, forgets=0: train(steps, forgets))


def parser(here):
    import argparse

    own = argparse.ArgumentParser()
    own.add_argument("--steps", type=int, default=2)
    own.add_argument("--forgets", type=int, default=0)
    return gridlib.argparse_main(own)(lambda args: train(**vars(args)))


def hydra(here):
    (here / "config.yaml").write_text("steps: 2\nforgets: 0")
    return gridlib.hydra_main("config", here, version_base="1.2")(lambda cfg: train(**cfg))


def runner(here):
    return gridlib.runner_main({"x": lambda config: train(config["steps"], config.get("forgets"))})


SCRIPT = """
    cd "$1"; step=0
    [ -e state ] && [ "$4" != --forgets ] && step=$(cat state)
    start=$step
    while [ $step -lt $3 ]; do
        step=$((step + 1)); echo $step > state
        {report}
        gridlib publish state --step $step
    done
"""
REPORTS = {
    "appending": """echo "{\\"step\\": $step, \\"start\\": $start}" >> "$GRIDLIB_METRICS" """,
    "printing": "echo step $step start $start",
    "logging": "[ -e log.csv ] || echo step,start > log.csv; echo $step,$start >> log.csv",
}


def command(here, how):
    (here / "train.sh").write_text(SCRIPT.format(report=REPORTS[how]))
    scrape = {"step": r"step (\d+)", "start": r"start (\d+)"}
    options = {"printing": {"scrape": scrape}, "logging": {"metrics_from": "*.csv"}}.get(how, {})
    return gridlib.command_main(["sh", str(here / "train.sh"), "{folder}"], **options)


@pytest.mark.parametrize("kind", [function, parser, hydra, runner, *REPORTS])
def test_every_kind_of_main_can_be_branched(here, kind):
    main = command(here, kind) if kind in REPORTS else kind(here)

    def explorer(launcher):
        trunk = launcher({"runner": "x"} if kind is runner else {}, steps=2)
        launcher.branch(trunk.at(1))(steps=2)
        launcher.branch(trunk)(steps=3)
        launcher.branch(trunk.at(2))(steps=3, forgets=1)

    _, early, longer, forgetful = run_grid(main, explorer, "g", silent=True)
    assert [entry["start"] for entry in early.xp.link.load()] == [0, 1]
    assert [entry["start"] for entry in longer.xp.link.load()] == [0, 0, 2]
    assert (early.state(), longer.state(), forgetful.state()) == (
        "COMPLETED",
        "COMPLETED",
        "FAILED",
    )
    assert "the branch ignores its copy" in forgetful.note


def test_the_command_is_refused_outside_an_xp(local):
    assert "running XP" in local.run("publish", "state", "--step", "1", status=2).stderr
    assert "'1.5'" in local.run("publish", "state", "--step", "1.5", status=2).stderr


BUFFERED = """
    from pathlib import Path
    from gridlib import function_main, get_xp
    from .train import is_open, note, wait

    @function_main(metrics_from="*.csv")
    def buffered(x: int = 0):
        xp, state = get_xp(), get_xp().folder / "state"
        done = int(state.read_text()) if state.exists() and is_open("mended") else 0
        with open(xp.folder / "log.csv", "w") as log:
            print("step,start", file=log)
            for step in range(done + 1, 3 + x):
                print(f"{step},{done}", file=log)
            state.write_text(f"{2 + x}" if not x else f"from {done}")
            xp.publish(state, step=2 + x)
            wait("second" if x else "gate")

    @function_main(name="read")
    def read(model: Path):
        get_xp().link.push_metrics({"text": model.read_text()})
"""


def test_what_was_made_of_a_branch_that_ignored_its_copy_is_stale(local):
    local.write("lab/buffered.py", BUFFERED)
    local.grid(
        """
        from ..buffered import buffered, read
        branch = launcher.branch(launcher.using(buffered)().at(2))(x=1)
        launcher.using(read)(model=branch.at(3) / "state")
        """
    )
    local.launch()
    local.await_states("running", "running", "completed")
    local.open("second")
    rows = local.await_states("running", "failed", "completed")
    assert "it reported step 1" in rows[1]["note"] and rows[2]["stale"]
    local.open()
    local.open("mended")
    assert local.finish("--retry")[2]["stale"]
    assert local.finish("--state=stale", "--clear", "--yes")[0]["metrics"]["text"] == "from 2"
