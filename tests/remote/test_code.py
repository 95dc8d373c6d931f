"""How the code gets to the cluster."""

import subprocess

import pytest

from ..support.project import files_below, states


def versions(laptop):
    return {event["x"]: event["version"] for event in laptop.events()}


@pytest.mark.parametrize("in_git", [True, False])
def test_the_working_tree_arrives_less_what_is_ignored_and_follows_deletions(far, in_git):
    far.grid("launcher()")
    far.write(".gitignore", "data/\n")
    for path in ("data/big", ".venv/pyvenv.cfg", "old/gone.py", "a [b] *;$c\n#é.txt"):
        far.write(path, "text")
    (far.root / "link").symlink_to("lab/grids")
    if in_git:
        far.git("init", "--quiet")
    far.run("grid", "g", "--dry-run")
    names = {path.name for path in far.far.iterdir()}
    assert names == {".gitignore", ".gridlib", "lab", "link", "old", "a [b] *;$c\n#é.txt"}
    assert (far.far / "link").is_symlink()

    (far.far / "notes").write_text("made on the cluster")
    (far.root / "old/gone.py").unlink()
    (far.root / "old").rmdir()
    far.write("old", "a file now")
    far.run("grid", "g", "--dry-run")
    assert (far.far / "old").read_text() == "a file now" and (far.far / "notes").exists()


def test_what_the_lines_before_the_login_make_is_sent(far):
    far.grid("launcher()")
    far.set(before="echo 1.2 > version.txt")
    far.run("grid", "g", "--dry-run")
    assert (far.far / "version.txt").read_text() == "1.2\n"


def test_a_folder_on_the_cluster_is_not_replaced_by_a_link(far):
    far.grid("launcher()")
    (far.root / "data").symlink_to("/nowhere")
    (far.far / "data/set").mkdir(parents=True)
    assert "\n  data/\n" in far.run("grid", "g", status=1).stderr
    assert (far.far / "data/set").is_dir() and not (far.far / "lab").exists()


def test_queued_jobs_keep_their_code_even_with_snapshots_off(far):
    far.set(workers=1, code="off")
    far.grid("launcher(x=0, mode='wait'); launcher(x=1)")
    commit = far.commit()
    far.launch()
    far.edit('"first"', '"other"')
    far.grid("launcher(x=2)", "h")
    (row,) = far.launch(grid="h")
    far.open()
    far.finish(grid="h")
    far.await_states("completed", "completed")
    assert versions(far) == {0: "first", 1: "first", 2: "other"}
    (attempt,) = far.info(row["sig"])["attempts"]
    with open(attempt["patch"]) as patch:
        assert attempt["commit"] == commit and '+VERSION = "other"' in patch.read()


def test_edits_on_the_cluster_stop_a_launch_until_they_are_taken_or_dropped(far):
    far.grid("launcher(x=1)")
    far.run("grid", "g", "--dry-run")
    theirs = far.far / "lab/train.py"
    theirs.write_text(theirs.read_text().replace('"first"', '"there"'))
    far.grid("launcher(x=2)")
    before = files_below(far.far / "lab")
    refusal = far.run("grid", "g", status=1).stderr
    assert "edited on the cluster" in refusal and "lab/train.py" in refusal
    assert files_below(far.far / "lab") == before

    far.edit('"first"', '"there"')
    far.finish()
    theirs.write_text("broken")
    far.grid("launcher(x=3)")
    far.run("grid", "g", status=1)
    theirs.unlink()
    far.finish()
    assert versions(far) == {2: "there", 3: "there"}


def test_a_clone_on_the_cluster_is_updated_but_not_under_its_own_jobs_or_edits(far):
    far.grid("launcher(x=1, mode='wait')")
    far.commit()
    subprocess.run(["git", "clone", "--quiet", far.root, far.far], check=True)
    far.launch("--code", "off", cwd=far.far, env={"GRIDLIB_CLUSTER": ""})
    far.edit('"first"', '"other"')
    assert "runs the code in" in far.run("grid", "g", status=1).stderr
    far.open()
    far.await_states("completed")

    far.grid("launcher(x=2)")
    (far.far / "lab/__init__.py").write_text("# Never committed.")
    assert far.run("grid", "g", status=1).stderr.count("lab/") == 1
    (far.far / "lab/__init__.py").write_text("")
    far.finish()
    assert versions(far) == {1: "first", 2: "other"}


def test_by_git_only_a_pushed_commit_runs(far):
    far.set(sync="git")
    far.grid("launcher(x=1)")
    far.commit()
    far.git("init", "--quiet", "--bare", "../origin.git")
    far.git("remote", "add", "origin", str(far.folder / "origin.git"))
    assert "is not pushed" in far.run("grid", "g", status=2).stderr
    far.git("push", "--quiet", "origin", "main")
    assert far.sshd.logins() == 0
    assert states(far.finish()) == ["completed"]

    far.edit('"first"', '"other"')
    far.grid("launcher(x=2)")
    assert "lab/train.py" in far.run("grid", "g", status=2).stderr
    commit = far.commit()
    far.git("push", "--quiet", "origin", "main")
    far.git("checkout", "--quiet", "-b", "elsewhere", "HEAD~")
    far.set(branch="main")
    (row,) = far.finish()
    assert versions(far) == {1: "first", 2: "other"}
    assert far.info(row["sig"])["attempts"][0]["commit"] == commit

    far.git("remote", "set-url", "origin", str(far.folder / "nowhere.git"))
    assert "cannot fetch commit" in far.run("grid", "g", status=1).stderr
