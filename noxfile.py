"""`nox` runs what CI runs. The other sessions are run by name, as in `nox -s chaos`."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import nox
from packaging.requirements import Requirement

nox.options.sessions = ["check"]
nox.options.reuse_venv = "yes"

RELEASE = "8ea6e4f"
"""The commit of the latest release."""

# The tests mostly wait for jobs, so more processes than cores still pay.
PYTEST = ["pytest", "--numprocesses=6", "--dist=worksteal"]

MEMORY = "/dev/shm"
UNUSED = (
    "/site-packages/(.*/(tests?|async_api|distutils|lexers|table_grapheme_overrides)"
    "|alembic|debugpy/_vendored|jedi|mako|mypyc?|scipy/signal|setuptools|sqlalchemy)/"
)
"""Too seldom imported to be worth compiling."""

# A process that imports torch spends a third of its time on collecting garbage, half of it at exit.
COLLECT_SELDOM = """
import atexit, gc, sys
gc.set_threshold(100_000)
atexit.register(lambda: sys.modules.keys() & {"numpy", "wandb"} and gc.freeze())
"""


@nox.session
def check(session):
    """ruff, strict mypy and pytest."""
    # torch is a large download, so the tests that need it run in CI, or with `nox -s dora`.
    extras = "dev,peers" if os.environ.get("CI") else "dev"
    session.install("--no-compile", f"--editable=.[{extras}]")
    # The tests start thousands of interpreters, which write no bytecode. pip would compile on one
    # core, and much that is never imported.
    libraries = Path(session.virtualenv.location, "lib")
    sources = ["gridlib", libraries, *Path("tests").rglob("test_*.py")]
    compiling = [f"{session.bin}/python", "-m", "compileall", "-qq", "-j0", f"-x{UNUSED}", *sources]
    # pytest rewrites the tests' asserts once here, and not in each of its processes.
    collecting = [f"{session.bin}/pytest", "--collect-only"]
    writing_bytecode = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    with (
        subprocess.Popen(compiling),
        subprocess.Popen(collecting, env=writing_bytecode, stdout=subprocess.DEVNULL),
    ):
        session.run("ruff", "check")
        session.run("ruff", "format", "--check")
        session.run("mypy")
    for site in libraries.glob("*/site-packages"):
        (site / "_collect_seldom.py").write_text(COLLECT_SELDOM)
        (site / "collect_seldom.pth").write_text("import _collect_seldom")
    parent = MEMORY if has_room_in_memory() else "/tmp"
    with tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as folder:
        session.run(*PYTEST, f"--basetemp={folder}", *session.posargs)


def has_room_in_memory():
    """The tests write over 100,000 files, and run some of them."""
    is_usable = os.access(MEMORY, os.W_OK) and not os.statvfs(MEMORY).f_flag & os.ST_NOEXEC
    return is_usable and shutil.disk_usage(MEMORY).free > 4e9


@nox.session(python=["3.10", "3.14"])
def pythons(session):
    """The tests, on the oldest and the newest supported Python."""
    session.install("--editable=.[dev]")
    session.run(*PYTEST, *session.posargs)


@nox.session
def minimums(session):
    """The tests, with the oldest release of each library that pyproject.toml allows."""
    project = nox.project.load_toml("pyproject.toml")["project"]
    extras = [line for lines in project["optional-dependencies"].values() for line in lines]
    needs = [Requirement(line) for line in project["dependencies"] + extras]
    needs = [
        need for need in needs if need.name != "pip" and (not need.marker or need.marker.evaluate())
    ]
    pins = [f"{n.name}=={s.version}" for n in needs for s in n.specifier if s.operator == ">="]
    # The oldest pandas and scikit-learn were built for NumPy 1, and do not say so.
    session.install("--editable=.[dev,peers]", *pins, "numpy<2")
    session.run(*PYTEST, *session.posargs)


@nox.session
def slurm24(session):
    """The Slurm tests on Slurm 24.11, in a copy of Debian 13. It needs root and debootstrap."""
    root = Path(session.create_tmp()).resolve() / "trixie"
    session.run(
        "tests/support/in_debian_13.sh", root, *PYTEST, "-mslurm", *session.posargs, external=True
    )


@nox.session
def chaos(session):
    """200 XPs on real Slurm, while launchers, jobs and the controller are killed."""
    session.install("--editable=.[dev]")
    session.run("pytest", "--capture=no", "tests/chaos.py", *session.posargs)


@nox.session
def dora(session):
    """The tests that need torch or the real Dora, with many more signatures."""
    session.install("--editable=.[dev,peers]")
    session.run(
        *PYTEST, "tests/compat", "tests/integrations", *session.posargs, env={"FULL_PARITY": "1"}
    )


@nox.session
def bench(session):
    """gridlib against Dora, submitit and its last release. Name some works after `--`."""
    folder = Path(session.create_tmp()).resolve()
    dora = folder / "dora/bin/python"
    session.install(".[dev]", "hydra-colorlog")
    if not dora.exists():
        session.run("python", "-m", "venv", folder / "dora")
    peers = ["dora-search==0.1.13", "torch==2.13.0", "hydra-colorlog"]
    session.run(dora, "-m", "pip", "install", "--quiet", *peers, external=True)
    released = folder / "released/bin/python"
    session.run("python", "-m", "venv", folder / "released")
    release = f"git+{Path.cwd().as_uri()}@{RELEASE}"
    session.run(released, "-m", "pip", "install", "--quiet", release, "optuna", external=True)
    session.run("pip", "download", "--quiet", "--no-deps", f"--dest={folder}", "demucs==4.0.1")
    sources = [f"--dora={dora}", f"--released={released}", f"--demucs={folder}/demucs-4.0.1.tar.gz"]
    session.run("python", "-m", "benchmarks", *sources, *session.posargs)
