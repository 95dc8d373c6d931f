"""XPs that run from one snapshot never share a file that they write by a relative path."""

import json
import sys
from pathlib import Path

import pytest

from ..support.project import states

BODY = """
def work(x):
    found = {}
    for name in ("new.txt", "notes/new.txt", "notes/kept.txt", "ignored.log", "../beside.txt"):
        with open(name, "a") as file:
            file.write(str(x))
        found[name.replace(".", "_")] = "=" + open(name).read()
    return found | {"read": "=" + open("data/set.txt").read() + open("shortcut.txt").read()}
"""
MAIN = f"""
from gridlib import function_main, get_xp
{BODY}
@function_main
def main(x: int = 0, fails: bool = False):
    get_xp().link.push_metrics(work(x))
    assert not fails or get_xp().link.history[-1]["new_txt"] != f"={{x}}"
"""
SCRIPT = f"""
import json, os, sys
{BODY}
print(json.dumps(work(sys.argv[2])), file=open(os.environ["GRIDLIB_METRICS"], "a"))
"""


def prepare(project):
    project.write("lab/train.py", MAIN)
    project.write("fit.py", SCRIPT)
    project.write("notes/kept.txt", "kept")
    project.write(".gitignore", "data/\n*.log\n")
    (project.root / "shortcut.txt").symlink_to("notes/kept.txt")
    project.commit()
    project.write("data/set.txt", "data")
    project.write("ignored.log", "log")


def expected(x):
    written = dict.fromkeys(["new_txt", "notes/new_txt", "__/beside_txt"], f"={x}")
    written |= {"notes/kept_txt": f"=kept{x}", "ignored_log": f"=log{x}"}
    return written | {"read": f"=datakept{x}"}


def is_a_real_file(path):
    return path.is_file() and not path.is_symlink()


def last_entry(row):
    return json.loads(Path(row["folder"], "history.jsonl").read_text().splitlines()[-1])


@pytest.mark.parametrize("way", ["plain", "packed", "preload", "command"])
def test_each_xp_writes_its_own_files(project, way):
    options = {"packed": "per_job=2", "preload": "per_job=2, preload=True"}.get(way, "")
    project.grid(f"for x in (1, 2): launcher.slurm({options})(x=x)")
    project.write("s.json", '{"x": [1, 2]}')
    prepare(project)
    if way == "command":
        rows = project.finish("--command", f"{sys.executable} fit.py", grid="s.json")
    else:
        rows = project.finish()
    assert list(map(last_entry, rows)) == [expected(1), expected(2)]

    work = Path(project.info(rows[0]["sig"])["work_folder"])
    left = {str(path.relative_to(work)) for path in work.rglob("*") if is_a_real_file(path)}
    saved = {f"project/{name}" for name in ("new.txt", "notes/new.txt", "notes/kept.txt")}
    assert left == {*saved, "project/ignored.log", "beside.txt"}
    assert (project.root / "ignored.log").read_text() == "log"
    (copy,) = project.store.glob("snapshots/*/project/notes/kept.txt")
    assert copy.read_text() == "kept"


def test_a_retry_has_its_own_files_and_the_new_snapshot(local):
    local.grid("launcher(x=1, fails=True)")
    prepare(local)
    assert states(local.finish(status=1)) == ["failed"]
    local.write("data/set.txt", "more")
    local.write("later.txt", "")
    local.edit("    assert", "    open('later.txt')\n    assert")
    (row,) = local.finish("--retry")
    assert (last_entry(row)["new_txt"], last_entry(row)["read"]) == ("=11", "=morekept11")


def test_a_clear_starts_afresh_a_restore_goes_back_and_gc_frees_the_rest(local):
    local.grid("launcher(x=1)")
    prepare(local)
    (row,) = local.finish()
    first = local.info(row["sig"])["work_folder"]
    assert last_entry(*local.finish("--clear", "--yes")) == expected(1)
    local.run("restore")
    local.run("gc", "--yes")
    assert list(map(str, local.store.glob("work/*"))) == [first]
    assert Path(first, "project/new.txt").read_text() == "1"


