import contextlib
import json
import sys
import textwrap

import pytest
import yaml
from hypothesis import given, strategies as st

from gridlib import UsageError, run_grid, runner_main, sweep

from ...support.project import states

HEAD = "name: A\nrunner: void\n"


@pytest.fixture
def declare(here):
    def declare(text, target="c.yaml:A"):
        (here / "c.yaml").write_bytes(textwrap.dedent(text).encode())
        return [s.xp for s in run_grid(runner_main({}), sweep.read(target), "g", dry_run=True)]

    return declare


def test_imports_and_dotted_keys(declare, here):
    (here / "sub").mkdir()
    (here / "sub/o.yml").write_text("name: DEFAULT\nimport: p.yml:P\nm: {x: 3, y: 3, l: [3, 3]}")
    (here / "sub/p.yml").write_text("name: P\nm.far: 4")
    (xp,) = declare("""
        name: DEFAULT
        unused: 0
        ---
        ---
        name: B
        m: {w: 2, x: 2, l: [2]}
        ---
        name: A
        import: ":B, sub/o.yml"
        runner: void
        m.w: 1
        m: {deep.er: &anchor 2024-01-02, same: *anchor}
        wandb: {name: outside}
        parameters: {a.b: 1}
    """)
    m = {
        "w": 1,
        "x": 2,
        "y": 3,
        "l": [2],
        "far": 4,
        "deep": {"er": "2024-01-02"},
        "same": "2024-01-02",
    }
    assert xp.cfg == {"name": "A", "runner": "void", "m": m, "parameters": {"a.b": 1}}


def test_versions_labels_and_repetitions(declare, capsys):
    xps = declare(
        HEAD + "training: {learning_rate: 1}\n"
        "grid: {training.learning_rate: [0.1, 1e-3], n: [1]}\n"
        "ablative: {n: [1, 2]}\n"
        "scheduler: {repetitions: 7}"
    )
    labels = ["tra.lr0.1_n1", "tra.lr1e-3_n1", "tra.lr0.1_n1_n1", "tra.lr0.1_n1_n2"]
    output = capsys.readouterr().out
    assert all(f" {label} " in output for label in labels) and "YAML reads 1e-3 as text" in output
    assert [xp.cfg["n"] for xp in xps] == [1, 1, 1, 2, 1, 2, 1]
    assert [xp.repetition for xp in xps] == [0, 0, 1, 0, 1, 0, 2]


def test_blocks_outside_the_signature_and_a_file_as_windows_saves_it(declare, capsys):
    (plain,) = declare(HEAD + "word: é")
    blocks = "slurm: {time_limit: 5}\nscheduler: {agents_per_job: 2}\nwandb: {group: '{rand}'}\n"
    saved = f"\ufeff# A comment\n{HEAD}{blocks}word: é  # too\n---\n".replace("\n", "\r\n")
    assert declare(saved, "c.yaml") == [plain]
    declare(HEAD + "grid: {n: [1, 2]}\nscheduler: {repetitions: 1}")
    assert "leave out some of the 2 versions" in capsys.readouterr().out


BOMB = "a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name: B", "Unknown experiment 'A'"),
        (HEAD + "import: ':B'\n---\nname: B\nimport: ':A'", "imports itself"),
        (HEAD + "import: none.yaml", "import none.yaml: It cannot be read"),
        (HEAD + "import: $", "Unknown experiment 'DEFAULT'"),
        (HEAD + "a: [1", "not valid YAML.*line 3"),
        (HEAD + "a: !!python/name:os.system", "not valid YAML"),
        (HEAD + "grid: {a: {b: text}}", r"grid: a\.b: It must be a list"),
        (HEAD + "slurm: {time_limt: 1}", "slurm: .*'time_limit'"),
        (HEAD + "slurm: {ntasks: 0}", "slurm: `ntasks` must be a whole number above 0"),
        (HEAD + "scheduler: {agents_per_job: 0}", "scheduler: agents_per_job"),
        (HEAD + "a: '{config[vars][x]}'", "a: The config has nothing"),
        (HEAD + "a: '{config[a]}'", "a: .*lead back"),
        (HEAD + "grid: {scheduler.repetitions: [2]}", "cannot be swept"),
        (HEAD + "wandb: {settings: {api_key: x}}", "wandb: settings.api_key: .*environment"),
        (HEAD + "grid: {wandb: {api_key: [x]}}", "wandb: api_key: .*environment"),
        (HEAD + "grid: {wandb: [3]}", "wandb: It must be a mapping"),
        ("name: A\nrunner: viod", "Did you mean 'void'"),
        (HEAD + "scheduler: {repetitions: 1000000000}", "at most"),
        (HEAD + "a: &a [*a]", "more than 200,000 values"),
        pytest.param(HEAD + BOMB, "more than 200,000 values", id="bomb"),
        pytest.param(HEAD + "a: " + "[" * 5000 + "]" * 5000, "nested", id="deep"),
    ],
)
def test_what_is_wrong_is_told_with_its_file_and_key(declare, text, message):
    with pytest.raises(UsageError, match=rf"^c\.yaml(:A)?: .*{message}"):
        declare(text)


