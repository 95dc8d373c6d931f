"""Finding the user's main and grids, and the XP that a command line names."""

import contextlib
import functools
import importlib
import importlib.util
import os
import pkgutil
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from ..compat import install
from ..errors import UsageError, unknown
from ..experiment.core import Experiment, digest_of
from ..experiment.tags import MAIN
from ..experiment.xp import experiment_of
from ..mains.base import Main
from ..mains.program import Program
from ..settings import Settings
from ..shepherd.lookup import sigs_named
from ..status.workspace import Workspace
from ..store.exchange import Exported
from ..store.layout import Store
from ..store.xp.record import XPRecord
from .console import say


class NoMain(UsageError):
    pass


class Project:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._main_grid_package: str | None = None
        install()
        for folder in (settings.root / "src", settings.root):
            if folder.is_dir() and str(folder) not in sys.path:
                sys.path.insert(0, str(folder))

    @functools.cached_property
    def package(self) -> str:
        """The one package here that has a train.py. Empty if train.py lies here itself."""
        settings = self._settings
        if settings.package:
            return settings.package
        file = f"{settings.main_module.replace('.', '/')}.py"
        folders = [*settings.root.iterdir(), *settings.root.glob("src/*")]
        found = [f for f in folders if f.name.isidentifier() and os.path.isfile(f / file)]
        found = [folder for folder in found if (folder / "__init__.py").exists()] or found
        if (settings.root / file).exists() and not any((f / "grids").is_dir() for f in found):
            return ""
        if len(found) > 1:
            names = " and ".join(sorted(folder.name for folder in found))
            raise UsageError(f"{names} each have a {file}. Choose one with -P, or set `package`.")
        if not found and not (settings.grid_package or (settings.root / "grids").is_dir()):
            raise NoMain(
                f"No package in {settings.root} has a {file}. Run gridlib from your project's "
                "folder, or name the package with -P and its module with --main-module."
            )
        return found[0].name if found else ""

    def main(self) -> Main:
        name = self._qualified(self._settings.main_module)
        module = _import(name)
        mains = {id(value): value for value in vars(module).values() if isinstance(value, Main)}
        main = getattr(module, "main", None)
        if isinstance(main, Main):
            return main
        if len(mains) != 1:
            raise NoMain(
                f"Module {name} has {len(mains) or 'no'} decorated functions. It needs one called "
                "`main`, decorated with @gridlib.function_main or another such decorator."
            )
        return next(iter(mains.values()))

    def program_of(self, xp: Exported, store: Store) -> Program:
        """The one that makes this XP of its words, among the mains that the grids can reach."""
        likely = [xp.module] if self._has_module(xp.module) else []
        grids = [f"{self._grid_package}.{grid}" for grid in self.grids()]
        for module in (*likely, self._qualified(self._settings.main_module), *grids):
            with contextlib.suppress(NoMain):
                mains = [
                    value for value in vars(_import(module)).values() if isinstance(value, Main)
                ]
                for program in map(Program, mains):
                    if program.given_name == xp.main and _makes(program, xp, store):
                        program.pin(store)
                        return program
        raise NoMain(
            f"No main of this project makes XP {xp.digest} of its arguments. Use the commit from "
            "which it was exported. A sweep file's own command cannot be imported."
        )

    def _has_module(self, module: str) -> bool:
        parts = module.split(".")
        roots = (self._settings.root, self._settings.root / "src")
        files = (root.joinpath(*parts).with_suffix(".py") for root in roots)
        return all(map(str.isidentifier, parts)) and any(map(Path.is_file, files))

    def grids(self) -> dict[str, Path]:
        """Each grid's file, by name. Imports none of the project."""
        top, *inner = self._grid_package.split(".")
        spec = importlib.util.find_spec(top)
        grids = {}
        for location in (spec and spec.submodule_search_locations) or ():
            folder = Path(location, *inner)
            for file in sorted(folder.rglob("*.py")):
                parts = file.relative_to(folder).with_suffix("").parts
                if not any(part.startswith(("_", ".")) for part in parts):
                    grids[".".join(parts)] = file
        return grids

    def grid_name(self, word: str) -> str:
        """A grid may also be named by its file, as the shell completes it."""
        grids = self.grids()
        for name, file in grids.items():
            if word == name or (word.endswith(".py") and Path(word).resolve() == file.resolve()):
                return name
        raise UsageError(f"{unknown('grid', word, grids)}\n{self.listing()}")

    def listing(self) -> str:
        names = "".join(f"\n  {name}" for name in self.grids())
        return f"Grids in {self._grid_package}:{names or ' none. Add a file with an `explorer`.'}"

    def load_grid(self, word: str, command: Main | None) -> tuple[str, Main, Any]:
        """The grid's name, main and explorer. A grid file may bring a `main` of its own."""
        if not command:
            self.ask_main()
        name = self.grid_name(word)
        module = _import(f"{self._grid_package}.{name}")
        if not callable(getattr(module, "explorer", None)):
            raise UsageError(f"{module.__file__} has no `explorer(launcher)` function. Add one.")
        main = command or getattr(module, "main", None)
        return name, main if isinstance(main, Main) else self.main(), module.explorer

    def ask_main(self) -> None:
        """A main may say where its grids are."""
        with contextlib.suppress(NoMain):
            self._main_grid_package = self.main().grid_package

    @property
    def _grid_package(self) -> str:
        return self._settings.grid_package or self._main_grid_package or self._qualified("grids")

    def _qualified(self, module: str) -> str:
        return f"{self.package}.{module}".lstrip(".")


