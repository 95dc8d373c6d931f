"""Making a job import the code that was submitted."""

import importlib.util
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType

from ..code.snapshots import snapshot_tree
from ..code.work_folder import WorkFolder
from ..settings import pin_launch_dir
from ..store.batches import Batch
from ..store.layout import Store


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
    enter_folder(cwd)


def enter_folder(folder: str | Path) -> None:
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
            if (origin := self.moved(spec.origin)) != spec.origin:
                return importlib.util.spec_from_file_location(name, origin)
        elif spec and spec.submodule_search_locations:
            folders = list(spec.submodule_search_locations)
            if (moved := [self.moved(folder) for folder in folders]) != folders:
                spec.submodule_search_locations = moved
        return spec
