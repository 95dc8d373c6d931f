"""A user's project in a temporary folder, driven through the command line."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

from .preloads import HYDRA, IMPORTS
from .replacing import COMMAND, PASS, QUEUE
from .waiting import wait_for
from .warm import COLD, run_warm, warm_python

LEAKS = ("SLURM_", "SBATCH_", "GRIDLIB_", "CUDA_", "OMP_", "NO_COLOR", "COLUMNS", "LINES")


class Project:
    """`lab/train.py` is support/program.py. Its events and gates lie beside the project."""

    def __init__(self, folder, cluster=None, name="project"):
        self.folder = folder
        self.root = folder / name
        self.store = self.root / "outputs"
        self.cluster = cluster
        self.write("lab/__init__.py", "")
        self.write("lab/grids/__init__.py", "")
        self.write("lab/train.py", Path(__file__).with_name("program.py").read_text())
        (folder / "bin").mkdir(exist_ok=True)
        self.env = {key: value for key, value in os.environ.items() if not key.startswith(LEAKS)}
        self.env |= {
            "PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "XDG_CACHE_HOME": str(folder / "cache"),
            "XDG_CONFIG_HOME": str(folder / "config"),
            "PYTHONDONTWRITEBYTECODE": "1",  # Edits come within a second, which a .pyc can miss.
            "GRIDLIB_GRACE_S": "3",
        }
        local = {"GRIDLIB_BACKEND": "local", "GRIDLIB_WORKERS": "8"}
        self.env |= cluster.env if cluster else local
        self._started = []
        self.imports = dict(IMPORTS)

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(textwrap.dedent(text))
        self._preload_for(text)

    def _preload_for(self, text):
        if ".search(" in text:
            self.preload("import optuna", COMMAND, PASS)
        if "hydra_main" in text:
            self.preload(HYDRA, COMMAND, QUEUE, PASS)

    def preload(self, code, *roles):
        """Let the forks of these roles find a slow import done."""
        for role in roles:
            if code not in self.imports.setdefault(role, ""):
                self.imports[role] += f"{code}\n"

    def preload_for_all(self, code):
        """For an import of many seconds: one server then forks commands, queues and scripts."""
        self.preload(IMPORTS[QUEUE] + code, COMMAND)
        self.imports[QUEUE] = self.imports[COMMAND]

    def start_programs_cold(self):
        """For a test of how a program ends: a fork does not take its interpreter apart."""
        self.env[COLD] = "1"

    def warm_script(self, name, words, env):
        """Put `name` on PATH. It does what `python *words` does, in a fork."""
        script = self.folder / "bin" / name
        line = shlex.join([*warm_python(env, self.imports), *words])
        script.write_text(f'#!/bin/sh\nexec {line} "$@"\n')
        script.chmod(0o755)

    def restore(self, stored):
        """Take the store and the code that an earlier release left in the folder `stored`."""
        shutil.copytree(stored / "store", self.store, symlinks=True)
        shutil.rmtree(self.root / "lab")
        shutil.copytree(stored / "lab", self.root / "lab")
        self._preload_for("".join(path.read_text() for path in stored.glob("lab/**/*.py")))

    def edit(self, old, new, path="lab/train.py"):
        text = (self.root / path).read_text()
        assert old in text
        (self.root / path).write_text(text.replace(old, new))

    def grid(self, body, name="g"):
        body = textwrap.indent(textwrap.dedent(body), "    ")
        header = "from gridlib import Explorer\n\n@Explorer\ndef explorer(launcher):\n"
        self.write(f"lab/grids/{name}.py", f"{header}{body}\n")

    def start(self, *words, env=None, program=COMMAND, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen(
            [sys.executable, *program, *map(str, words)],
            env=self.env | (env or {}),
            text=True,
            **({"cwd": self.root} | pipes | options),
        )
        self._started.append(process)
        return process

    def run(self, *words, status=0, env=None, program=COMMAND, cold=False, **options):
        if cold or options.keys() - {"cwd", "stdin"} or (program != COMMAND and program[0] != "-c"):
            process = self.start(*words, env=env, program=program, **options)
            (out, err), code = process.communicate(timeout=500), process.returncode
        else:
            line = [*program, *map(str, words)]
            options = {"cwd": self.root, "env": self.env | (env or {})} | options
            code, out, err = run_warm(line, imports=self.imports, **options)
        assert status is None or code == status, f"{code}\n{out}\n{err}"
        return subprocess.CompletedProcess(words, code, out, err)

    def python(self, code, **options):
        return self.run(program=("-c", textwrap.dedent(code)), **options)

    def xps(self, *words, **options):
        """The rows of a command that takes --json."""
        return json.loads(self.run(*words, "--json", **options).stdout)["xps"]

    def launch(self, *words, grid="g", **options):
        return self.xps("grid", grid, "--no-monitoring", *words, **options)

    def finish(self, *words, grid="g", **options):
        return self.xps("grid", grid, *words, **options)

    def rows(self, grid="g"):
        return self.xps("status", grid)

    def states(self, grid="g"):
        return states(self.rows(grid))

    def await_states(self, *wanted, grid="g"):
        def rows_if_wanted():
            rows = self.rows(grid)
            return states(rows) == list(wanted) and rows

        return wait_for(rows_if_wanted, lambda: f"{wanted}: {self.rows(grid)}")

    def info(self, name):
        return json.loads(self.run("info", name, "--json").stdout)

    def events(self, kind="start"):
        path = self.folder / "events.jsonl"
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return [event for event in map(json.loads, lines) if event["event"] == kind]

    def started(self):
        """The `x` of every start, sorted."""
        return sorted(event["x"] for event in self.events())

    def await_starts(self, count):
        wait_for(lambda: len(self.events()) >= count, lambda: f"{count} starts: {self.events()}")
        return sorted(self.events(), key=lambda event: event["x"])

    def open(self, gate="gate"):
        (self.folder / gate).touch()

    def wrap(self, command, body):
        """Put a script before `command` on PATH. In it, `real` runs the true one, and `$HERE` is
        a folder for its notes."""
        script = self.folder / "bin" / command
        header = (
            f'#!/bin/bash\nHERE="{self.folder}"\nreal() {{ "{shutil.which(command)}" "$@"; }}\n'
        )
        script.write_text(header + textwrap.dedent(body))
        script.chmod(0o755)

    def unwrap(self, command):
        (self.folder / "bin" / command).unlink()

    def count_calls(self, *commands):
        """Returns a function that lists the calls made since it was last called."""
        path = self.folder / "calls"
        for command in commands:
            self.wrap(command, f'echo {command} >> "$HERE/calls"; real "$@"')

        def calls():
            made = path.read_text().split() if path.exists() else []
            path.unlink(missing_ok=True)
            return made

        return calls

    def git(self, *words):
        identity = ["-c", "user.name=Tests", "-c", "user.email=tests@example.invalid"]
        return subprocess.check_output(["git", *identity, *words], cwd=self.root, text=True).strip()

    def commit(self):
        self.git("init", "--quiet", "--initial-branch=main")
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message=Work")
        return self.git("rev-parse", "HEAD")

    def close(self):
        for process in self._started:
            if process.poll() is None:
                process.kill()
                process.communicate()
        self.open("gate")
        self.open("failure")
        if self.cluster:
            self.cluster.drain()


def states(rows):
    return [row["state"] for row in rows]


def files_below(folder):
    """Every file's content and every link's target, to show that nothing has changed."""
    return {
        path: os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
        for path in folder.rglob("*")
    }
