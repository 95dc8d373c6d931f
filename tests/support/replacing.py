"""Putting stand-ins in the place of the interpreters that gridlib starts."""

import contextlib
import marshal
import os
import shlex
import subprocess
import sys
from pathlib import Path

from .stand_in import ask_for_fork

COMMAND = ("-m", "gridlib")
QUEUE = ("-u", "-m", "gridlib.worker", "queue")
PASS = ("-m", "gridlib.shepherd.unattended")
SCRIPT = ("fit.py",)
"""A user's script of this name. It is a fork only if its test has preloaded something for it."""
READ_AT_START = ("PYTHON", "LD_", "LC_", "LANG", "TZ", "MALLOC_", "OPENBLAS_", "HF_")
AWAIT_THE_FORK = 'read status; [ "$status" -ge 0 ] && exit "$status"; kill "$status" $$'
STAND_IN = str(Path(__file__).with_name("stand_in.py"))


def at_start(env):
    """The variables that a server must share with its forks."""
    variables = {name: env[name] for name in sorted(env) if name.startswith(READ_AT_START)}
    variables.pop("PYTHONUNBUFFERED", None)
    if not is_customized(env):
        variables.pop("PYTHONPATH", None)
    return variables


def python_path(env):
    return [folder for folder in env.get("PYTHONPATH", "").split(os.pathsep) if folder]


def is_customized(env):
    """Whether a test gives each process a `sitecustomize`, which must see it start."""
    return any(os.path.exists(f"{folder}/sitecustomize.py") for folder in python_path(env))


def inherited():
    """What a child has from its parent, and a fork would have from its server."""
    mask = os.umask(0o022)
    os.umask(mask)
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
    return mask, os.getuid(), cores


def stand_in(server, servers, descriptors=()):
    """The words that take the place of `python`. Its queues and passes go to the `servers`."""
    setup = marshal.dumps([server, servers, [0, 1, 2, *descriptors]])
    return [sys.executable, "-IS", STAND_IN, setup.hex()]


def warm_children(servers_for):
    """From now on, each queue, job, pass and script that `servers_for(env)` can serve is a fork."""
    start = subprocess.Popen.__init__

    def start_warm(process, args, *others, **options):
        replace = isinstance(args, list) and _replacer_of(args)
        servers = replace and servers_for(options.get("env") or os.environ)
        if not servers:
            start(process, args, *others, **options)
        elif _role_of(args) in (QUEUE, PASS):
            # These take no signals, so a shell can stand in, which starts faster than Python.
            with contextlib.closing(_ask_for_detached(args, servers, **options)) as connection:
                words = ["/bin/sh", "-c", AWAIT_THE_FORK]
                start(process, words, stdin=connection.fileno(), start_new_session=True)
        else:
            start(process, replace(args, servers, options.get("pass_fds", ())), *others, **options)

    subprocess.Popen.__init__ = start_warm


def _ask_for_detached(args, servers, stdout, stderr, cwd, env, pass_fds, **_):
    folder = os.path.abspath(cwd or ".")
    os.stat(folder)  # Popen would raise if it is gone.
    server = servers[_role_of(args)]
    start = {"words": list(map(os.fspath, args[1:])), "cwd": folder, "env": dict(env)}
    with open(os.devnull) as nothing:
        descriptors = {0: nothing.fileno(), 1: stdout.fileno(), 2: stderr.fileno()}
        descriptors |= {number: number for number in pass_fds}
        return ask_for_fork(server, descriptors, **start, servers=servers, is_detached=True)


def _replacer_of(args):
    if _role_of(args):
        return _replace_python
    if args[0] == "sbatch" and "--parsable" in args and os.path.isfile(args[-1]):
        return _replace_supervisor
    if args[0] == "bash" and str(args[-1]).startswith("exec srun "):
        return _replace_rank
    return None


def _after_python(args):
    words = args[args[0] == "/usr/bin/env" :]  # A W&B sweep's command starts with that.
    return words[1:] if words[0] == sys.executable else []


def _role_of(args):
    words = tuple(_after_python(args))
    if words and os.path.basename(words[0]) in SCRIPT:
        return SCRIPT
    return next((role for role in (QUEUE, PASS) if words[: len(role)] == role), None)


def _replace_python(args, servers, descriptors):
    server = servers.get(_role_of(args))
    return [*stand_in(server, servers, descriptors), *_after_python(args)] if server else args


def _replace_supervisor(args, servers, _):
    script = Path(args[-1])
    script.write_text(_with_stand_in(script.read_text(), servers[PASS], servers))
    return args


def _replace_rank(args, servers, _):
    return [*args[:-1], _with_stand_in(args[-1], servers[QUEUE], servers)]


def _with_stand_in(shell_text, server, servers):
    worker = " -u -m gridlib.worker "
    cold = shlex.quote(sys.executable) + worker
    return shell_text.replace(cold, shlex.join(stand_in(server, servers)) + worker)
