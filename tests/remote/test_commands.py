"""Over SSH, commands do what they do on the login node."""

import json
import os
import re

import pytest

from ..support.project import files_below, states
from ..support.terminal import Terminal
from ..support.waiting import wait_for


@pytest.fixture
def reservation(cluster):
    options = ["users=root", "nodes=ALL", "starttime=now", "duration=60", "flags=ignore_jobs"]
    cluster.run("scontrol", "create", "reservation=course", *options)
    yield
    cluster.drain()
    cluster.run("scontrol", "delete", "reservation=course")


def test_a_dry_run_a_launch_a_cancel_and_a_clear_on_slurm(far_slurm, reservation):
    laptop = far_slurm
    laptop.set(
        "[clusters.north.slurm]\nreservation = 'course'\nextra_args = ['threads=4']\n"
        "sbatch = {comment = 'a; b'}",
        host="behind",
        setup=["export LAB_A='from setup'", "echo loading"],
        before="echo up > ../vpn",
    )
    laptop.grid("for x, mode in enumerate(['wait', 'wait', 'ok']): launcher(x=x, mode=mode)")
    plan = laptop.run("grid", "g", "--dry-run", "-v").stdout
    assert "Submit 3 XPs (backend: slurm)" in plan and "--comment='a; b'" in plan
    assert "Welcome" not in plan and not (laptop.far / "outputs").exists()
    assert laptop.sshd.logins() == 2  # The jump and the host, for gridlib and rsync together.
    assert (laptop.folder / "vpn").exists()

    rows = laptop.launch()
    env = laptop.await_starts(3)[0]["env"]
    assert (env["LAB_A"], env["SLURM_JOB_RESERVATION"]) == ("from setup", "course")
    assert rows[0]["folder"] == str(laptop.far / "outputs/xps" / rows[0]["sig"])
    assert not laptop.store.exists()

    assert states(laptop.launch("x=0", "--cancel")) == ["cancelled"]
    assert laptop.run("logs", "g", "x=1").stdout == "hello from 1\n"
    assert "add --yes" in laptop.run("grid", "g", "x=2", "--clear", status=2).stderr
    laptop.open()
    assert states(laptop.finish("x=2", "--clear", "--yes")) == ["completed"]
    assert states(laptop.finish()) == ["cancelled", "completed", "completed"]
    assert laptop.started() == [0, 1, 2, 2]


def test_the_table_is_the_one_that_the_login_node_draws(far):
    far.write(
        "lab/grids/g.py",
        """
        import treetable as tt
        from gridlib import Explorer

        class Own(Explorer):
            def get_grid_metrics(self):
                return [tt.group(1, [tt.leaf("twice", ".2f"), tt.leaf("odd", missing="?")])]

            def process_history(self, history):
                return {1: {"twice": 2 * history[0]["train"]["loss"], "odd": float("nan")}}

        @Own
        def explorer(launcher):
            for x in (1, 2):
                launcher(x=x, mode="raise" if x == 2 else "$(touch x) \\x1b[2J")
        """,
    )
    far.run("grid", "g", status=1)
    for words in (["grid", "g", "--no-monitoring"], ["status", "g", "--json"], ["status"]):
        there = far.run(*words, cwd=far.far, env={"GRIDLIB_CLUSTER": ""}).stdout
        assert far.run(*words).stdout == there
    assert "0.20  nan" in far.run("grid", "g", "--no-monitoring").stdout


def test_errors_keep_their_status_and_a_traceback_is_the_users_own(far):
    far.grid("launcher(y=1)")
    wrong = far.run("grid", "g", status=2).stderr
    assert "Unknown parameter 'y'" in wrong and "g.py:5" in wrong and "Traceback" not in wrong
    far.grid("print('noise'); 1 / 0")
    broken = far.run("grid", "g", "--json", status=1)
    assert "ZeroDivisionError" in broken.stderr and "noise" in broken.stderr
    assert json.loads(broken.stdout)["error"]["kind"] == "code"
    far.grid("raise SystemExit('set DATA first')")
    assert "set DATA first" in far.run("grid", "g", status=1).stderr
    assert "gridlib launch" in far.run("--cluster", "north", "run", status=2).stderr


