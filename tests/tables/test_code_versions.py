"""Which code made a number: versions, their warning, --old-code and diff."""

import json
import sys

import pytest

from ..support.project import states

MIXED = "mix versions of the code"
RESUMING = """
    from gridlib import function_main, get_xp, to_absolute_path

    @function_main
    def main(resumes: bool = True):
        link = get_xp().link
        link.load()
        if not resumes:
            link.update_history([])
        for epoch in range(len(link.history), 4):
            link.push_metrics({"loss": 1 / (epoch + 1)})
            assert epoch < 2, "a bug"
"""


def codes(rows):
    return [row["code"] for row in rows]


def sigs(rows):
    return [row["sig"] for row in rows]


def with_a_fix(project):
    """Two seeds ran before a fix, and one after it."""
    project.grid("for seed in range(2): launcher(seed=seed)")
    project.finish()
    project.edit("lr + x}", "lr + x + 1}")
    project.grid("for seed in range(3): launcher(seed=seed)")
    return project.finish()


def test_a_mean_over_versions_says_so_until_the_old_ones_have_run_again(local):
    old, same, new = codes(rows := with_a_fix(local))
    assert old and old == same != new
    text = local.run("status", "g", "--over", "seed").stdout
    assert "3 (mixed code)" in text and f"#0-1 ran {old}; #2 ran {new}" in text
    assert "They differ in lab/train.py" in text
    assert sigs(local.xps("status", "g", "--old-code")) == sigs(rows[:2])
    local.finish("--old-code", "--clear", "--yes")
    assert codes(local.rows()) == [new] * 3 and len(local.events()) == 5
    assert "mix" not in local.run("status", "g", "--over", "seed").stdout
    assert local.xps("status", "g", "--old-code") == []


def test_every_way_to_a_mean_or_a_best_warns(local):
    with_a_fix(local)
    for flags in ("--json", "--format=latex --over=seed", "--format=csv --over=seed"):
        done = local.run("status", "g", *flags.split())
        assert MIXED in done.stderr and (MIXED in done.stdout) == (flags == "--json")
    assert "mixed_code" in done.stdout
    assert MIXED in local.run("plot", "g", "--over", "seed").stderr
    for call in ("best('valid.loss')", "frame(over='seed')", "export('markdown')"):
        assert MIXED in local.python(f"import gridlib; gridlib.load_grid('g').{call}").stderr
    assert not local.python("import gridlib; gridlib.load_grid('g')[:2].best('valid.loss')").stderr
    local.grid("launcher.like(launcher.best([launcher(seed=s) for s in range(3)], 'valid.loss'))")
    assert "compares several versions of lab/train.py" in local.run("grid", "g").stdout


@pytest.mark.parametrize("in_git", [True, False])
def test_only_files_that_the_program_used_count(local, in_git):
    local.write("lab/late.py", "SCALE = 1\n")
    local.edit('    print(f"hello', '    from . import late\n    print(f"hello')
    if in_git:
        local.commit()
    local.grid("launcher(x=0)")
    (first,) = codes(local.finish())
    for path in ("README.md", "lab/unused.py"):
        local.write(path, "NEW = 1\n")
    local.grid("launcher(x=0); launcher(x=1); launcher(x=2)")
    local.run("run", "x=2")
    assert codes(local.finish()) == [first] * 3
    assert local.xps("status", "g", "--old-code") == []
    local.edit("1", "2", "lab/late.py")
    assert len(local.xps("status", "g", "--old-code")) == 3
    local.edit("2", "1", "lab/late.py")
    assert local.xps("status", "g", "--old-code") == []


def test_a_module_that_only_some_xps_import_mixes_nothing(local):
    local.write("lab/big.py", "WIDTH = 1\n")
    local.edit('    print(f"hello', '    if x: from . import big\n    print(f"hello')
    local.grid("launcher(x=0); launcher(x=1)")
    rows = local.finish()
    assert MIXED not in local.run("status", "g").stdout
    local.edit("1", "2", "lab/big.py")
    assert sigs(local.xps("status", "g", "--old-code")) == sigs(rows[1:])


