"""Importing the user's main from the code that was submitted: for one XP, or for a whole pool."""

import importlib.util
import inspect
import os
import pkgutil
import sys
import threading
import weakref
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType

from ..code.recording import begin_imports
from ..code.snapshots import snapshot_tree
from ..code.work_folder import WorkFolder
from ..experiment.attempt.checkpoint import WARNING_VARIABLE
from ..experiment.attempt.running import RUNNING_VARIABLE
from ..mains import base  # noqa: F401  Every program needs it, so it is imported before the fork.
from ..mains.program import Program
from ..mains.scripts import import_up_to_its_first_run
from ..settings import pin_launch_dir
from ..store.batches import Batch
from ..store.layout import Store
from ..store.migrations.pickles import unpickled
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
        _enter_folder(task.work_folder.like(os.getcwd()))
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
    if task.batch.main and task.batch.runs_on_import:
        import_up_to_its_first_run(task.batch.main.partition(":")[0])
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


def enter_code(store: Store, batch: Batch, work_folder: WorkFolder | None = None) -> None:
    """Take on the launcher's working folder and import path, or their likes in the snapshot."""
    pin_launch_dir(Path(batch.cwd))
    cwd = batch.cwd
    paths = list(dict.fromkeys([*batch.sys_path, *sys.path[1:]]))
    if batch.snapshot and batch.repository:
        live = Path(batch.repository)
        tree = snapshot_tree(store, batch.snapshot, live)
        finder = SnapshotFinder(live, work_folder.like(tree) if work_folder else tree)
        sys.meta_path.insert(0, finder)
        cwd = finder.moved(cwd)
        paths = [finder.moved(path) for path in paths]
        # For the Python processes that the program starts.
        inherited = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        exported = [finder.moved(path) for path in (*batch.sys_path, *inherited) if path]
        os.environ["PYTHONPATH"] = os.pathsep.join(dict.fromkeys(exported))
    sys.path[:] = paths
    _enter_folder(cwd)


def _enter_folder(folder: str | Path) -> None:
    os.chdir(folder)
    os.environ["PWD"] = str(folder)


class SnapshotFinder:
    """Redirects what is found in the working tree all the same, as by an editable install."""

    def __init__(self, live: Path, tree: Path) -> None:
        if not tree.is_dir():
            raise FileNotFoundError(f"The code snapshot {tree} is gone. Launch with --retry.")
        self._live = live
        self._tree = tree

    def moved(self, path: str) -> str:
        real = Path(os.path.realpath(path))
        if real.is_relative_to(self._live) and not real.is_relative_to(self._tree):
            copy = self._tree / real.relative_to(self._live)
            if copy.exists() and copy.resolve() != real:  # Ignored files are linked, not copied.
                return str(copy)
        return path

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if path is not None:
            return None  # A submodule is found through its package, which has been redirected.
        finders = [f for f in sys.meta_path if f is not self and hasattr(f, "find_spec")]
        spec = next(filter(None, (f.find_spec(name, path, target) for f in finders)), None)
        if spec and spec.has_location and spec.origin:
            origin = self.moved(spec.origin)
            if origin != spec.origin:
                return importlib.util.spec_from_file_location(name, origin)
        elif spec and spec.submodule_search_locations:
            folders = list(spec.submodule_search_locations)
            moved = [self.moved(folder) for folder in folders]
            if moved != folders:
                spec.submodule_search_locations = moved
        return spec
