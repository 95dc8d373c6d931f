"""`reproduce` runs what ran then, apart from the store, and says whether it comes out the same."""

import json
import shutil
import signal
import sys
from pathlib import Path

import pytest

from gridlib.tables.agreement import agreement, metrics_to_compare

from ...support.project import Project, files_below, states
from ...support.waiting import is_running, wait_for
from ..unattended.study import await_closed

FIT = """
    import os, random, time
    from pathlib import Path
    from gridlib import function_main, get_xp
    from .train import note, wait

    SLOPE = 2

    @function_main
    def main(x: int = 0, steps: int = 2, mode: str = "ok"):
        xp = get_xp()
        saved = Path("state.txt") if mode == "relative" else xp.folder / "state.txt"
        done = int(saved.read_text()) if saved.exists() else 0
        note("start", folder=str(xp.folder), threads=os.environ.get("OMP_NUM_THREADS"))
        if os.environ.get("LAB_WAIT"):
            wait("gate")
        if os.environ.get("LAB_RAISE"):
            raise ValueError("not today")
        offset = float(Path("offset.txt").read_text()) if mode == "relative" else 0
        if mode == "imports":
            from labtools import OFFSET as offset
        for step in range(done + 1, steps + 1):
            noise = random.random() / 1e6 if mode == "noisy" else 0
            metrics = {"loss": SLOPE * x + 1 / step + noise + offset, "step_time": time.time()}
            xp.link.push_metrics(metrics, step=step)
            saved.write_text(str(step))
            if mode == "ok":
                xp.publish("state.txt", step=step)

    @function_main(name="score")
    def score(x: int = 0, model=None):
        (Path(model).parent / "scored.txt").write_text(str(time.time()))
        get_xp().link.push_metrics({"score": SLOPE * int(Path(model).read_text())})
"""
STUDY = """
    from ..fit import score
    trunk = launcher(x=1)
    launcher.branch(trunk.at(1))(x=2, steps=3)
    launcher.branch(trunk)(steps=4)
    launcher.using(score)(model=trunk / "state.txt")
    launcher.using(score)(x=1, model=str(trunk.folder / "state.txt"))
"""


def fitting(project, body):
    project.write("lab/fit.py", FIT)
    project.write("gridlib.toml", 'main_module = "fit"')
    project.grid(body)


def reproduce(project, *words, status=0, **options):
    return json.loads(project.run("reproduce", *words, "--json", status=status, **options).stdout)


def test_every_stage_runs_its_uncommitted_code_and_the_store_stays_as_it_is(project):
    fitting(project, STUDY)
    project.commit()
    project.edit("SLOPE = 2", "SLOPE = 3", "lab/fit.py")
    rows = project.finish()
    await_closed(project)
    project.edit("SLOPE = 3", "SLOPE = broken", "lab/fit.py")
    before = files_below(project.store / "xps"), sorted(project.store.glob("*/*"))
    for row in rows[1:2] if project.cluster else rows:
        verdict = reproduce(project, row["sig"])
        assert verdict["matches"] and verdict["packages"] == {} and not verdict["doubts"]
        now = {one["name"]: one["now"] for one in verdict["metrics"]}
        assert now.items() <= row["metrics"].items() and now.keys() & {"loss", "score"}
    assert before == (files_below(project.store / "xps"), sorted(project.store.glob("*/*")))
    assert not list(project.root.glob(".reproduce-*"))
    threads = {(event["sig"], event["threads"]) for event in project.events()}
    assert len(threads) == 3, "a run alone has the threads that it had among others"


def test_it_tells_which_metrics_and_packages_differ(local):
    def install(version, offset):
        for old in local.folder.glob("site/*.dist-info"):
            old.rename(local.folder / "uninstalled")
        local.write(f"../site/lab_kit-{version}.dist-info/RECORD", "labtools/__init__.py,,\n")
        local.write("../site/labtools/__init__.py", f"OFFSET = {offset}")

    local.env["PYTHONPATH"] = str(local.folder / "site")
    install("1.0", 0)
    fitting(local, "launcher(mode='imports')")
    (row,) = local.finish()
    assert local.info(row["sig"])["attempts"][0]["packages"]["lab-kit"] == "1.0"
    install("2.0", 0.25)
    shown = local.run("reproduce", "g", 0, status=1).stdout
    assert "Package lab-kit was 1.0, and is 2.0." in shown and "Not compared: step_time" in shown
    assert "0.5     0.75  up to 33.3% apart from value 1" in shown and "Not reproduced" in shown


