"""A signature never stands for two things: collisions, and defaults that move."""

import hashlib
import itertools
import json
import shutil

from ..support.project import files_below, states


def colliding_seeds():
    seen = {}
    for seed in itertools.count(1):
        sig = hashlib.sha1(b'[["seed", %d]]' % seed).hexdigest()[:8]
        if sig in seen:
            return seen[sig], seed
        seen[sig] = seed
    raise AssertionError


def sigs_by(rows, key):
    return {row["config"][key]: row["sig"] for row in rows}


def test_colliding_configs_both_run_and_keep_their_folders(local):
    first, second = colliding_seeds()
    local.grid(f"launcher(seed={first}); launcher(seed={second})")
    sigs = sigs_by(local.finish(), "seed")
    assert len(sigs[first]) == 8 and sigs[second].startswith(sigs[first]) and len(sigs[second]) > 8
    local.grid(f"launcher(seed={second}); launcher(seed={first})")
    assert sigs_by(local.finish(), "seed") == sigs
    shutil.rmtree(local.store / "xps" / sigs[first])
    local.grid(f"launcher(seed={second})")
    assert local.finish()[0]["sig"] == sigs[second]
    assert len(local.events()) == 2


def test_a_changed_default_stops_the_launch_until_the_user_chooses(project):
    project.grid("launcher(x=1)")
    (row,) = project.finish()
    project.edit("lr: float = 0.1", "lr: float = 0.5")
    project.grid("launcher(x=1); launcher(x=2)")
    before = files_below(project.store)
    for flags in ([], ["--retry", "--replace-done"], ["--dry-run"]):
        error = project.run("grid", "g", *flags, status=1).stderr
        assert f"lr was 0.1 and is now 0.5, for {row['sig']}" in error and "--on-drift" in error
    assert "lr was 0.1" in project.run("run", "x=1", status=1).stderr
    assert files_below(project.store) == before

    rerun, _ = project.finish("--on-drift=rerun")
    assert rerun["metrics"]["train"] == {"loss": 0.5}
    (archived,) = project.store.glob(f"drifted/*/{row['sig']}/history.jsonl")
    assert json.loads(archived.read_text().split("\n")[0])["train"] == {"loss": 0.1}
    assert project.finish()[0] == rerun


def test_a_kept_xp_goes_on_telling_what_it_ran_with(local):
    local.grid("launcher(x=1)")
    local.finish()
    local.edit("lr: float = 0.1", "lr: float = 0.5")
    local.finish("--on_drift", "keep")
    (row,) = local.finish()
    assert (row["config"]["lr"], row["note"]) == (0.1, "ran with lr=0.1")
    assert local.started() == [1]
    (row,) = local.finish("--replace-done")
    assert (row["config"]["lr"], row["note"]) == (0.5, "began with lr=0.1")


def test_a_config_that_gets_a_new_signature_is_not_cancelled_and_can_be_carried(project):
    project.grid("launcher(lr=0.5, mode='wait')")
    (row,) = project.launch()
    project.await_starts(1)
    project.edit("lr: float = 0.1", "lr: float = 0.5")
    error = project.run("grid", "g", status=1).stderr
    new = project.python("from lab.train import main; print(main.get_xp(['mode=wait']).sig)").stdout
    assert f"{row['sig']} would run again as {new.strip()}" in error
    assert project.states() == ["running"]
    assert project.launch("--on-drift=keep")[0]["job_id"] == row["job_id"]
    project.open()
    assert [(r["sig"], r["state"]) for r in project.finish()] == [(row["sig"], "completed")]
    project.finish("--replace-done")
    assert [event["lr"] for event in project.events()] == [0.5, 0.5]


def test_keep_gives_each_config_its_own_results_when_signatures_trade_places(local):
    local.grid("for lr in (0.1, 0.5): launcher(x=1, lr=lr)")
    before = sigs_by(local.finish(), "lr")
    local.edit("lr: float = 0.1", "lr: float = 0.5")
    local.run("grid", "g", status=1)
    local.finish("--on-drift=keep")
    rows = local.finish()
    assert sigs_by(rows, "lr") == before
    assert [(row["metrics"]["train"]["loss"], row["note"]) for row in rows] == [
        (0.1, ""),
        (0.5, ""),
    ]
    local.edit("lr: float = 0.5", "lr: float = 0.1")
    assert sigs_by(local.finish(), "lr") == before
    assert local.started() == [1, 1]


def test_keep_runs_the_new_default_beside_the_config_that_had_its_signature(local):
    local.grid("launcher(x=1, lr=0.1); launcher(x=1)")
    (old,) = local.finish()
    local.edit("lr: float = 0.1", "lr: float = 0.5")
    rows = local.finish("--on-drift=keep")
    assert rows[0]["sig"] == old["sig"]
    assert [row["metrics"]["train"]["loss"] for row in rows] == [0.1, 0.5]
    assert local.finish() == rows


def test_a_new_parameter_changes_nothing_until_its_default_moves(local):
    local.grid("launcher(x=1)")
    local.finish()
    local.edit("seed: int = 0", "seed: int = 0, decay: float = 0.0")
    local.edit("threads: int = 1", "threads: int = 2")
    assert states(local.finish()) == ["completed"] and local.started() == [1]
    local.edit("decay: float = 0.0", "decay: float = 0.1")
    assert "decay was 0.0" in local.run("grid", "g", status=1).stderr


def test_another_program_is_not_shown_this_ones_results(local):
    local.grid("launcher()")
    local.finish()
    local.write("lab/other.py", "import gridlib\n@gridlib.function_main\ndef main(): pass")
    assert "dir=" in local.run("grid", "g", "--main_module", "other", status=1).stderr


def test_two_scripts_that_both_call_it_main_are_two_programs(local):
    script = """
        from concurrent.futures import ProcessPoolExecutor
        from multiprocessing import get_context
        import gridlib

        def square(x):
            return x * x

        @gridlib.function_main
        def main(x=3):
            with ProcessPoolExecutor(1, get_context("fork")) as pool:
                gridlib.get_xp().link.push_metrics({"square": pool.submit(square, x).result()})

        gridlib.run_grid(main, lambda launcher: launcher(), "g")
    """
    local.write("one.py", script)
    local.write("two.py", script)
    local.run(program=["one.py"])
    assert local.rows()[0]["metrics"]["square"] == 9
    assert "'one:main' and is now 'two:main'" in local.run(program=["two.py"], status=1).stderr


def test_a_carried_xp_is_found_by_its_signature_and_by_a_cancel(local):
    local.grid("launcher(mode='wait')")
    (row,) = local.launch()
    local.await_starts(1)
    local.edit("lr: float = 0.1", "lr: float = 0.5")
    local.grid("launcher(lr=0.1, mode='wait')")
    assert states(local.xps("grid", "g", "lr=0.1", "--cancel")) == ["cancelled"]
    local.launch("--on-drift=keep")
    code = f"from lab.train import main; print(main.get_xp_from_sig({row['sig']!r}).cfg.lr)"
    assert local.python(code).stdout == "0.1\n"
