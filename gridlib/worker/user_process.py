"""The process in which the user's program runs."""

import atexit
import contextlib
import importlib
import json
import os
import pkgutil
import signal
import sys
import threading
import time
import traceback
from pathlib import Path
from typing import NoReturn

from ..code.origins import origins
from ..errors import DriftError, GridlibError, StoreError
from ..experiment.attempt.distrib_spec import XP_VARIABLE
from ..experiment.core import Experiment
from ..experiment.environment import reads_the_environment, variable_of
from ..experiment.identity import MAIN_KEY, drifted_values, up_to_date
from ..experiment.placeholders import with_folder
from ..experiment.tags import split_words
from ..experiment.values import same
from ..mains.program import Program
from ..secrets import MARK, hidden_in_message, secrets_in
from ..store.batches import Batch
from ..store.layout import Store
from ..store.locks import keep_locks_from_children
from ..text import error_text, message
from .repeat import repeatable
from .submitted_code import load_main
from .task import Task, tasks_of, worker_arguments


def fork_is_safe() -> bool:
    """Metal, and other system libraries of macOS, do not work in a process that was only forked."""
    return sys.platform != "darwin"


def prepare_forks() -> None:
    """Do once for a pool what each of its programs would do for itself."""
    # On their first call, these two also compile their patterns.
    pkgutil.resolve_name("gridlib.mains.function")
    secrets_in()
    origins()


def start_program(task: Task, attempt: int, rank: int, lifeline: int) -> NoReturn:
    """Run the XP in this freshly forked process. An error's text goes back over `lifeline`."""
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
    record = task.folder.record_if_readable()
    secrets = secrets_in(task.words, task.batch.resources, record and record.config)

    def report(text: str) -> None:
        if os.getpid() == pid:  # What the program has forked does not speak for it.
            os.write(lifeline, json.dumps([time.time(), text]).encode() + b"\n")

    try:
        _redirect(log)
        if secrets:  # Many programs print their config.
            log.chmod(0o600)
        os.environ[XP_VARIABLE] = str(task.folder.path)
        # Before the import, for a script that parses them at its top.
        words = [*split_words(task.words)[0], *task.resources.extra_args]
        sys.argv[1:] = [with_folder(word, str(task.folder.path)) for word in words]
        _reseed()
        with repeatable():
            program = load_main(task)
            program.run(_rebuild_xp(task, program), task.batch)
    except SystemExit as exit:
        if exit.code not in (None, 0):
            said = isinstance(exit.code, str) and message(exit.code, secrets)
            report(f"exit code 1: {said}" if said else "")
        raise
    except BaseException as error:
        report(error_text(error, secrets))
        print_user_error(error)
        sys.exit(1)
    # Not os._exit: the program's open files and exit handlers need a normal end.
    sys.exit(0)


def _keep_modules() -> None:
    """Python empties a living module in order, which flushes a file that is open in its globals."""
    vars(sys)["_gridlib_modules"] = list(sys.modules.values())


def _reseed() -> None:
    """Repetitions must differ. Python's own generator sees to that itself after a fork."""
    for module in ("numpy.random", "torch"):
        if hasattr(sys.modules.get(module), "seed"):
            sys.modules[module].seed()


def print_user_error(error: BaseException) -> None:
    """The traceback, from the first frame that is the user's."""
    ours = (f"{Path(__file__).parents[1]}/", "<frozen ", importlib.__file__, pkgutil.__file__)
    trace = error.__traceback__
    while trace and trace.tb_frame.f_code.co_filename.startswith(ours):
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
    with open(os.devnull, "rb") as nothing, log.open("ab") as output:
        os.dup2(nothing.fileno(), 0)
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)


def _die_with_parent(lifeline: int) -> None:
    """A program that nobody supervises could neither be cancelled nor be told from a dead one."""
    with contextlib.suppress(OSError):
        if not os.read(lifeline, 1):
            os.killpg(0, signal.SIGKILL)
