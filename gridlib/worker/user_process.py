"""The process in which the user's program runs."""

import atexit
import contextlib
import importlib
import inspect
import json
import os
import pkgutil
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import NoReturn

from ..code.recording import begin_imports
from ..errors import DriftError, GridlibError, StoreError
from ..experiment.attempt.checkpoint import WARNING_VARIABLE
from ..experiment.attempt.distrib_spec import XP_VARIABLE
from ..experiment.attempt.running import RUNNING_VARIABLE
from ..experiment.core import Experiment
from ..experiment.environment import reads_the_environment, variable_of
from ..experiment.identity import MAIN_KEY, drifted_values, up_to_date
from ..experiment.values import same
from ..mains import base  # noqa: F401  Every program needs it, so it is imported before the fork.
from ..mains.program import Program
from ..secrets import MARK, hidden_in_message
from ..store.batches import Batch
from ..store.layout import Store
from ..store.locks import keep_locks_from_children
from ..store.migrations.pickles import unpickled
from ..text import summarize
from .submitted_code import enter_code, enter_folder
from .task import Task, tasks_of, worker_arguments

_loaded: list[Program] = []


def fork_is_safe() -> bool:
    """Metal, and other system libraries of macOS, do not work in a process that was only forked."""
    return sys.platform != "darwin"


def start_program(task: Task, attempt: int, rank: int, lifeline: int) -> NoReturn:
    """Run the XP in this freshly forked process. An error's summary goes back over `lifeline`."""
    os.setpgid(0, 0)
    keep_locks_from_children()
    if not fork_is_safe():
        os.set_inheritable(lifeline, True)
        numbers = task.index, attempt, rank, lifeline
        arguments = worker_arguments("program", task.store, task.batch.token, *numbers)
        os.execv(sys.executable, [sys.executable, *arguments])
    _run_program(task, task.folder.log_file(attempt, rank), lifeline)


def run(store: Store, batch: Batch, index: int, attempt: int, rank: int, lifeline: int) -> NoReturn:
    """Where `start_program` goes on after its exec."""
    os.set_inheritable(lifeline, False)
    (task,) = tasks_of(store, batch, [index])
    _run_program(task, task.folder.log_file(attempt, rank), lifeline)


def _run_program(task: Task, log: Path, lifeline: int) -> NoReturn:
    threading.Thread(target=_die_with_parent, args=(lifeline,), daemon=True).start()
    pid = os.getpid()
    atexit.register(_keep_modules)
    secrets = task.secrets()
    try:
        _redirect(log)
        if secrets:  # Many programs print their config.
            log.chmod(0o600)
        os.environ[XP_VARIABLE] = str(task.folder.path)
        sys.argv[1:] = task.argv  # Before the import, for a script that parses them at its top.
        _reseed()
        with repeatable():
            program = load_main(task)
            program.run(_rebuild_xp(task, program), task.batch)
    except BaseException as error:
        asked = isinstance(error, SystemExit)
        if os.getpid() == pid and not (asked and error.code in (None, 0)):  # type: ignore[attr-defined]
            summary = "" if asked else summarize(error, secrets)
            os.write(lifeline, json.dumps([time.time(), summary]).encode() + b"\n")
        if asked:
            raise
        print_user_error(error)
        sys.exit(1)
    # Not os._exit: the program's open files and exit handlers need a normal end.
    sys.exit(0)


@contextlib.contextmanager
def repeatable() -> Iterator[None]:
    """Give the program a command line that runs it again, in place of gridlib's own.

    That is how Lightning starts its other ranks. Each library looks for it in another place.
    """
    module = sys.modules["__main__"]
    before = module.__spec__, sys.argv, sys.orig_argv
    script = str(Path(__file__).with_name("repeat") / "__main__.py")
    module.__spec__ = ModuleSpec(f"{__package__}.repeat.__main__", None, origin=script)
    sys.argv = [script, *sys.argv[1:]]
    sys.orig_argv = [sys.executable, *sys.argv]
    try:
        yield
    finally:
        module.__spec__, sys.argv, sys.orig_argv = before