def test_an_explorer_in_the_mains_own_file_does_not_count(local):
    script = """
        import gridlib

        @gridlib.function_main
        def main(x: int = 0):
            gridlib.get_xp().link.push_metrics({"loss": x})

        def explorer(launcher):
            launcher(x=1)

        if __name__ == "__main__":
            gridlib.run_grid(main, explorer, "g")
    """
    for text in (script, script.replace("launcher(x=1)", "launcher(x=1); launcher(x=2)")):
        local.write("study.py", text)
        local.run(program=["study.py"])
    first, second = codes(local.rows())
    assert first and first == second
    local.edit('"loss": x', '"loss": -x', "study.py")
    local.edit('"g"', '"g", old_code=True, clear=True', "study.py")
    local.run(program=["study.py"])
    assert [row["metrics"]["loss"] for row in local.rows()] == [-1, -2]


def test_a_queued_job_has_the_version_of_its_snapshot_and_a_killed_one_keeps_it(local):
    local.commit()
    local.grid("launcher(x=0, mode='wait'); launcher(x=1, mode='kill')")
    local.launch("--workers", 1)
    local.await_starts(1)
    (running, _) = codes(local.rows())
    local.edit('"first"', '"other"')
    local.open()
    assert running and codes(local.await_states("completed", "failed")) == [running] * 2
    assert len(local.xps("status", "g", "--old-code")) == 2


def test_a_run_that_went_on_after_a_fix_has_both_versions(local):
    local.write("lab/train.py", RESUMING)
    local.grid("launcher(resumes=True); launcher(resumes=False)")
    old = codes(local.finish(status=1))[0]
    local.edit("epoch < 2", "epoch < 9")
    rows = local.finish("--retry")
    assert states(rows) == ["completed"] * 2
    assert f"#0 ran {old} then {rows[0]['code']}" in local.run("status", "g").stdout
    assert sigs(local.xps("status", "g", "--old-code")) == sigs(rows[:1])


def test_attempts_from_before_versions_are_unknown(local):
    rows = with_a_fix(local)
    for file in local.store.glob(f"xps/{rows[0]['sig']}/attempts/*.json"):
        record = {
            k: v for k, v in json.loads(file.read_text()).items() if k not in ("code", "gpus")
        }
        file.unlink() if "code" in file.name else file.write_text(json.dumps(record))
    first = local.rows()[0]
    assert (first["code"], first["gpu_hours"]) == (None, None) and first["elapsed_s"] > 0
    assert sigs(local.xps("status", "g", "--old-code")) == sigs(rows[1:2])
    assert f"The code of {first['sig']} is not known" in local.run("diff", "g", 0, 2).stdout


def test_a_command_has_the_files_that_it_names(local):
    local.write("fit.py", "import sys; open('out.txt', 'a').write(sys.argv[-1])\n")
    for path in ("conf.yaml", "out.txt", "other.py"):
        local.write(path, "1\n")
    local.write(
        "lab/train.py",
        f"""
        import gridlib
        main = gridlib.command_main("{sys.executable} fit.py --conf=conf.yaml out.txt")
        """,
    )
    local.grid("launcher(x=1); launcher(x=2)")
    first, second = codes(local.finish("--workers", 1))
    local.write("other.py", "2\n")
    assert first and first == second and local.xps("status", "g", "--old-code") == []
    local.write("conf.yaml", "2\n")
    assert len(local.xps("status", "g", "--old-code")) == 2
    assert "-1\n+2" in local.run("diff", "g", 0).stdout


