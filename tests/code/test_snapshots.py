import os
import subprocess
import sys
from pathlib import Path

import pytest

from ..support.project import states

QUEUED = "launcher.slurm_(array_parallelism=1)\nlauncher(x=1, mode='wait')\nlauncher(x=2)"


def test_a_queued_job_runs_the_code_as_it_was_submitted(project):
    project.grid(QUEUED)
    project.write(".gitignore", "data/\n")
    commit = project.commit()
    project.write("data/ignored.txt", "ignored")
    project.write("../neighbour.txt", "neighbour")
    project.write("lab/untracked.py", "WORD = 'untracked'")
    project.write("read_at_run_time.txt", "then")
    reads = "data/ignored.txt", "../neighbour.txt", "read_at_run_time.txt"
    project.edit(
        'VERSION = "first"',
        f"from .untracked import WORD\nVERSION = [WORD, *(open(p).read() for p in {reads})]",
    )
    rows = project.launch("--workers", 1)
    project.await_starts(1)
    project.write("lab/untracked.py", "raise SystemExit('edited')")
    project.write("read_at_run_time.txt", "now")
    project.open()
    project.await_states("completed", "completed")
    assert project.events()[1]["version"] == ["untracked", "ignored", "neighbour", "then"]

    (attempt,) = project.info(rows[1]["sig"])["attempts"]
    assert (attempt["commit"], attempt["host"]) == (commit, os.uname().nodename)
    assert attempt["python"] == sys.version.split()[0]
    assert commit in project.run("info", rows[1]["sig"]).stdout
    project.git("stash", "--include-untracked")
    project.git("apply", attempt["patch"])
    assert (project.root / "lab/untracked.py").read_text() == "WORD = 'untracked'"


def test_an_editable_install_does_not_bypass_the_snapshot(project):
    project.grid(QUEUED)
    project.write("libs/one/by_path.py", "WORD = 'then'")
    project.write("libs/two/by_finder/__init__.py", "from .inner import WORD")
    project.write("libs/two/by_finder/inner.py", "WORD = 'then'")
    project.write(
        "../site/sitecustomize.py",
        f"""
        import sys
        from importlib.machinery import PathFinder

        class Editable:
            def find_spec(name, path, target=None):
                return PathFinder.find_spec(name, [{str(project.root / "libs/two")!r}])

        sys.meta_path.append(Editable)
        sys.path.append({str(project.root / "libs/one")!r})
        """,
    )
    project.edit(
        'VERSION = "first"', "import by_path, by_finder\nVERSION = by_path.WORD + by_finder.WORD"
    )
    project.commit()
    project.launch("--workers", 1, env={"PYTHONPATH": str(project.folder / "site")})
    project.await_starts(1)
    project.write("libs/one/by_path.py", "WORD = 'now'")
    project.write("libs/two/by_finder/inner.py", "WORD = 'now'")
    project.open()
    project.await_states("completed", "completed")
    assert project.events()[1]["version"] == "thenthen"


def test_without_a_snapshot_a_job_refuses_a_default_that_was_edited(project):
    project.grid(QUEUED)
    project.launch("--workers", 1)
    project.await_starts(1)
    project.edit("lr: float = 0.1", "lr: float = 0.5")
    project.open()
    rows = project.await_states("completed", "failed")
    assert "lr was 0.1 at launch but is 0.5 in the job" in rows[1]["note"]


def test_equal_trees_share_a_snapshot_and_the_users_index_is_untouched(local):
    local.grid("for x in range(3): launcher(x=x)")
    local.commit()
    local.write("new.txt", "new")
    local.finish("x=0")
    local.finish("x=1")
    assert len(os.listdir(local.store / "snapshots")) == 1
    assert local.git("status", "--short") == "?? new.txt"
    local.write("new.txt", "newer")
    local.finish("x=2")
    assert len(os.listdir(local.store / "snapshots")) == 2


def test_a_huge_untracked_file_is_refused_by_name(local):
    local.grid("launcher()")
    local.commit()
    with (local.root / "dump.bin").open("wb") as file:
        file.truncate(100 << 30)
    error = local.run("grid", "g", status=2).stderr
    assert "dump.bin" in error and ".gitignore" in error
    assert not list(local.store.glob("xps/*"))
    assert states(local.finish("--no_git_save")) == ["completed"]
    assert not (local.store / "snapshots").exists()


def test_the_clean_and_pushed_policies(local):
    local.grid("for x in range(2): launcher(x=x)")
    local.commit()
    local.edit('"first"', '"second"')
    assert "lab/train.py" in local.run("grid", "g", "--code=clean", status=2).stderr
    local.commit()
    local.finish("x=0", "--code=clean")
    assert "Push it" in local.run("grid", "g", "--code=pushed", status=2).stderr
    subprocess.run(["git", "init", "--quiet", "--bare", local.folder / "remote"], check=True)
    local.git("remote", "add", "origin", str(local.folder / "remote"))
    local.git("push", "--quiet", "origin", "main")
    assert states(local.finish("--code=pushed")) == ["completed"] * 2