def load_main(task: Task, is_for_many: bool = False) -> Program:
    """Once in a process: an XP that is forked from a pool may find it done."""
    if _loaded:
        if task.work_folder:
            enter_folder(task.work_folder.like(os.getcwd()))
    else:
        os.environ.pop(RUNNING_VARIABLE, None)  # The launcher may itself have been an XP.
        os.environ[WARNING_VARIABLE] = task.warning.name
        os.environ.update({name: str(value) for name, value in task.resources.env.items()})
        enter_code(task.store, task.batch, None if is_for_many else task.work_folder)
        _loaded.append(_import_main(task))
    return _loaded[0]


def _keep_modules() -> None:
    """Python empties a living module in order, which flushes a file that is open in its globals."""
    vars(sys)["_gridlib_modules"] = list(sys.modules.values())


def _reseed() -> None:
    """Repetitions must differ. Python's own generator sees to that itself after a fork."""
    for module in ("numpy.random", "torch"):
        if hasattr(sys.modules.get(module), "seed"):
            sys.modules[module].seed()


def _import_main(task: Task) -> Program:
    begin_imports()
    for preload in task.batch.preloads:
        pkgutil.resolve_name(preload)()
    if task.batch.main is None:
        program = Program(unpickled(task.store.batch(task.batch.token).main_file.read_bytes()))
        # pickle, and so multiprocessing, looks the script's own functions and classes up there.
        if program.function.__module__ == "__main__":
            defined = inspect.unwrap(program.function).__globals__.items()
            vars(sys.modules["__main__"]).update(item for item in defined if item[0][:2] != "__")
    else:
        program = Program(pkgutil.resolve_name(task.batch.main))
    program.pin(task.store)
    return program


def print_user_error(error: BaseException) -> None:
    """The traceback, from the first frame that is the user's."""
    own = (f"{Path(__file__).parents[1]}/", "<frozen ", importlib.__file__, pkgutil.__file__)
    trace = error.__traceback__
    while trace and trace.tb_frame.f_code.co_filename.startswith(own):
        trace = trace.tb_next
    if trace is None and not isinstance(error, GridlibError | ImportError | SyntaxError):
        trace = error.__traceback__
    lines = traceback.format_exception(type(error), error, trace)
    print(hidden_in_message("".join(lines)), end="", file=sys.stderr)


def _rebuild_xp(task: Task, program: Program) -> Experiment:
    record = task.folder.read_record()
    if record is None:
        raise StoreError(f"The record in {task.folder.path} is gone.")
    if MARK.search(" ".join(task.words)):
        raise StoreError("Its arguments have another user's secret. Launch it with your own.")
    xp = program.build(task.words, task.store)
    for key, (launched, here) in drifted_values(xp, up_to_date(record, xp)).items():
        if key == MAIN_KEY or key in record.kept or _is_left_to_the_job(xp, key, launched):
            continue
        if key in xp.digests:
            if _must_be_as_launched(task, key):
                raise DriftError(f"{key} has been edited since the launch. Launch again.")
            continue
        if not same(launched, here):
            raise DriftError(
                f"{key} was {launched!r} at launch but is {here!r} in the job. Launch again if "
                "its default was edited. If it depends on the machine, add it to `exclude`."
            )
        # An earlier release took 1 for a default of 1.0, and the signature stands for that.
        xp = program.with_values(xp, {key: launched})
    xp.sig = task.sig
    return xp


def _must_be_as_launched(task: Task, key: str) -> bool:
    """Of the `digests`, only those of files that no program would have written itself."""
    has_its_own_copy = task.work_folder and task.folder.has_attempt(2)
    return not (variable_of(key) or key.endswith(".json") or has_its_own_copy)


def _is_left_to_the_job(xp: Experiment, key: str, launched: object) -> bool:
    """Whether a variable was not set at the launch, or says where the job's own code lies."""
    if not reads_the_environment(xp.interpolations.get(key)):
        return False
    return launched == xp.interpolations[key] or str(xp.store.root) in str(xp.config[key])


def _redirect(log: Path) -> None:
    log.parent.mkdir(exist_ok=True)
    for path, flags, targets in (
        (os.devnull, os.O_RDONLY, [0]),
        (log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, [1, 2]),
    ):
        descriptor = os.open(path, flags, 0o666)
        for target in targets:
            os.dup2(descriptor, target)
        os.close(descriptor)


def _die_with_parent(lifeline: int) -> None:
    """A program that nobody supervises could neither be cancelled nor be told from a dead one."""
    with contextlib.suppress(OSError):
        if not os.read(lifeline, 1):
            os.killpg(0, signal.SIGKILL)