def open_main(
    settings: Settings, words: list[str], sig: str | None = None
) -> tuple[Program, Workspace]:
    """The project's main, or the one that the XP `sig` belongs to."""
    with command_line_of(words):
        program = Program(Project(settings).main())
        store = program.store(settings)
        found = sigs_named(store, sig or "")
        record = store.xp(found[0]).record_if_readable() if len(found) == 1 else None
        if record and _is_another_main(record, program):
            program = _program_of(record, store, Project(settings)) or program
    program.pin(store)
    return program, Workspace(store, settings, say)


def _is_another_main(record: XPRecord, program: Program) -> bool:
    is_a_command = "@command" in record.config and record.main != program.name
    return is_a_command or record.config.get(MAIN) != program.given_name


def _program_of(record: XPRecord, store: Store, project: Project) -> Program | None:
    """None if it cannot be found. `choose_xp` then says whose the XP is."""
    batch = store.batch(record.token).read() if record.token else None
    with contextlib.suppress(ImportError, AttributeError, UsageError):
        return Program(pkgutil.resolve_name((batch and batch.main) or record.main))
    wanted = Exported(record.argv, record.config.get(MAIN), digest=digest_of(record.delta))
    with contextlib.suppress(NoMain):  # No module is a command's own.
        return project.program_of(wanted, store)
    return None


def _makes(program: Program, xp: Exported, store: Store) -> bool:
    with contextlib.suppress(UsageError):
        return program.build(xp.words, store).digest.startswith(xp.digest)
    return False


def choose_xp(program: Program, sig: str | None, words: list[str]) -> Experiment:
    main = program.main
    assert isinstance(main, Main)
    if sig is None:
        return experiment_of(main.get_xp(words))
    found = sigs_named(program.store(), sig)
    base = experiment_of(main.get_xp_from_sig(found[0] if len(found) == 1 else sig))
    return experiment_of(main.get_xp([*base.words, *words])) if words else base


@contextlib.contextmanager
def command_line_of(words: list[str]) -> Iterator[None]:
    """Around an import, since a script may parse its arguments then."""
    ours = sys.argv
    sys.argv = [*ours[:1], *words]
    try:
        yield
    finally:
        sys.argv = ours


def _import(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if f"{name}.".startswith(f"{error.name}."):
            raise NoMain(f"There is no module {name}. Check -P and --main-module.") from None
        raise