def test_a_tolerance_a_failure_and_a_kept_folder(local):
    fitting(local, "launcher(mode='noisy')")
    local.finish()
    assert not reproduce(local, "g", status=1)["matches"]
    kept = reproduce(local, "g", "--tolerance", 1e-4, "--keep", "--scratch", local.folder / "s")
    assert Path(kept["folder"], "state.txt").is_relative_to(local.folder / "s")
    assert Path(kept["folder"], "state.txt").read_text() == "2"
    failed = reproduce(local, "g", status=1, env={"LAB_RAISE": "1"})
    assert failed["failure"] == "failed: ValueError: not today" and not failed["matches"]


@pytest.mark.parametrize("how", ["by hand in git", "by hand", "in a job"])
def test_a_run_without_a_snapshot_has_its_code_rebuilt_and_does_not_resume(local, how):
    fitting(local, "launcher(x=1, mode='relative')")
    local.write("offset.txt", "1")
    if how == "by hand in git":
        local.commit()
        local.write("offset.txt", "2")
    local.finish() if how == "in a job" else local.run("run", "x=1", "mode=relative")
    local.edit("SLOPE = 2", "SLOPE = 5", "lab/fit.py")
    if how == "by hand in git":
        local.write("offset.txt", "3")
    saved = (local.root / "state.txt").stat()
    verdict = reproduce(local, local.events()[0]["sig"])
    assert verdict["matches"] and bool(verdict["doubts"]) == (how != "by hand in git")
    assert (local.root / "state.txt").stat().st_mtime_ns == saved.st_mtime_ns


def test_a_command_and_a_changed_data_file(local):
    local.write("count.py", "import sys; print('lines', len(open(sys.argv[2]).readlines()))")
    local.write("../data.txt", "a\n")
    local.write(
        "lab/grids/g.py",
        f"""
        from gridlib import command_main
        main = command_main([{sys.executable!r}, "count.py"], scrape={{"lines": "lines (.+)"}})
        def explorer(launcher):
            launcher(data={str(local.folder / "data.txt")!r})
        """,
    )
    local.commit()
    (row,) = local.finish()
    assert "pytest" in local.info(row["sig"])["attempts"][0]["packages"]
    local.write("count.py", "broken")
    assert reproduce(local, "g")["matches"]
    local.write("../data.txt", "a\nb\n")
    verdict = reproduce(local, "g", status=1)
    assert verdict["metrics"][0]["now"] == 2 and "its present contents" in verdict["doubts"][0]

    (local.folder / "text").write_text(local.run("export", "g").stdout)
    shutil.rmtree(local.store)
    local.git("checkout", "count.py")
    with (local.folder / "text").open() as text:
        assert row["sig"] in local.run("import", stdin=text).stdout
    assert "lines 2" in local.run("run", "-f", row["sig"]).stdout


def test_a_data_file_in_git_is_read_as_it_was(local):
    fitting(local, "launcher(mode='relative')")
    local.edit('mode: str = "ok"', 'mode: str = "ok", data="offset.txt"', "lab/fit.py")
    local.write("offset.txt", "1")
    local.commit()
    local.finish()
    local.write("offset.txt", "2")
    verdict = reproduce(local, "mode=relative")
    assert verdict["matches"] and "as it was" in verdict["doubts"][0]


SCRIPT = """
    import random
    from gridlib import function_main, get_xp

    @function_main
    def main(x: int = 0):
        (get_xp().folder / "model").write_text(str(random.random()))
        get_xp().link.push_metrics({"loss": half(x)})

    def half(x):
        return x / 2

    main(x=1)
    main(x=3)
"""


def test_a_script_without_a_guard_does_not_run_its_xps_again(local):
    local.write("script.py", SCRIPT)
    local.run(program=["script.py"])
    before = files_below(local.store)
    verdict = reproduce(local, "x=3")
    assert verdict["matches"] and verdict["metrics"][0]["now"] == 1.5
    assert files_below(local.store) == before


LUCKY = """
    import random
    from pathlib import Path
    from gridlib import function_main, get_xp

    @function_main
    def main(save_dir: str = "out/runs", source: str = ""):
        saved = Path(save_dir, get_xp().sig)
        if not saved.exists():
            saved.write_text(str(random.random()))
        size = len(Path("out/data").read_text())
        get_xp().link.push_metrics({"loss": float(saved.read_text()) + size})
        if source:
            Path(source).write_text(str(random.random()))
"""


