"""Runs gridlib's commands in forks of a process that has imported it, which halves their cost.

Each is still a process of its own, with its own folder, environment and exit. Commands in a
terminal, in the background or with options of their own start cold, as a user's do.
"""

import atexit
import json
import os
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

READ_AT_START = ("PYTHON", "LD_", "LC_", "LANG", "TZ")
IMPORTED = """
    gridlib.cli.commands.grid gridlib.cli.commands.info gridlib.cli.commands.status
    gridlib.cli.remotely gridlib.mains.function gridlib.backends.slurm.executor
    cloudpickle filelock jiter treetable
"""
_own = threading.local()


def at_start(env):
    return {key: value for key, value in env.items() if key.startswith(READ_AT_START)}


def run_warm(words, cwd, env):
    """The exit status, the output and the errors."""
    servers, key = vars(_own).setdefault("servers", {}), json.dumps(at_start(env))
    # One that is left in the middle of a command, as by a test's timeout, is not used again.
    server = servers.pop(key, None) or _start(env)
    with tempfile.TemporaryDirectory() as folder:
        outputs = [f"{folder}/out", f"{folder}/err"]
        print(json.dumps([words, str(cwd), env, outputs]), file=server.stdin, flush=True)
        status, servers[key] = int(server.stdout.readline()), server
        return status, *(Path(name).read_text() for name in outputs)


def _start(env):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    server = subprocess.Popen([sys.executable, __file__], env=at_start(env), text=True, **pipes)
    atexit.register(server.terminate)
    return server


def _serve():
    """It returns only in a fork, which is then ready to run its command."""
    for line in sys.stdin:
        if not (pid := os.fork()):
            words, cwd, env, outputs = json.loads(line)
            for number, name in enumerate([os.devnull, *outputs]):
                os.dup2(descriptor := os.open(name, os.O_RDWR | os.O_CREAT | os.O_APPEND), number)
                os.close(descriptor)
            os.chdir(cwd)
            os.environ.clear()
            os.environ.update(env)
            sys.path[0], sys.argv[1:] = cwd, words
            return
        print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)
    sys.exit()


if __name__ == "__main__":
    import gc
    import importlib
    import runpy

    del sys.path[0]
    for module in IMPORTED.split():
        importlib.import_module(module)
    sys.path.insert(0, "")
    gc.freeze()
    _serve()
    try:
        runpy.run_module("gridlib", run_name="__main__", alter_sys=True)
    except SystemExit as exit:
        if isinstance(exit.code, int):  # Taking all modules apart would double a command's time.
            threading._shutdown()
            atexit._run_exitfuncs()
            sys.stdout.flush()
            os._exit(exit.code)
        raise
