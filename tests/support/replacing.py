"""Putting stand-ins in the place of the interpreters that gridlib starts."""

import marshal
import os
import shlex
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

COMMAND = ("-m", "gridlib")
QUEUE = ("-u", "-m", "gridlib.worker", "queue")
PASS = ("-m", "gridlib.shepherd.unattended")
READ_AT_START = ("PYTHON", "LD_", "LC_", "LANG", "TZ", "MALLOC_", "OMP_", "OPENBLAS_", "HF_")
CHECKOUT = str(Path(find_spec("gridlib").origin).parents[1])
STAND_IN = str(Path(__file__).with_name("stand_in.py"))


def at_start(env):
    """The variables that a server must share with its forks."""
    variables = {name: env[name] for name in sorted(env) if name.startswith(READ_AT_START)}
    if variables.get("PYTHONPATH") == CHECKOUT:  # A launch gives its workers this one.
        del variables["PYTHONPATH"]
    return variables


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
    """From now on, each queue, job, rank and pass that `servers_for(env)` can serve is a fork."""
    start = subprocess.Popen.__init__

    def start_warm(process, args, *others, **options):
        replace = isinstance(args, list) and _replacer_of(args)
        if replace and (servers := servers_for(options["env"])):
            args = replace(args, servers, options.get("pass_fds", ()))
        start(process, args, *others, **options)

    subprocess.Popen.__init__ = start_warm


def _replacer_of(args):
    if _role_of(args):
        return _replace_python
    if args[0] == "sbatch" and "--parsable" in args and os.path.isfile(args[-1]):
        return _replace_supervisor
    if args[0] == "bash" and str(args[-1]).startswith("exec srun "):
        return _replace_rank
    return None


def _role_of(args):
    roles = (role for role in (QUEUE, PASS) if args[: len(role) + 1] == [sys.executable, *role])
    return next(roles, None)


def _replace_python(args, servers, descriptors):
    return [*stand_in(servers[_role_of(args)], servers, descriptors), *args[1:]]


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
