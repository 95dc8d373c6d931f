"""Runs gridlib in forks of servers that have imported it, since imports are most of its cost.

Each fork is a process of its own, with its own folder, environment, signals and exit. The queues,
jobs and passes that a fork or a test starts are forks too. What descends from a command in a
terminal, in the background or with its own options starts cold. All of pytest's processes share
the servers.
"""

import atexit
import functools
import hashlib
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from filelock import FileLock

from .preloads import IMPORTS
from .replacing import COMMAND, at_start, inherited, is_customized, stand_in
from .stand_in import ask_for_fork, exit_status

COLD = "TESTS_START_COLD"
"""With this variable, only the command itself is a fork."""
FOLDER = "TESTS_SERVERS"
"""The variable that tells pytest's workers where the servers are."""
_started = []


def make_room_for_servers():
    """In pytest's first process. The servers read a pipe that it holds, and so end with it."""
    folder = tempfile.mkdtemp(prefix="warm-", dir="/tmp")  # Short, for sockets.
    atexit.register(shutil.rmtree, folder)
    os.mkfifo(f"{folder}/lifeline")
    os.open(f"{folder}/lifeline", os.O_RDWR)
    os.environ[FOLDER] = folder


def run_warm(words, cwd, env, imports, stdin=None):
    """The exit status, the output and the errors of `python *words`."""
    server, servers = _server(imports[COMMAND], env), servers_for(env, imports)
    start = {"words": words, "cwd": str(cwd), "env": env}
    with (
        open(os.devnull) as nothing,
        tempfile.TemporaryFile("a+") as out,
        tempfile.TemporaryFile("a+") as err,
    ):
        descriptors = {0: (stdin or nothing).fileno(), 1: out.fileno(), 2: err.fileno()}
        fork = ask_for_fork(server, descriptors, **start, servers=servers, is_detached=False)
        status = exit_status(fork)
        out.seek(0)
        err.seek(0)
        return status, out.read(), err.read()


def warm_python(env, imports):
    """The words that take the place of `python`."""
    return stand_in(_server(imports[COMMAND], env), servers_for(env, imports))


def servers_for(env, imports=IMPORTS):
    """The addresses of those for all that a command starts, unless these must start cold."""
    if is_customized(env) or COLD in env:
        return {}
    return {role: _server(imports[role], env) for role in imports if role != COMMAND}


def _server(imports, env):
    """Its address. It is started at its first use."""
    return _shared_server(imports, tuple(at_start(env).items()), repr(inherited()))


@functools.cache
def _shared_server(imports, variables, inheritance):
    key = repr([imports, variables, inheritance])
    address = Path(os.environ[FOLDER], hashlib.sha1(key.encode()).hexdigest())
    with FileLock(f"{address}.lock"):
        if not address.exists():
            _start(address, imports, variables)
    return str(address)


def _start(address, imports, variables):
    with (
        socket.create_server(str(address), family=socket.AF_UNIX) as listener,
        address.with_name("lifeline").open() as lifeline,
    ):
        server = subprocess.Popen(
            [sys.executable, "-m", "tests.support.forks", str(listener.fileno()), imports],
            cwd=Path(__file__).parents[2],
            env=dict(variables),
            stdin=lifeline,
            stdout=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
        )
    _started.append(server)  # Or Python would warn that it is still running.
