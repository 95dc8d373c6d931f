import contextlib
import gc
import importlib.machinery
import os
import signal
import site

import pytest
from hypothesis import HealthCheck, settings

from .support.cluster import Cluster, why_unavailable
from .support.ordering import in_lanes
from .support.preloads import HYDRA, IMPORTS
from .support.project import LEAKS, Project
from .support.replacing import warm_children
from .support.sshd import Laptop, why_no_ssh
from .support.waiting import need
from .support.warm import COLD, FOLDER, make_room_for_servers, servers_for

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")

# Numerical libraries keep idle threads spinning, and each thread would map a heap of its own.
os.environ.update(OPENBLAS_NUM_THREADS="1", MALLOC_ARENA_MAX="1")
os.environ["LANGUAGE"] = "C"  # Or argparse would look for a translation of each of its texts.
# A shell starts background jobs with Ctrl-C ignored, which the commands under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
os.umask(0o022)  # The value that `inherited` sets for a moment, which threads may do at once.
# A main that this process launches lies in a test's file.
OF_A_TEST_FILE = f"{HYDRA}import gridlib.api, numpy, pytest"
FOR_THIS_PROCESS = {role: IMPORTS[role] + OF_A_TEST_FILE for role in IMPORTS}
warm_children(lambda env: servers_for(env, FOR_THIS_PROCESS))


def pytest_configure(config):
    if not hasattr(config, "workerinput"):
        make_room_for_servers()
        # Or matplotlib would search all fonts again in each test's own cache folder.
        os.environ["MPLCONFIGDIR"] = f"{os.environ[FOLDER]}/matplotlib"


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if {"cluster", "bare_cluster"} & set(item.fixturenames):
            item.add_marker("slurm")
    yield  # `-m` and `-k` choose among them.
    items[:] = in_lanes(items, getattr(config, "workerinput", {}).get("workercount", 1))


def pytest_collection_finish():
    gc.freeze()  # Or every full collection would search all the tests and their libraries.


@pytest.fixture(autouse=True)
def cold_jobs(request, monkeypatch):
    marker = request.node.get_closest_marker("cold_jobs")
    if marker and marker.args != (False,) and request.node.get_closest_marker("slurm"):
        monkeypatch.setenv(COLD, "1")


@pytest.fixture(scope="session")
def cluster():
    need(not why_unavailable(), why_unavailable())
    with Cluster() as running:
        yield running


@pytest.fixture(scope="session")
def bare_cluster():
    """No accounting, small arrays, a short memory, and little patience with a lost controller."""
    need(not why_unavailable(), why_unavailable())
    with Cluster(accounting=False, MinJobAge=2, MaxArraySize=4, MessageTimeout=4) as running:
        yield running


@pytest.fixture
def local(tmp_path):
    with contextlib.closing(Project(tmp_path)) as project:
        yield project


@pytest.fixture
def slurm(tmp_path, cluster):
    with contextlib.closing(Project(tmp_path, cluster)) as project:
        yield project


@pytest.fixture
def bare_slurm(tmp_path, bare_cluster):
    with contextlib.closing(Project(tmp_path, bare_cluster)) as project:
        yield project


@pytest.fixture
def far(tmp_path):
    """A laptop, and behind SSH a machine that runs jobs itself."""
    need(not why_no_ssh(), why_no_ssh())
    with contextlib.closing(Laptop(tmp_path)) as laptop:
        yield laptop


@pytest.fixture
def far_slurm(tmp_path, cluster):
    need(not why_no_ssh(), why_no_ssh())
    with contextlib.closing(Laptop(tmp_path, cluster)) as laptop:
        yield laptop


@pytest.fixture(params=["local", pytest.param("slurm", marks=pytest.mark.slurm)])
def project(request):
    """The contract: what uses this runs on both backends."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def peers():
    names = ("torch", "dora", "flashy", "lightning", "transformers", "accelerate")
    missing = [name for name in names if not find_installed(name)]
    need(not missing, f"needs {', '.join(missing)}: install the `peers` extra")


def find_installed(name):
    return importlib.machinery.PathFinder.find_spec(name, site.getsitepackages())


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working folder, for tests that call gridlib in this process."""
    for name in os.environ:
        if name.startswith(LEAKS):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("GRIDLIB_BACKEND", "local")
    monkeypatch.chdir(tmp_path)
    return tmp_path
