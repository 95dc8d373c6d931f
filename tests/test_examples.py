"""The examples, as a user meets them: from a shell, in a notebook, and once installed."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import gridlib

from .shepherd.unattended.study import tell_finish
from .support.project import states
from .support.replacing import QUEUE, SCRIPT
from .support.waiting import wait_for
from .support.warm import warm_python

ROOT = Path(__file__).parents[1]
SKLEARN_WITHOUT_PANDAS = """
import sys
sys.modules["pandas"] = None
import sklearn.datasets, sklearn.linear_model, sklearn.neural_network
del sys.modules["pandas"]
"""


def hide_pandas(project):
    """The `examples` extra has none. Where there is one, scikit-learn loads it in every XP."""
    project.write("pandas.py", "raise ModuleNotFoundError(name='pandas')")


def use_examples(project):
    shutil.rmtree(project.root / "lab")
    ignored = shutil.ignore_patterns("outputs", "__pycache__")
    shutil.copytree(ROOT / "examples", project.root / "examples", ignore=ignored)
    hide_pandas(project)
    project.preload(SKLEARN_WITHOUT_PANDAS, QUEUE, SCRIPT)


def test_the_example_grids_train_to_the_end(local):
    use_examples(local)
    rows = local.finish(grid="mygrid")
    assert states(rows) == ["completed"] * 4
    assert max(row["metrics"]["valid"]["accuracy"] for row in rows) > 0.95
    shared = local.finish("seed=0", grid="seeds")
    assert {row["job_id"] for row in shared} < {row["job_id"] for row in rows}
    assert "97." in local.run("grid", "seeds", "seed=0").stdout
    assert local.finish("0", grid="configs")[0]["metrics"]["valid"]["accuracy"] > 0.85
    assert states(local.xps("grid", "slow", "--dry-run")) == ["new"] * 2


def test_the_study_ends_on_slurm_under_a_limit_of_four_jobs_with_the_laptop_gone(far_slurm):
    laptop, summary = far_slurm, far_slurm.folder / "summary.json"
    use_examples(laptop)
    laptop.commit()
    laptop.set(on_finish=f"cat > {summary}.part && mv {summary}.part {summary}")
    rows = laptop.launch("--slurm", "qos=four", grid="study")
    assert len(rows) == 10 and "completed" not in states(rows)[1:]
    laptop.sshd.stop()
    wait_for(summary.exists, laptop.slurm.queue, timeout_s=300)
    assert json.loads(summary.read_text())["states"] == {"completed": 10}
    wait_for(lambda: not laptop.slurm.queue(), laptop.slurm.queue)
    laptop.sshd.start()
    scores = [row["metrics"].get("test") for row in laptop.rows("study")]
    assert [score["accuracy"] > 0.9 for score in scores if score] == [True] * 3
    assert "model.seed=2" in laptop.run("status", "study").stdout
    laptop.run("pull", "study")
    assert states(laptop.offline("status", "study")) == ["completed"] * 10


def test_the_digits_are_tuned_on_slurm_from_one_launch(slurm):
    use_examples(slurm)
    slurm.edit("trials=24", "trials=10", "examples/grids/tune.py")
    finished = tell_finish(slurm)
    slurm.launch(grid="tune")
    assert set(finished()[0]["states"]) == {"completed", "stopped"}
    scores = [row["metrics"].get("test") for row in slurm.rows("tune")]
    assert [score["accuracy"] > 0.9 for score in scores if score] == [True] * 3
    assert "of 10 XPs, and spent" in slurm.run("status", "tune").stdout


def test_two_methods_are_compared_on_fresh_seeds(local):
    use_examples(local)
    smaller = {
        '"digits", "cancer"': '"digits"',
        "0.0003, 0.001, 0.003, 0.01, 0.03, 0.1": "0.003, 0.01",
        "runs=7": "runs=2",
        "winner, 5": "winner, 2",
    }
    for old, new in smaller.items():
        local.edit(old, new, "examples/grids/methods.py")
    local.finish(grid="methods")
    command = (ROOT / "examples/grids/methods.py").read_text().partition("ended: gridlib ")[2]
    cells = json.loads(local.run(*command.splitlines()[0].split(), "--json").stdout)["cells"]
    found = [(cell["row"], cell["n"], cell["fresh"], cell["mean"] > 0.9) for cell in cells]
    assert found == [("linear", 2, True, True), ("network", 2, True, True)]


def test_a_cool_down_ends_below_its_trunk(local):
    use_examples(local)
    local.edit("200, 400, 600, 800", "400, 800", "examples/grids/cooldowns.py")
    trunk, *cooled = (row["metrics"]["valid"]["loss"] for row in local.finish(grid="cooldowns"))
    assert cooled[1] < cooled[0] and cooled[1] < trunk
    figure = gridlib.load_grid("cooldowns", dir=local.store).plot("valid.loss")
    spans = [(line.get_xdata()[0], line.get_xdata()[-1]) for line in figure.axes[0].lines]
    assert spans == [(10, 800), (400, 500), (800, 1000)]


def test_the_population_beats_its_first_generation(local):
    use_examples(local)
    assert len((ROOT / "examples/grids/population.py").read_text().splitlines()) < 30
    smaller = {"0.03, 0.1, 0.3, 10, 30": "0.3, 30", "top=2": "top=1", "200, 300, 400": "200, 300"}
    for old, new in smaller.items():
        local.edit(old, new, "examples/grids/population.py")
    losses = [row["metrics"]["valid"]["loss"] for row in local.finish(grid="population")]
    assert len(losses) == 6 and min(losses[-2:]) < min(losses[:2]) / 2


@pytest.mark.parametrize("where", ["local", "far", pytest.param("slurm", marks=pytest.mark.slurm)])
def test_the_notebook_runs_in_a_real_kernel(request, where):
    project = request.getfixturevalue(where)
    use_examples(project)
    kernel = [*warm_python(project.env, project.imports), "-m", "ipykernel_launcher"]
    spec = {"argv": [*kernel, "-f", "{connection_file}"], "language": "python"}
    project.write("../jupyter/kernels/python3/kernel.json", json.dumps(spec))
    project.env["JUPYTER_PATH"] = str(project.folder / "jupyter")
    project.python("""
        import nbclient, nbformat
        notebook = nbformat.read("examples/notebook.ipynb", as_version=4)
        nbclient.execute(notebook, timeout=200)
        nbformat.write(notebook, "executed.ipynb")
    """)
    cells = json.loads((project.root / "executed.ipynb").read_text())["cells"]
    outputs = [cell["outputs"] for cell in cells if cell["cell_type"] == "code"]
    for shown, summary in zip(outputs[1:3], ("4/4 done", "2/2 done"), strict=True):
        (table,) = [
            "".join(o["data"]["text/html"]) for o in shown if "text/html" in o.get("data", {})
        ]
        assert summary in table and "accuracy" in table
    said = [output["text"] for output in outputs[1] if output["output_type"] == "stream"]
    assert ("slurm" if project.cluster else "local") in str(said)
    assert all(output["output_type"] != "stream" for output in outputs[2])
    assert "Best:" in str(outputs[3])


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_a_grid_outside_the_checkout(local, source):
    def run(*command, **options):
        subprocess.run(command, check=True, **{"cwd": local.folder, **options})

    checkout = local.folder / "checkout"
    shutil.copytree(ROOT / "gridlib", checkout / "gridlib")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, checkout)
    pip = (sys.executable, "-m", "pip", "--quiet")
    if source == "wheel":
        run(*pip, "wheel", "--no-deps", checkout)
        (target,) = local.folder.glob("gridlib-*.whl")
    else:
        root, local.root = local.root, checkout
        local.commit()
        local.root, target = root, f"git+file://{checkout}"
    run(sys.executable, "-m", "venv", "--without-pip", "venv")
    run(*pip, "--python", "venv/bin/python", "install", "--no-compile", target)
    shutil.rmtree(checkout)
    assert list(local.folder.glob("venv/lib/*/site-packages/gridlib/py.typed"))
    local.grid("launcher(x=1)")
    local.edit(
        "from gridlib import function_main, get_xp,",
        "from dora import get_xp\nfrom gridlib import function_main,",
    )
    assert subprocess.run([local.folder / "venv/bin/python", "-c", "import dora"]).returncode
    run(local.folder / "venv/bin/gridlib", "grid", "g", cwd=local.root, env=local.env)
    assert local.states() == ["completed"]


@pytest.mark.parametrize(
    ("words", "count"),
    [
        (["examples/sweeps/widths.yaml:Widths"], 4),
        (
            [
                "examples/sweeps/alphas.json",
                "--style=flag",
                "--command",
                f"{sys.executable} examples/sweeps/fit.py",
            ],
            4,
        ),
        (["strings"], 2),
        (["neighbours"], 3),
    ],
    ids=["yaml", "json", "strings", "gin"],
)
def test_each_sweep_format_runs_to_a_finished_table(local, words, count):
    use_examples(local)
    scraping = ["--scrape", r"valid.accuracy=accuracy (\S+)"] if "--command" in words else []
    rows = local.xps("grid", *words, *scraping)
    assert states(rows) == ["completed"] * count
    assert max(row["metrics"]["valid"]["accuracy"] for row in rows) > 0.9
