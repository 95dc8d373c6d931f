"""`prune` frees what losers have saved, and nothing resumes from what is left."""

import json
import shutil
from pathlib import Path

from ...stopping.racer import racing, steps
from ...support.project import files_below, states
from ..unattended.study import await_closed

C = "completed"
SAVER = """
    from pathlib import Path
    from gridlib import function_main, get_xp
    from .train import is_open, note, wait

    @function_main(name="saver")
    def saver(x: int = 0, seed: int = 0, source=None, mode: str = "ok", epochs: int = 2):
        xp = get_xp()
        done = len(xp.link.load())  # It trusts that its checkpoint is as far as its history.
        note("start", after=done, found=sorted(path.name for path in xp.folder.glob("[!.]*.*")))
        (xp.folder / "train.log").write_text("log")
        for epoch in range(done + 1, epochs + 1):
            xp.link.push_metrics({"loss": x + seed / 10 + 1 / epoch}, step=epoch)
            (xp.folder / "model.pt").write_bytes(b"x" * 1000)
            (xp.folder / "optimizer.bin").write_text(str(epoch))
            if mode == "publishes":
                xp.publish("model.pt", step=epoch)
        if mode == "relative":
            Path("beside.pt").write_bytes(b"x" * 10)
            (xp.folder / "link.pt").symlink_to(Path("lab/train.py").resolve())
        if mode == "wait":
            wait("gate")
        if mode == "raise" and not is_open("mended"):
            raise ValueError("no luck")
"""


def saving(project, body, name="g"):
    project.write("lab/saver.py", SAVER)
    lines = ["from ..saver import saver", "launcher = launcher.using(saver)", *body]
    project.grid("\n".join(lines), name)


def prune(project, *words, glob="*.pt", grid="g"):
    return json.loads(project.run("prune", grid, *words, "--files", glob, "--json").stdout)


def having(rows, name="model.pt"):
    return [Path(row["folder"], name).exists() for row in rows]


def test_it_lists_asks_and_spares_winners_with_their_seeds_and_tagged_xps(local):
    runs = "[launcher(x=x, seed=seed) for x in range(4) for seed in range(2)]"
    saving(local, [f"launcher.best({runs}, 'loss', top=2, over='seed')"])
    saving(local, ["launcher.best([launcher(x=3), launcher(x=9)], 'loss')"], "other")
    rows = local.finish()
    local.finish(grid="other")
    await_closed(local)
    local.run("tag", "paper", "g", "x=2", "seed=1")
    before = files_below(local.store)
    assert "2 kB could be freed by: gridlib prune g --files '*.pt'" in local.run("gc").stdout
    asked = local.run("prune", "g", "--files", "*.pt", status=2)
    assert f"1 kB  xps/{rows[4]['sig']}/model.pt" in asked.stdout and "--yes" in asked.stderr
    assert prune(local, "--dry-run")["bytes"] == 2000 and files_below(local.store) == before
    assert prune(local, "x=3", "--yes")["deleted"]
    assert having(rows) == [True] * 7 + [False]

    prune(local, "--yes", glob="*")
    kept = [True, True, True, True, False, True, True, False]
    assert having(rows) == having(rows, "optimizer.bin") == kept
    gone = {path.name for path in before.keys() - files_below(local.store).keys()}
    assert gone == {"model.pt", "optimizer.bin"}
    assert [row["metrics"] for row in local.finish()] == [row["metrics"] for row in rows]
    assert len(local.events()) == 9


def test_it_spares_what_is_unfinished_and_what_that_needs_in_any_grid(local):
    sources = "a, b, c = launcher(x=0), launcher(x=1), launcher(x=2, mode='publishes')"
    saving(local, [sources, "launcher(x=3, mode='raise')", "launcher(x=4, mode='wait')"])
    later = "launcher(x=5, source=[a / 'model.pt', c.at(1) / 'model.pt'], mode='raise')"
    saving(local, [sources, later], "later")
    local.launch()
    local.finish(grid="later", status=1)
    rows = local.await_states(C, C, C, "failed", "running")
    local.await_starts(6)
    prune(local, "--yes")
    assert having(rows[:4]) == [True, False, False, True]
    assert local.info(rows[2]["sig"])["checkpoints"] == [1]
    assert not prune(local, "--state", "running", "--yes")["files"]
    prune(local, "--state", "failed", "--yes")
    assert having(rows[:4]) == [True, False, False, False]

    local.open("mended")
    local.open()
    assert states(local.finish("--retry")) == [C] * 5
    again = [event for event in local.events() if event["x"] == 3][-1]
    assert again["after"] == 0 and again["found"] == ["history.jsonl"]
    assert len(local.info(rows[3]["sig"])["histories_set_aside"]) == 1


def test_while_a_best_is_undecided_any_completed_candidate_may_win(local):
    saving(local, ["launcher.best([launcher(x=1), launcher(x=2), launcher(mode='wait')], 'loss')"])
    local.launch()
    rows = local.await_states(C, C, "running")
    assert not prune(local, "--yes")["files"]
    local.open()
    await_closed(local)
    prune(local, "--yes")
    assert having(rows) == [False, False, True]


