"""An XP is stale once a file that its parameters name has other contents."""

import os
import shutil
import sys

import pytest

READER = """
    import subprocess
    from pathlib import Path
    from gridlib import function_main, get_xp
    from .train import is_open, note, wait

    @function_main(exclude=["scratch"], name="reader")
    def reader(x: int = 0, path="", scratch: str = "", out: str = "", mode="ok", source=None):
        link = get_xp().link
        step = len(link.load()) + 1
        if mode == "wait":
            Path(path).read_text()
        note("start")
        if mode == "wait":
            wait("gate")
        if mode == "appends":
            with open(path, "a") as file:
                file.write("more")
        if mode == "unseen":
            subprocess.run(["sh", "-c", 'echo more >> "$0"', path])
        link.push_metrics({"loss": x}, step=step)
        link.push_metrics({"loss": x}, step=step + 1)
        if mode == "raise" and not is_open("mended"):
            raise ValueError("no luck")
"""


def reading(project, *lines):
    project.write("lab/reader.py", READER)
    head = ["from ..reader import reader", "launcher = launcher.using(reader)"]
    project.grid("\n".join([*head, *lines]))


def stale(project, *words, **options):
    return [row["stale"] for row in project.xps("status", "g", *words, **options)]


def test_new_contents_make_its_readers_and_their_users_stale(project):
    project.write("a.csv", "one")
    project.write("../b.csv", "x" * 100_000)
    big = project.folder / "b.csv"
    first = "first = launcher(path='a.csv')"
    reading(project, first, "launcher(x=1, source=first)", f"launcher(x=2, path=[{str(big)!r}])")
    project.commit()
    project.finish()
    for file in (project.root / "a.csv", big):
        os.utime(file, (1, 1))
    assert stale(project) == [False] * 3

    project.write("a.csv", "two")
    assert stale(project) == [True, True, False]
    assert "#0 stale: it read earlier contents of a.csv" in project.run("status", "g").stdout
    project.write("a.csv", "one")
    big.write_text("y" * 100_000)
    os.utime(big, (1, 1))
    assert stale(project) == [False, False, True], "though its size and its date are the same"
    project.finish()
    assert len(project.events()) == 3, "a launch repeats nothing"
    project.finish("--state", "stale", "--clear", "--yes")
    assert stale(project) == [False] * 3 and project.started() == [0, 1, 2, 2]
    big.unlink()
    assert stale(project) == [False] * 3, "a file that is gone cannot tell"


def test_a_clone_is_judged_by_its_own_copy(local):
    local.write("data/a.csv", "one")
    reading(local, "launcher(path='data/a.csv')")
    local.commit()
    local.finish()
    clone = local.folder / "clone"
    local.git("clone", "--quiet", ".", str(clone))
    assert stale(local, "--dir", local.store, cwd=clone) == [False]
    (clone / "data/a.csv").write_text("two")
    assert stale(local, "--dir", local.store, cwd=clone) == [True] and stale(local) == [False]
    local.write("../unrelated/data/a.csv", "two")
    assert stale(local, "--dir", local.store, cwd=local.folder / "unrelated") == [False]


@pytest.mark.parametrize("in_git", [True, False])
def test_what_it_writes_itself_and_what_is_excluded_do_not_count(local, in_git):
    names = ["a.txt", "b.txt", "c.txt", "data/train.txt", "runs/latest/other.txt"]
    for name in names:
        local.write(name, "one")
    reading(
        local,
        "launcher(path='a.txt', mode='appends')",
        "launcher(path='b.txt', mode='unseen')",
        "launcher(scratch='c.txt', out='data/train.txt')",
        "launcher(out='data', path='runs/latest')",
    )
    if in_git:
        local.commit()
    local.finish()
    assert stale(local) == [False] * 4
    for name in names:
        local.write(name, "other")
    assert stale(local) == [False] * 4


def test_a_change_under_a_run_or_between_its_attempts_counts(local):
    local.write("a.txt", "one")
    reading(local, "launcher(path='a.txt', mode='wait')", "launcher(path='a.txt', mode='raise')")
    local.launch()
    local.await_starts(2)
    local.await_states("running", "failed")
    local.write("a.txt", "two")
    local.open()
    local.open("mended")
    local.finish("--retry")
    assert stale(local) == [True, True]
    local.write("a.txt", "one")
    assert stale(local) == [False, True], "the second has read both"