def test_it_neither_resumes_from_nor_spoils_what_lies_in_an_ignored_folder(local):
    local.write("lab/fit.py", LUCKY)
    local.write("gridlib.toml", 'main_module = "fit"\ndir = "out/store"')
    for name in (".gitignore", "out/data", "out/runs/older"):
        local.write(name, "out")
    source = "f'out/store/xps/{launcher().sig}/history.jsonl'"
    local.grid(f"launcher(source={source})\nlauncher(save_dir={str(local.root / 'out/runs')!r})")
    local.commit()
    rows = local.finish()
    before = files_below(local.root / "out/runs"), files_below(local.root / "out/store/xps")
    verdict = reproduce(local, rows[1]["sig"], status=1)
    assert not verdict["failure"] and "did not see" in verdict["doubts"][0]
    assert "Move it away first" in local.run("reproduce", rows[2]["sig"], status=2).stderr
    assert before == (
        files_below(local.root / "out/runs"),
        files_below(local.root / "out/store/xps"),
    )


def test_what_cannot_be_reproduced_is_refused_before_it_runs(local):
    fitting(local, STUDY + "    launcher(x=5, mode='imports')")
    rows = local.finish(status=1)
    local.run("prune", "g", 0, "--files", "state.txt", "--yes")
    for words, cause in [
        ([5], "is failed"),
        ([0, "-m", "los"], "Did you mean 'loss'?"),
        ([0, "--tolerance", "5"], "a share"),
        ([0, "--scratch", local.store], "outside the store"),
        ([], "stands for 6 XPs"),
        ([1], "which is no longer there"),
        ([2], f"xps/{rows[0]['sig']}/state.txt, which is no longer there"),
    ]:
        assert cause in local.run("reproduce", "g", *words, status=2).stderr
    assert len(local.events()) == 4 and not list(local.root.glob(".reproduce-*"))


def test_ctrl_c_cancels_its_job_and_leaves_nothing(local):
    fitting(local, "launcher()")
    local.finish()
    running = local.start("reproduce", "g", "--json", env={"LAB_WAIT": "1"})
    local.await_starts(2)
    running.send_signal(signal.SIGINT)
    assert json.loads(running.communicate()[0])["error"]["kind"] == "interrupted"
    wait_for(lambda: not is_running(local.events()[1]["pid"]), "the program to end")
    assert running.returncode == 130 and not list(local.root.glob(".reproduce-*"))


@pytest.mark.parametrize(
    ("before", "now", "was_resumed", "matches"),
    [
        ([1, float("nan")], [1, float("nan")], False, True),
        ([1, 2], [1.5, 2], False, False),
        ([1, 2], [2], False, False),
        ([2], [1, 2], True, True),
        ([2], [1, 3], True, False),
        ([1], [float("nan")], False, False),
        ([float("inf")], [1], False, False),
        ([0], [], False, False),
    ],
)
def test_a_metric_matches_if_all_its_values_do(before, now, was_resumed, matches):
    assert agreement("a", {"a": before}, {"a": now}, 0, was_resumed).matches == matches


def test_times_and_speeds_are_compared_only_on_request():
    results = ["loss", "steps", "timestep_error", "theta", "valid.items", "eps", "mem_loss"]
    others = ["time", "train.epoch_time", "eval_runtime", "samples_per_second", "fps", "step_ms"]
    series = dict.fromkeys(results + others, (1,))
    assert metrics_to_compare(series, []) == results
    assert metrics_to_compare(series, [], ranked_by=["fps"]) == [*results, "fps"]
    assert metrics_to_compare(series, ["fps"]) == ["fps"]


def test_export_and_import_carry_later_stages_with_all_that_they_need(local, tmp_path):
    fitting(local, STUDY)
    rows = local.finish("0-3")
    (tmp_path / "text").write_text(local.run("export", rows[2]["sig"], rows[3]["sig"]).stdout)
    (tmp_path / "other").mkdir()
    other = Project(tmp_path / "other")
    fitting(other, STUDY)
    with (tmp_path / "text").open() as text:
        imported = json.loads(other.run("import", "--json", stdin=text).stdout)["imported"]
    assert [xp["sig"] for xp in imported] == [rows[place]["sig"] for place in (0, 2, 3)]
    for xp in imported:
        other.run("run", "-f", xp["sig"])
    found = other.xps("find")
    assert states(found) == ["completed"] * 3 and found[2]["metrics"] == rows[3]["metrics"]
    assert found[1]["metrics"]["loss"] == rows[2]["metrics"]["loss"]
