"""A warm server, `python forks.py LISTENER IMPORTS`, whose forks are made like new processes."""

import atexit
import contextlib
import fcntl
import gc
import io
import marshal
import os
import runpy
import select
import signal
import socket
import subprocess
import sys
import threading
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

COMMAND = ("-m", "gridlib")
QUEUE = ("-u", "-m", "gridlib.worker", "queue")
PASS = ("-m", "gridlib.shepherd.unattended")
READ_AT_START = ("PYTHON", "LD_", "LC_", "LANG", "TZ", "OMP_", "OPENBLAS_", "HF_")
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
    """From now on, start a stand-in for each queue and pass that `servers_for(env)` can serve."""
    start = subprocess.Popen.__init__

    def start_warm(process, args, *others, **options):
        role = _role_of(args)
        servers = servers_for(options["env"]) if role else {}
        if servers:
            args = [*stand_in(servers[role], servers, options["pass_fds"]), *args[1:]]
        start(process, args, *others, **options)

    subprocess.Popen.__init__ = start_warm


def _role_of(args):
    for role in (QUEUE, PASS):
        if isinstance(args, list) and args[: len(role) + 1] == [sys.executable, *role]:
            return role
    return None


def _serve(listener):
    """It returns only in a fork, with a connection. It ends once its input is closed."""
    alarm, waker = socket.socketpair()
    waker.setblocking(False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(waker.fileno())
    connections = {}
    while sys.stdin not in (ready := select.select([listener, alarm, sys.stdin], [], [])[0]):
        if alarm in ready:
            alarm.recv(4096)
            _report_exits(connections)
        if listener in ready:
            connection, _ = listener.accept()
            pid = os.fork()
            if not pid:
                signal.set_wakeup_fd(-1)
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                for other in (listener, alarm, waker, *connections.values()):
                    other.close()
                return connection
            connections[pid] = connection
    os._exit(0)


def _report_exits(connections):
    for pid in list(connections):
        has_ended, status = os.waitpid(pid, os.WNOHANG)
        if has_ended:
            with connections.pop(pid) as connection, contextlib.suppress(OSError):
                connection.sendall(str(os.waitstatus_to_exitcode(status)).encode())


def _receive(connection):
    """The request. Its descriptors are put in their places."""
    with connection, connection.makefile("rb") as file:
        _, descriptors, _, _ = socket.recv_fds(connection, 1, 16)
        request = marshal.loads(file.read())
    above = max(request["numbers"]) + 1  # Or one might lie in another's place.
    copies = [fcntl.fcntl(descriptor, fcntl.F_DUPFD, above) for descriptor in descriptors]
    for descriptor in descriptors:
        os.close(descriptor)
    for copy, number in zip(copies, request["numbers"], strict=True):
        os.dup2(copy, number)
        os.close(copy)
    return request


def _enter(request):
    """Take on what a new process would have."""
    if request["is_detached"]:
        os.setsid()
    os.chdir(request["cwd"])
    os.environ.clear()
    for name, value in request["env"].items():
        os.environ[os.fsdecode(name)] = os.fsdecode(value)
    if os.environ.get("PYTHONPATH") == CHECKOUT:
        sys.path[:] = dict.fromkeys([CHECKOUT, *sys.path])
    if recording := sys.modules.get("gridlib.code.recording"):
        recording.begin_imports()  # It tells edits by the time at which its process began.
    for name in ("numpy.random", "torch"):  # `random` seeds itself after a fork.
        if name in sys.modules:
            sys.modules[name].seed()


def _unbuffer():
    for name in ("stdout", "stderr"):
        old = getattr(sys, name)
        file = io.FileIO(old.fileno(), "w", closefd=False)
        new = io.TextIOWrapper(file, old.encoding, old.errors, write_through=True)
        setattr(sys, name, new)
        setattr(sys, f"__{name}__", new)


def _run(words):
    """As `python *words` does."""
    sys.orig_argv = [sys.executable, *words]
    if words[0] == "-u":
        _unbuffer()
        words = words[1:]
    flag, program, *arguments = words
    sys.argv = [flag, *arguments]
    main = sys.modules["__main__"] = ModuleType("__main__")
    if flag == "-c":
        sys.path.insert(0, "")
        exec(program, vars(main))
    else:
        sys.path.insert(0, os.getcwd())
        runpy._run_module_as_main(program)


def _exit_early(status):
    """Taking all modules apart would double a command's time."""
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    os._exit(status)


def _main(listener, imports):
    del sys.path[0]
    exec(imports, {})
    gc.freeze()
    request = _receive(_serve(socket.socket(fileno=int(listener))))
    _enter(request)
    as_servers = at_start(os.environ), inherited()

    def servers_for(env):
        is_alike = (at_start(env), inherited()) == as_servers
        return request["servers"] if is_alike else {}

    warm_children(servers_for)
    pid = os.getpid()
    try:
        _run(request["words"])
    except SystemExit as exit:
        # The user's programs must end as any script does.
        is_a_program = os.getpid() != pid or request["words"][0] == "-c"
        if isinstance(exit.code, int) and not is_a_program:
            _exit_early(exit.code)
        raise


if __name__ == "__main__":
    _main(*sys.argv[1:])