@pytest.mark.parametrize("saves", [False, True])
def test_an_absolute_path_outlives_the_attempt_and_the_xps_folder_stays_clean(local, saves):
    local.write(
        "lab/train.py",
        f"""
        import glob, os
        from gridlib import function_main, get_xp

        @function_main
        def main():
            if {saves}:
                open("notes/new.txt", "w")
            paths = [os.path.abspath(path) for path in ("data/set.txt", "notes/kept.txt")]
            found = glob.glob(f"{{get_xp().folder}}/**/*.txt", recursive=True)
            get_xp().link.push_metrics({{"paths": paths, "found": found}})
        """,
    )
    local.grid("launcher()")
    local.write("notes/kept.txt", "kept")
    local.write(".gitignore", "data/")
    local.write("data/set.txt", "data")
    local.commit()
    entry = last_entry(*local.finish())
    assert [Path(path).read_text() for path in entry["paths"]] == ["data", "kept"]
    assert entry["found"] == []


def test_runs_at_the_keyboard_write_their_own_files_too(local):
    local.grid("for x in (1, 2): launcher(x=x)")
    prepare(local)
    for x in (1, 2):
        local.run("run", "--git-save", f"x={x}")
    assert list(map(last_entry, local.finish())) == [expected(1), expected(2)]


def test_a_large_file_is_read_in_place_and_may_not_be_overwritten(local):
    local.write("model.bin", "x" * (2 << 20))
    local.write(
        "lab/train.py",
        """
        from gridlib import function_main

        @function_main
        def main(mode: str = "r", x: int = 0):
            with open("model.bin", mode) as file:
                file.write("new") if mode == "a" else file.read()
            open("started", "w")
        """,
    )
    local.grid("launcher(); launcher(mode='a'); launcher(x=1)")
    local.commit()
    rows = local.finish("--workers", 1, status=1)
    assert states(rows) == ["completed", "failed", "failed"]
    assert all("model.bin was overwritten" in row["note"] for row in rows[1:])
    assert len(list(local.store.glob("work/*/project/started"))) == 2
    assert len(list(filter(is_a_real_file, local.store.rglob("model.bin")))) == 1


SAVES_ONCE = """
from pathlib import Path
from gridlib import function_main, get_xp

@function_main
def main(width: int = 0, where: str = ""):
    file = Path(where.replace("HERE", str(Path(__file__).parent)))
    if not file.exists():
        file.write_text(str(width))
    get_xp().link.push_metrics({"width": int(file.read_text())})
"""


def test_the_usual_places_for_checkpoints_are_each_xps_own(local):
    places = ["outputs/last.pt", "empty/last.pt", "checkpoints/last.pt", "HERE/last.pt"]
    local.write("lab/train.py", SAVES_ONCE)
    local.write("gridlib.toml", 'dir = "outputs"')
    local.grid(f"for at in {places}: launcher(width=16, where=at); launcher(width=256, where=at)")
    local.write(".gitignore", "checkpoints/")
    local.write("checkpoints/old.pt", "")
    (local.root / "empty").mkdir()
    local.commit()
    assert [row["metrics"]["width"] for row in local.finish()] == [16, 256] * len(places)


def test_a_large_ignored_checkpoint_may_not_be_overwritten_either(local):
    local.edit('    print(f"hello', '    open("model.pt", "a").write("more")\n    print(f"hello')
    local.grid("launcher()")
    local.write(".gitignore", "*.pt")
    local.write("model.pt", "x" * (2 << 20))
    local.commit()
    (row,) = local.finish(status=1)
    assert "model.pt was overwritten" in row["note"]


def test_a_program_finds_real_files_and_its_code_below_its_working_directory(local):
    local.write(
        "lab/train.py",
        """
        from pathlib import Path
        from gridlib import function_main

        @function_main
        def main():
            assert Path(__file__).relative_to(Path.cwd()) == Path("lab/train.py")
            assert Path("lab/train.py").resolve() == Path(__file__)
            Path("generated.py").touch()
            import generated
        """,
    )
    local.grid("launcher()")
    local.commit()
    assert states(local.finish()) == ["completed"]