def test_nothing_starts_from_a_pruned_xp_until_that_has_run_again(local):
    saving(local, ["launcher(x=1)"])
    (row,) = local.finish()
    prune(local, "--yes")
    users = [
        "source = launcher(x=1)",
        "launcher.branch(source)(epochs=3)",
        "launcher(x=2, source=source)",
        "launcher(x=3, source=source / 'optimizer.bin')",
    ]
    saving(local, users)
    rows = local.finish(status=1)
    assert states(rows) == [C, "blocked", "blocked", C] and "was pruned" in rows[1]["note"]
    assert "--replace-done" in local.run("run", "-f", row["sig"], status=1).stderr
    local.run("grid", "g", 0, "--replace-done")
    assert states(local.finish()) == [C] * 4
    starts = [(event["x"], event["after"]) for event in local.events()]
    assert sorted(starts) == [(1, 0), (1, 0), (1, 2), (2, 0), (3, 0)]


def test_a_name_without_its_suffix_needs_all_its_files(local):
    trunk = "trunk = launcher(mode='publishes')"
    saving(local, [trunk])
    local.edit(
        'xp.publish("model.pt"',
        '(xp.folder / "model.json").touch()\n            xp.publish("model.pt", "model.json"',
        "lab/saver.py",
    )
    local.finish()
    prune(local, "--yes")
    sources = "trunk / 'model', trunk.at(1) / 'model', trunk.at(1) / 'model.json'"
    saving(local, [trunk, f"for source in ({sources}): launcher(source=source)"])
    assert states(local.finish(status=1)) == [C, "blocked", "blocked", C]


def test_the_other_seeds_of_a_failed_xp_may_win_after_a_retry(local):
    runs = "[launcher(x=x, seed=seed) for x in range(3) for seed in range(2)]"
    saving(local, [f"launcher.best({runs}, 'loss', over='seed')"])
    local.edit('mode == "raise" and', "(x, seed) == (0, 1) and", "lab/saver.py")
    rows = local.finish(status=1)
    await_closed(local)
    prune(local, "--yes")
    assert having(rows) == [True] * 4 + [False] * 2


def test_a_race_has_its_own_winner_beside_a_best(local):
    race = "race = launcher.race('loss', 2, first=1)"
    saving(
        local,
        [race, "runs = [race(x=x) for x in (2, 1)]", "launcher.best(runs, 'step', maximize=True)"],
    )
    local.env["GRIDLIB_WORKERS"] = "1"
    rows = local.finish()
    await_closed(local)
    assert states(rows) == [C, C] and not prune(local, "--yes")["files"]


def test_a_pruned_branch_takes_its_copy_again(local):
    saving(local, ["launcher.branch(launcher(mode='publishes').at(1))(x=1, mode='ok', epochs=3)"])
    first = local.finish()[1]
    prune(local, "x=1", "--yes")
    (again,) = local.finish("x=1", "--replace-done")
    assert again["metrics"] == first["metrics"] and having([again]) == [True]
    assert [event["after"] for event in local.events()] == [0, 1, 1]


def test_files_by_relative_paths_go_and_the_project_stays(local):
    saving(local, ["launcher(mode='relative')"])
    local.write("weights.pt", "the project's")
    local.commit()
    local.finish()
    code = files_below(local.root / "lab"), files_below(local.store / "snapshots")
    found = prune(local, "--yes", glob="*")["files"]
    assert {Path(file["path"]).name for file in found} == {"beside.pt", "model.pt", "optimizer.bin"}
    assert code == (files_below(local.root / "lab"), files_below(local.store / "snapshots"))


def test_the_losers_of_a_race_go_and_start_afresh_without_it(local):
    local.env["GRIDLIB_WORKERS"] = "1"
    racing(local, "race = launcher.race('valid.loss', 9)\nfor x in range(5): race(x=x, epochs=9)")
    rows = local.finish()
    await_closed(local)
    assert rows[0]["state"] == C and rows[-1]["state"] == "stopped"
    prune(local, "--yes", glob="epoch")
    assert having(rows, "epoch") == [True] + [False] * 4
    racing(local, "for x in range(5): launcher(x=x, epochs=9)")
    assert steps(local.finish()) == [9] * 5
    assert {event["after"] for event in local.events()} == {0}


def test_gc_removes_what_the_races_and_searches_of_a_deleted_grid_have_left(local):
    body = (
        "launcher.bind(epochs=2).race('valid.loss', 2).search({'x': [1, 2]}, trials=2, parallel=2)"
    )
    racing(local, body)
    local.finish()
    await_closed(local)
    assert "Nothing to remove" in local.run("gc", "--only", "races", "--only", "searches").stdout
    shutil.rmtree(local.store / "grids/g")
    assert "Nothing to remove" in local.run("gc", "--only", "searches").stdout, "its XPs stay"
    removed = json.loads(local.run("gc", "--yes", "--json").stdout)["garbage"]
    kinds = {Path(item["path"]).relative_to(local.store).parts[0] for item in removed}
    assert kinds == {"xps", "batches", "races", "searches", "agendas"}
    assert not [
        path for kind in kinds for path in (local.store / kind).rglob("*") if path.is_file()
    ]
    assert len(local.finish()) == 2 and len(local.events()) == 4
