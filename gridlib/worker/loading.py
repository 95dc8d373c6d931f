"""Importing the user's main: in the program's process, or once for all XPs of a pool."""

import inspect
import os
import pkgutil
import sys
import threading
import weakref
from collections.abc import Sequence

from ..code.recording import begin_imports
from ..experiment.attempt.checkpoint import WARNING_VARIABLE
from ..experiment.attempt.running import RUNNING_VARIABLE
from ..mains import base  # noqa: F401  Every program needs it, so it is imported before the fork.
from ..mains.program import Program
from ..store.migrations.pickles import unpickled
from .submitted_code import enter_code, enter_folder
from .task import Task

_loaded: Program | None = None


def load_main(task: Task, is_for_many: bool = False) -> Program:
    """Once in a process: an XP that is forked from a pool may find it done."""
    global _loaded
    if _loaded is None:
        os.environ.pop(RUNNING_VARIABLE, None)  # The launcher may itself have been an XP.
        os.environ[WARNING_VARIABLE] = task.warning.name
        os.environ.update({name: str(value) for name, value in task.resources.env.items()})
        enter_code(task.store, task.batch, None if is_for_many else task.work_folder)
        _loaded = _import_main(task)
    elif task.work_folder:
        enter_folder(task.work_folder.like(os.getcwd()))
    return _loaded


def preload(tasks: Sequence[Task]) -> None:
    """In a pool whose XPs ask for it with `preload=True`."""
    imported = threading.Event()

    def exit_once_unwanted() -> None:  # An import that hangs must not block the queue for ever.
        while not imported.wait(1):
            if not any(task.is_due() for task in tasks):
                os._exit(0)

    watchdog = threading.Thread(target=exit_once_unwanted)
    watchdog.start()
    sys.argv[1:] = ["--preload"]  # No XP's arguments may stand for those of all.
    try:
        load_main(tasks[0], is_for_many=True)
    except BaseException as error:  # An XP that meets it too has it in its own log.
        print(f"gridlib: each XP imports the main for itself, since the import raised {error!r}.")
    imported.set()
    watchdog.join()
    for finalizer in list(weakref.finalize._registry):  # type: ignore[attr-defined]
        finalizer.atexit = False  # The first XP to end must not remove what the others need.


def _import_main(task: Task) -> Program:
    begin_imports()
    for name in task.batch.preloads:
        pkgutil.resolve_name(name)()
    if task.batch.main:
        program = Program(pkgutil.resolve_name(task.batch.main))
    else:
        program = Program(unpickled(task.store.batch(task.batch.token).main_file.read_bytes()))
        # pickle, and so multiprocessing, looks the script's own functions and classes up there.
        if program.function.__module__ == "__main__":
            for name, value in inspect.unwrap(program.function).__globals__.items():
                if not name.startswith("__"):
                    setattr(sys.modules["__main__"], name, value)
    program.pin(task.store)
    return program
