"""A warm server, whose forks are made like new processes. Its arguments are LISTENER IMPORTS."""

import _imp
import atexit
import contextlib
import fcntl
import gc
import importlib
import io
import marshal
import os
import runpy
import select
import signal
import socket
import sys
import threading
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from .replacing import at_start, inherited, python_path, warm_children
from .stand_in import PASSED_ON


class Fork(NamedTuple):
    pid: int
    is_in_a_job: bool


def _serve(listener):
    """It returns only in a fork, with a request. It ends once its input is closed."""
    alarm, waker = socket.socketpair()
    waker.setblocking(False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(waker.fileno())
    signal.pthread_sigmask(signal.SIG_BLOCK, PASSED_ON)  # Until a fork knows which to ignore.
    forks = {}
    while True:
        ready, _, _ = select.select([listener, alarm, sys.stdin, *forks], [], [])
        if sys.stdin in ready:
            os._exit(0)
        for connection in forks.keys() & ready:
            _pass_on_signals(connection, forks)
        if alarm in ready:
            alarm.recv(4096)
            _report_exits(forks)
        if listener in ready:
            connection, _ = listener.accept()
            try:
                request, descriptors = _receive(connection)
            except (EOFError, ValueError):  # Whoever asked has been killed.
                continue
            pid = os.fork()
            if not pid:
                signal.set_wakeup_fd(-1)
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                for other in (listener, alarm, waker, connection, *forks):
                    other.close()
                _put_in_place(descriptors, request["numbers"])
                return request
            for descriptor in descriptors:
                os.close(descriptor)
            forks[connection] = Fork(pid, b"SLURM_JOB_ID" in request["env"])


def _pass_on_signals(connection, forks):
    fork = forks[connection]
    numbers = connection.recv(16)
    if not numbers:
        del forks[connection]
        connection.close()
    for number in numbers or [signal.SIGKILL]:
        # Slurm ends all of a job's processes, but it cannot know these as the job's.
        reaches_all = fork.is_in_a_job and number in (signal.SIGTERM, signal.SIGKILL)
        for pid in _family(fork.pid) if reaches_all else [fork.pid]:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)


def _family(pid):
    children = []
    with contextlib.suppress(OSError):
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [pid, *(member for child in children for member in _family(int(child)))]


def _report_exits(forks):
    connections = {fork.pid: connection for connection, fork in forks.items()}
    with contextlib.suppress(ChildProcessError):
        while True:
            pid, status = os.waitpid(-1, os.WNOHANG)
            if not pid:
                return
            if pid in connections:
                del forks[connections[pid]]
                with connections[pid] as connection, contextlib.suppress(OSError):
                    connection.sendall(str(os.waitstatus_to_exitcode(status)).encode())


def _receive(connection):
    size, descriptors, _, _ = socket.recv_fds(connection, 8, 16)
    return marshal.loads(connection.recv(int(size), socket.MSG_WAITALL)), descriptors


def _put_in_place(descriptors, numbers):
    above = max(numbers) + 1  # Or one might lie in another's place.
    copies = [fcntl.fcntl(descriptor, fcntl.F_DUPFD, above) for descriptor in descriptors]
    for descriptor in descriptors:
        os.close(descriptor)
    for copy, number in zip(copies, numbers, strict=True):
        os.dup2(copy, number)
        os.close(copy)


def _enter(request):
    """Take on what a new process would have."""
    if request["is_detached"]:
        os.setsid()
    for number in PASSED_ON:
        default = signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL
        signal.signal(number, signal.SIG_IGN if number in request["ignored"] else default)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, PASSED_ON)
    os.chdir(request["cwd"])
    os.environ.clear()
    for name, value in request["env"].items():
        os.environ[os.fsdecode(name)] = os.fsdecode(value)
    sys.path[:] = dict.fromkeys([*map(os.path.abspath, python_path(os.environ)), *sys.path])
    # These two are all that gridlib notes of its process as it is imported.
    sys.modules["gridlib.code.recording"].begin_imports()
    sys.modules["gridlib.mains.kind"]._THIS_KERNEL = os.urandom(8).hex()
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
    if words[0] == "-u" or os.environ.get("PYTHONUNBUFFERED"):
        _unbuffer()
    if words[0] == "-u":
        words = words[1:]
    main = sys.modules["__main__"] = ModuleType("__main__")
    match words:
        case ["-c", code, *arguments]:
            sys.argv = ["-c", *arguments]
            sys.path.insert(0, "")
            exec(code, vars(main))
        case ["-m", module, *arguments]:
            sys.argv = ["-m", *arguments]
            sys.path.insert(0, os.getcwd())
            runpy._run_module_as_main(module)
        case [script, *_]:
            sys.argv = list(words)
            main.__file__ = os.path.abspath(script)
            sys.path.insert(0, os.path.dirname(main.__file__))
            exec(compile(Path(script).read_bytes(), main.__file__, "exec"), vars(main))


def _exit_early(status):
    """Taking all modules apart would double a command's time. It leaves open files unflushed."""
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


def _compile_once(file):
    """Thousands of forks import a copy of it, and none of them writes bytecode."""
    text = file.read_bytes()
    compiled = marshal.dumps(compile(text, file, "exec"))
    compile_source = SourceFileLoader.source_to_code

    def source_to_code(loader, source, path, *more, **options):
        if source != text:
            return compile_source(loader, source, path, *more, **options)
        code = marshal.loads(compiled)
        _imp._fix_co_filename(code, path)
        return code

    SourceFileLoader.source_to_code = source_to_code


def _main(listener, imports):
    del sys.path[0]
    for name in [name for name in sys.modules if name.partition(".")[0] == "tests"]:
        del sys.modules[name]
    variables = at_start(os.environ)
    if sys.stdin in select.select([listener, sys.stdin], [], [])[0]:  # Nobody has needed it.
        return
    exec(imports, {})
    importlib.import_module("gridlib.worker.user_process").prepare_forks()
    _compile_once(Path(__file__).with_name("program.py"))
    gc.freeze()
    request = _serve(listener)
    _enter(request)
    if at_start(os.environ) != variables:  # As after a job's `setup`.
        os.execv(sys.executable, [sys.executable, *request["words"]])
    as_servers = variables, inherited()

    def servers_for(env):
        is_alike = (at_start(env), inherited()) == as_servers
        return request["servers"] if is_alike else {}

    warm_children(servers_for)
    try:
        _run(request["words"])
    except SystemExit as exit:
        if isinstance(exit.code, int):
            _exit_early(exit.code)
        raise
    _exit_early(0)


if __name__ == "__main__":
    _main(socket.socket(fileno=int(sys.argv[1])), sys.argv[2])