def test_any_yaml_is_read_or_refused(declare):
    keys = ["grid", "ablative", "slurm", "scheduler", "import", "parameters", "vars", "a", "a.b", 1]
    keys += ["repetitions", "gres", "sh_lines", "ntasks", "wandb", "name", "memory_per_cpu"]
    leaves = st.sampled_from(
        [None, True, 0, 2, 1.5, "", "$", ":A", "{config[a]}", "{tmp:.2f}", "{"]
    )
    keys = st.sampled_from(keys)
    values = st.recursive(
        leaves, lambda v: st.lists(v, max_size=2) | st.dictionaries(keys, v), max_leaves=8
    )

    @given(st.dictionaries(keys, values, max_size=4), st.text("{}[]:&*!-'\n a", max_size=4))
    def check(tree, noise):
        for tail in ("", noise):
            with contextlib.suppress(UsageError):
                assert declare(
                    yaml.safe_dump(tree | {"name": "A", "runner": "void"}, sort_keys=False) + tail
                )

    check()


def test_runners_get_their_filled_config_and_each_run_starts_once(project):
    project.write(
        "lab/train.py",
        """
        import gridlib

        class Fit:
            def setup(self, config):
                self.seen = {"out": config["out"], **config.model}

            def run(self):
                gridlib.get_xp().link.push_metrics(self.seen)

        main = gridlib.runner_main({"fit": Fit})
        """,
    )
    project.write(
        "conf/c.yaml",
        """
        name: A
        runner: fit
        slurm: {name: "n_{config[name]}", partitions: [nowhere], memory_per_cpu: 500,
                sh_lines: ["mkdir -p {tmp}"], standard_output: x.log}
        scheduler: {reps_per_version: 3, agents_per_job: 2, reps_per_agent: 2}
        vars: {x: 7}
        out: "${HOME}/{config[vars][x]}/{delta_desc}/{run_id}/{job_id}/{rand}"
        typo: 1
        grid: {model.width: [1, 2]}
        ---
        name: B
        runner: printConfig
        """,
    )
    rows = project.finish("-p", "main", grid="conf/c.yaml:A")
    assert states(rows) == ["completed"] * 6
    job = rows[3]["job_id"].partition("_")[0] if project.cluster else "LOCAL"
    assert rows[3]["metrics"]["out"].startswith(f"${{HOME}}/7/mod.w2/3/{job}/")
    assert len({row["metrics"]["out"].rpartition("/")[2] for row in rows}) == 6
    assert len({row["job_id"] for row in rows}) == (2 if project.cluster else 6)
    assert "never read: typo\n" in project.run("logs", rows[0]["sig"]).stdout

    assert '"name": "B"' in project.run("run", "conf/c.yaml:B").stdout
    project.finish(grid="conf/c.yaml:B")
    assert project.finish(grid="conf/c.yaml:A") == rows == project.rows("conf/c.yaml:A")
    project.edit("Fit})", "Fit}, strict=True)")
    (row,) = project.finish("0", "-D", "-p", "main", grid="conf/c.yaml:A", status=1)
    assert "never read: typo" in row["note"]


def test_keys_keep_their_types_and_their_order(declare):
    (xp,) = declare(HEAD + "weights: {0: 1.0, 1: 5.0}\nsteps: [{resize: 1, crop: 2}]")
    assert xp.cfg["weights"] == {0: 1.0, 1: 5.0} and list(xp.cfg["steps"][0]) == ["resize", "crop"]


def test_a_job_does_not_refuse_a_false_that_its_launch_has_let_pass(local):
    """As a launch of gridlib 0.2 did."""
    local.write("fit.py", "import sys; print('words:', *sys.argv[1:])")
    local.write("s.yaml", 'name: A\nscheduler: {reps_per_version: 1}\namp: false\nout: "{tmp}/x"')
    local.python(f"""
        from unittest.mock import patch
        from gridlib import command_main, run_grid, sweep

        main = command_main({sys.executable!r} + " fit.py", scrape={{"words": "words: (.*)"}})
        with patch.object(type(main), "_refuse_unclear"):
            run_grid(main, sweep.read("s.yaml"), "g")
    """)
    (row,) = local.rows()
    assert row["state"] == "completed" and row["metrics"]["words"].startswith("--out /")


def test_print_config_shows_a_path(here, capsys):
    runner_main({})(runner="printConfig", data=here)
    assert f'"data": "{here}"' in capsys.readouterr().out


def test_a_main_of_runners_is_recorded_only_by_a_name_that_can_be_imported(here, monkeypatch):
    def recorded_name(seed):
        main(runner="void", seed=seed)
        folder = main.get_xp(["runner=void", f"seed={seed}"]).folder
        return json.loads((folder / "attempts/1.json").read_text())["foreground"]["main"]

    main = runner_main({})
    monkeypatch.setattr(sys.modules["__main__"], "runners", main, raising=False)
    monkeypatch.setitem(sys.modules, "__mp_main__", sys.modules["__main__"])  # By multiprocessing.
    assert recorded_name(0) is None
    monkeypatch.setitem(globals(), "runners", main)
    assert recorded_name(1) == f"{__name__}:runners"