def test_small_folders_of_data_stand_for_their_files(local):
    local.write("data/small/part/a.csv", "one")
    for number in range(257):
        local.write(f"data/large/{number}.csv", "one")
    paths = ["data/small", "data/small/*/*.csv", "data/large", ".", "data/large/0.csv,lab"]
    reading(local, f"for path in {paths}: launcher(path=path)")
    local.finish()
    local.write("data/small/downloaded.csv", "new")
    assert stale(local) == [False] * 5
    local.write("data/small/part/a.csv", "two")
    local.write("data/large/0.csv", "two")
    assert stale(local) == [True, True, False, False, True]


def test_a_commands_data_counts_and_its_code_and_output_do_not(local):
    local.write("fit.py", "import sys; open(sys.argv[-1], 'a').write('more')")
    for name in ("fixed.txt", "given.txt", "table.txt"):
        local.write(name, "one")
    local.write(
        "lab/grids/g.py",
        f"""
        from gridlib import command_main
        main = command_main([{sys.executable!r}, "fit.py", "--first", "fixed.txt"])
        def explorer(launcher):
            launcher(second="given.txt", third="table.txt")
        """,
    )
    (row,) = local.finish()
    assert set(local.info(row["sig"])["attempts"][0]["data"]) == {"fixed.txt", "given.txt"}


def test_a_config_file_is_stale_only_until_the_user_keeps_its_xps(local):
    local.write("model.yaml", "depth: 1")
    reading(local, "launcher(path='model.yaml')")
    local.finish()
    local.write("model.yaml", "# A remark.\ndepth: 1")
    assert stale(local) == [False]
    local.write("model.yaml", "depth: 2")
    assert stale(local) == [True]
    local.finish("--on-drift=keep")
    assert stale(local) == [False]


def test_many_xps_and_tables_read_a_large_file_once(local):
    big = local.folder / "big.bin"
    big.write_bytes(bytes(3_000_000))
    hook = f"""
        import os, sys
        reads = os.open({str(local.folder / "reads")!r}, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        def note(event, arguments):
            if event == "open" and str(arguments[0]).endswith("big.bin"):
                os.write(reads, b".")
        sys.addaudithook(note)
    """
    local.write("../hooks/sitecustomize.py", hook)
    local.env["PYTHONPATH"] = str(local.folder / "hooks")
    reading(local, f"for x in range(12): launcher(x=x, path={str(big)!r})")
    local.finish()
    assert stale(local, cwd=local.root) == [False] * 12
    assert (local.folder / "reads").read_text() == "."
    big.touch()
    assert stale(local, cwd=local.root) == stale(local, cwd=local.root) == [False] * 12
    assert (local.folder / "reads").read_text() == ".."
    shutil.rmtree(local.store / "digests")
    big.write_bytes(bytes(3_000_001))
    assert stale(local, cwd=local.root) == [True] * 12
    assert (local.folder / "reads").read_text() == "..", "its size tells"


def test_a_job_that_is_too_short_for_its_file_leaves_the_rest_to_the_next(local):
    big = local.folder / "big.bin"
    with big.open("wb") as file:
        file.truncate(130 << 20)
    hook = """
        import os, time
        from gridlib.experiment.attempt import data_watch
        from gridlib.store.caches import digests
        read = digests._read
        def read_one_piece(*arguments):
            for line in read(*arguments):
                yield line
                if "LAB_SLOW" in os.environ:
                    data_watch.PATIENCE_S = 0
                    open(os.environ["LAB_SLOW"], "w").close()
                    time.sleep(600)
        digests._read = read_one_piece
    """
    reading(local, f"for x in range(2): launcher(x=x, path={str(big)!r}, mode='wait')")
    local.edit("Path(path).read_text()", "pass", "lab/reader.py")
    local.write("lab/__init__.py", hook)
    local.finish(0, env={"LAB_SLOW": str(local.folder / "gate")})
    (entry,) = (local.store / "digests").iterdir()
    assert stale(local) == [False] and len(entry.read_text().split()) == 1
    local.finish()
    assert len(entry.read_text().split()) == 3
    big.touch()
    assert stale(local) == [False, False]
    with big.open("r+b") as file:
        file.seek(-1, os.SEEK_END)
        file.write(b"x")
    assert stale(local) == [True, True]