def test_launch_follows_its_log_in_a_store_that_a_variable_names(far):
    far.set(dir="$HOME/store")
    del far.env["GRIDLIB_CLUSTER"]
    assert "hello from 4" in far.run("launch", "--cluster", "north", "x=4").stdout
    assert (far.sshd.home / "store/xps").is_dir() and not far.store.exists()


def test_a_question_a_live_table_and_ctrl_c_on_a_terminal(far):
    far.grid("launcher(x=1, mode='wait'); launcher(x=2)")
    terminal = Terminal(far, "grid", "g", "--confirm")
    terminal.await_text("Go ahead?")
    terminal.process.send("y\r")
    assert "[K" not in terminal.await_text("1 running, 1 completed")
    terminal.process.sendintr()
    assert terminal.await_exit() == 130 and "The jobs go on" in terminal.text
    assert far.states() == ["running", "completed"]


def test_the_dashboard_acts_on_the_cluster_and_outlives_a_cut(far):
    far.grid("launcher(x=1, mode='wait'); launcher(x=2, mode='raise')")
    terminal = Terminal(far, "grid", "g", "--dashboard", columns=120, rows=40)
    terminal.await_text("1 running, 1 failed")
    terminal.await_text("hello from 1")
    far.sshd.cut()
    reopened = re.compile(r"(\x1b\[\?1049h.*){2}hello from 1", re.DOTALL)
    wait_for(lambda: terminal.text and reopened.search(terminal.raw), "it to open again")
    far.open("mended")
    for key, question in (("R", "Retry XP"), ("c", "Cancel XP")):
        wait_for(lambda: "hello from 1" in terminal.text and "y: yes" not in terminal.text)
        terminal.process.send(key)
        terminal.await_text(question)
        terminal.process.send("y")
    terminal.await_text("1 completed, 1 cancelled")
    terminal.process.send("q")
    assert terminal.await_exit() == 0 and far.started() == [1, 2, 2]


def test_run_grid_with_a_main_and_an_explorer_that_exist_only_in_this_process(far):
    printed = far.python("""
        import json, os
        from gridlib import Explorer, UsageError, function_main, get_xp, run_grid

        @function_main
        def main(x: int = 0):
            for step in range(3):
                get_xp().link.push_metrics({"loss": x + step, "far": "SSH_CLIENT" in os.environ})

        class Own(Explorer):
            def process_sheep(self, sheep, history):
                return {"sum": sum(entry["loss"] for entry in history), "x": sheep.xp.cfg.x}

        explorer = Own(lambda launcher: [launcher(x=x) for x in (1, 2)])
        os.environ.pop("GRIDLIB_CLUSTER")
        results = run_grid(main, explorer, "nb", cluster="north", silent=True, confirm=len)
        try:
            run_grid(main, explorer, "nb", cluster="north", patterns=["y=1"])
        except UsageError as error:
            refusal = str(error)
        states = [sheep.state() for sheep in results]
        assert results.frame(maximize="sum")["sum"].tolist() == [6, 9]
        assert results.frame(best="loss")["sum"].tolist() == [1, 2]
        print(json.dumps([states, results.export("csv"), results[1].xp.link.load(), refusal]))
    """).stdout
    ended, table, history, refusal = json.loads(printed)
    assert ended == ["COMPLETED"] * 2 and "Unknown key 'y'" in refusal
    assert [line.split(",")[-2:] for line in table.splitlines()[1:]] == [["6", "1"], ["9", "2"]]
    assert history == [{"loss": loss, "far": True} for loss in (2, 3, 4)]
    assert not far.store.exists()


def test_run_grid_with_a_main_of_the_project(far):
    far.python("""
        import os
        from gridlib import pull_grid, run_grid
        from lab.train import main

        def explorer(launcher):
            assert "SSH_CLIENT" in os.environ, "it must see the cluster's store"
            launcher(x=3)

        os.environ.pop("SSH_CLIENT", None)
        run_grid(main, explorer, "nb")
        (sheep,) = pull_grid("nb")
        assert sheep.state() == "COMPLETED" and sheep.log.read_text() == "hello from 3\\n"
    """)
    assert far.started() == [3]