def test_diff_of_two_xps_and_with_the_working_tree(local):
    old, same, new = sigs(with_a_fix(local))
    local.edit("lr: float = 0.1", "lr: float = 0.5")
    text = local.run("diff", old, new).stdout
    assert "seed  0 -> 2" in text and "valid.loss  0.1 -> 1.1" in text and "train.loss" not in text
    assert (
        '+    xp.link.push_metrics({"valid": {"loss": lr + x + 1}})' in text and "0.5" not in text
    )
    assert local.run("diff", "g", 0, 2).stdout == text
    assert "Code: the same\n\nMetrics: the same" in local.run("diff", old, same).stdout
    data = json.loads(local.run("diff", new, "--json").stdout)
    assert (data["b"], data["config"]) == ("working tree", {"lr": {"a": 0.1, "b": 0.5}})
    assert sum(line[:2] == "+d" for line in data["code"]) == 1 and data["metrics"] is None
    local.edit("import json", "import (")
    done = local.run("diff", new)
    assert "+import (" in done.stdout and "The config is not compared" in done.stderr
    assert "one XP or two" in local.run("diff", old, same, new, status=2).stderr


def test_over_ssh_the_working_tree_is_the_laptops(far):
    far.grid("launcher()")
    (row,) = far.finish()
    assert row["code"] and far.xps("status", "g", "--old-code") == []
    far.edit('"first"', '"other"')
    assert sigs(far.xps("status", "g", "--old-code")) == [row["sig"]]
    assert '+VERSION = "other"' in far.run("diff", row["sig"]).stdout


def test_a_fresh_start_with_steps_has_only_the_new_version(local):
    body = RESUMING.replace("link.load()", "pass").replace("len(link.history), ", "")
    push = "for part in 'ab': link.push_metrics({part: epoch}, step=epoch)"
    local.write("lab/train.py", body.replace('link.push_metrics({"loss": 1 / (epoch + 1)})', push))
    local.grid("launcher()")
    local.finish(status=1)
    local.edit("epoch < 2", "epoch < 9")
    assert states(local.finish("--retry")) == ["completed"]
    assert local.xps("status", "g", "--old-code") == []


def test_constants_that_only_an_explorer_uses_do_not_count(local):
    grid = """
        from gridlib import function_main

        SCALE = 1
        SEEDS = 1

        @function_main(name="own")
        def own(seed: int = 0):
            print(SCALE)

        def explorer(launcher):
            for seed in range(SEEDS):
                launcher.using(own)(seed=seed)
    """
    local.write("lab/grids/g.py", grid)
    assert codes(local.finish()) != [None]
    local.edit("SEEDS = 1", "BASE = 1\n\nSEEDS = BASE + 1", "lab/grids/g.py")
    assert local.xps("status", "g", "--old-code") == []
    local.edit("SCALE = 1", "SCALE = 2", "lab/grids/g.py")
    assert len(local.xps("status", "g", "--old-code")) == 1


def test_a_scripts_main_has_what_it_uses_and_no_other_global(local):
    script = """
        import random, gridlib

        class Options(dict):
            def __getattr__(self, name):
                return object.__getattribute__(self, name) if name[0] == "_" else self[name]

        class Base:
            width = 64
            options = Options(a=1)

        class Net(Base): ...

        net = Net()

        @gridlib.function_main
        def main(x: int = 0):
            random.seed(net.width)

        for seed in range(2):
            gridlib.run_grid(main, lambda run: [run(x=x) for x in range(seed + 1)], "g")
    """
    local.write("study.py", script)
    local.run(program=["study.py"])
    first, second = codes(local.rows())
    local.write("study.py", script.replace("64", "32").replace("range(2)", "[2]"))
    local.run(program=["study.py"])
    assert first == second != codes(local.rows())[2]
    assert "+Base.width = 32" in local.run("diff", "g", 0, 2).stdout


def test_a_scripts_main_has_its_version_in_a_later_stage_too(local):
    script = """
        import gridlib

        @gridlib.function_main
        def main(x: int = 0):
            print(64)

        def explorer(run):
            run.after(run(x=0))(x=1)

        print(len(gridlib.run_grid(main, explorer, "g", silent=True, OPTIONS)))
    """
    local.write("study.py", script.replace("OPTIONS", ""))
    local.run(program=["study.py"])
    local.write("study.py", script.replace("OPTIONS", "old_code=True").replace("64", "32"))
    assert local.run(program=["study.py"]).stdout == "2\n"