def test_a_repository_without_a_commit_links_and_a_nested_repository(local):
    local.grid("launcher()")
    local.git("init", "--quiet")
    local.write("vendor/helper.py", "WORD = 'nested'")
    subprocess.run(["git", "init", "--quiet", local.root / "vendor"], check=True)
    local.write("../far/away.txt", "linked")
    (local.root / "lab/far").symlink_to("../../far")
    local.edit(
        '"first"', "__import__('vendor.helper').helper.WORD + open('lab/far/away.txt').read()"
    )
    (row,) = local.finish()
    assert local.events()[0]["version"] == "nestedlinked"
    copy = Path(local.info(row["sig"])["attempts"][0]["snapshot"], "project/vendor/helper.py")
    assert copy.is_file() and copy.resolve() == copy


def test_queued_jobs_still_run_after_their_changed_default_is_kept(project):
    project.grid(QUEUED)
    project.commit()
    project.launch("--workers", 1)
    project.edit("lr: float = 0.1", "lr: float = 0.5")
    project.launch("--on-drift=keep", "--workers", 1)
    project.open()
    assert [(row["state"], row["note"]) for row in project.finish()] == [
        ("completed", "ran with lr=0.1")
    ] * 2
    assert [event["lr"] for event in project.events()] == [0.1, 0.1]


def test_what_a_preloaded_main_writes_beside_its_code_is_told_kept_and_not_passed_on(local):
    local.write("counter", "0")
    local.edit(
        '"first"',
        "(counter := Path(__file__).parents[1] / 'counter').read_text()\n"
        "if 'worker' in sys.argv[0]:\n    counter.write_text('1')",
    )
    local.grid("for x in range(3): launcher.slurm(per_job=2, preload=True)(x=x)")
    local.commit()
    assert "saved 1 file in their code snapshot" in local.run("grid", "g", "x<2", status=1).stdout
    local.finish("x=2")
    assert local.events()[-1]["version"] == "0"


def test_an_ignored_folder_that_was_removed_leaves_no_dangling_link(local):
    local.write(".gitignore", "logs/\n")
    (local.root / "logs").mkdir()
    local.edit('    print(f"hello', '    os.makedirs("logs", exist_ok=True)\n    print(f"hello')
    local.grid("for x in range(2): launcher(x=x)")
    local.commit()
    local.finish("x=0")
    (local.root / "logs").rmdir()
    assert states(local.finish()) == ["completed"] * 2


@pytest.mark.parametrize("oddity", ["a submodule", "diff settings", "a sparse checkout"])
def test_the_stored_patch_gives_back_the_working_tree(local, oddity):
    lines = "".join(f"line {number}\n" for number in range(9))
    for name in ("notes/a.txt", "inner/a.txt"):
        local.write(name, lines)
    local.grid("launcher()")
    allowed = ("-c", "protocol.file.allow=always")
    if oddity == "a submodule":
        inner = (local.root / "inner").rename(local.folder / "inner")
        for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Work"]):
            local.git("-C", inner, *words)
        local.git("init", "--quiet", "--initial-branch=main")
        local.git(*allowed, "submodule", "--quiet", "add", inner)
    local.commit()
    local.git(*allowed, "clone", "-q", "--recursive", ".", clone := local.folder / "clone")
    if oddity == "a submodule":
        local.edit("line 1", "committed", "inner/a.txt")
        local.git("-C", "inner", "commit", "-qam", "More")
    elif oddity == "diff settings":
        for setting in ("context 0", "noprefix true", "renames copies"):
            local.git("config", *f"diff.{setting}".split())
    else:
        local.git("sparse-checkout", "set", "lab", "inner")
    local.edit("line 5", "edited", "inner/a.txt")
    local.write("inner/new.bin", "\0new")
    local.write("other/new.txt", "new")
    (row,) = local.finish()
    local.git("-C", clone, "apply", local.info(row["sig"])["attempts"][0]["patch"])
    for name in ("inner/a.txt", "inner/new.bin", "other/new.txt"):
        assert (clone / name).read_bytes() == (local.root / name).read_bytes()
    assert (clone / "notes/a.txt").read_text() == lines


@pytest.mark.parametrize("submodule", ["new", "shallow"])
def test_a_submodule_without_its_pinned_commit_counts_from_its_own(local, submodule):
    local.write("../inner/a.txt", "first\n")
    local.grid("launcher()")
    commit, inner = local.commit(), local.folder / "inner"
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Work"]):
        local.git("-C", inner, *words)
    local.git("-c", "protocol.file.allow=always", "submodule", "--quiet", "add", inner)
    if submodule == "shallow":
        local.git("update-index", "--cacheinfo", f"160000,{'1' * 40},inner")
        local.git("commit", "-qm", "Pin")
        commit = local.git("rev-parse", "HEAD")
    local.edit("first", "edited", "inner/a.txt")
    (attempt,) = local.info(local.finish()[0]["sig"])["attempts"]
    patch, own = Path(attempt["patch"]).read_text(), local.git("-C", inner, "rev-parse", "HEAD")
    assert attempt["commit"] == commit and f"+Subproject commit {own}" in patch
    assert "+++ b/inner/a.txt" in patch and "+edited" in patch