def test_a_sweep_file_is_found_from_a_subfolder_and_an_ignored_one_is_refused(far):
    far.write("gridlib.toml", "")
    far.write(".gitignore", "mine.json")
    for name in ("xs", "mine"):
        far.write(f"sweeps/{name}.json", '{"x": [1, 2]}')
    rows = far.xps("grid", far.root / "sweeps/xs.json", cwd=far.root / "lab")
    assert states(rows) == ["completed"] * 2 and far.states("sweeps/xs.json") == states(rows)
    assert "is ignored" in far.run("grid", "sweeps/mine.json", status=2).stderr


def test_on_the_login_node_the_same_settings_need_no_ssh(far_slurm):
    laptop = far_slurm
    laptop.grid("launcher()")
    laptop.launch()
    logins, before = laptop.sshd.logins(), files_below(laptop.root)
    env = laptop.slurm.env | {"GRIDLIB_BACKEND": "", "PATH": os.environ["PATH"]}
    assert states(laptop.finish(cwd=laptop.far, env=env)) == ["completed"]
    assert laptop.sshd.logins() == logins and files_below(laptop.root) == before


def test_a_comparison_is_made_on_the_cluster_and_in_a_notebook(far):
    far.grid("for x in (1, 2): launcher.replicate(launcher(x=x), 3)")
    far.finish()
    words = "compare", "g", "--rows", "x", "-m", "valid.loss"
    cells = json.loads(far.run(*words, "--json").stdout)["cells"]
    assert [(cell["n"], cell["fresh"], cell["bold"]) for cell in cells] == [
        (3, True, True),
        (3, True, False),
    ]
    code = """
        from gridlib import run_grid
        from lab.grids.g import explorer
        from lab.train import main

        print(run_grid(main, explorer, "g", silent=True).compare("valid.loss", rows="x"))
    """
    assert far.python(code).stdout == far.run(*words).stdout
    assert "Did you mean 'x'" in far.run(*words, "--per", "xx", status=2).stderr
    assert not far.store.exists()


def test_a_store_is_kept_tidy_from_the_laptop(far):
    def told(*words, status=0, **options):
        return json.loads(far.run(*words, "--json", status=status, **options).stdout)

    data = far.folder / "data.txt"
    data.write_text("one")
    far.edit("threads: int = 1", f"threads: int = 1, data: str = {str(data)!r}")
    far.edit('    note("end"', '    saved.touch()\n    note("end"')
    far.grid("launcher(x=0), launcher(x=1)")
    assert len(told("grid", "g", "--dry-run")["plan"]["submit"]) == 2
    rows = far.finish()
    text = "it's $HOME; `ü`"
    far.run("tag", text, "g", 0)
    far.run("note", text, "g", 1)
    found = told("find", f"tag={text}", "--usage")
    assert found["xps"][0]["grids"] == ["g"] and found["usage"][0]["sigs"] == [rows[0]["sig"]]
    assert told("reproduce", "g", 1)["matches"]
    assert told("prune", "g", "--files", "saved*", status=2)["error"]["kind"] == "consent"
    (pruned,) = told("prune", "g", "--files", "saved*", "--yes")["files"]
    assert pruned["sig"] == rows[1]["sig"] and not os.path.exists(pruned["path"])
    (far.folder / "text").write_text(far.run("export", "g", "--cluster", "north").stdout)
    with (far.folder / "text").open() as exported:
        assert len(told("import", "--cluster", "north", stdin=exported)["imported"]) == 2

    data.write_text("two")
    far.run("pull", "g")
    copies = [(row["tags"], row["notes"], row["stale"]) for row in far.offline("status", "g")]
    assert copies == [([text], [], True), ([], [text], True)]
    far.run("tag", "--remove", text, "g")
    assert told("pull", "g")["pulled"] and far.offline("status", "g")[0]["tags"] == []
