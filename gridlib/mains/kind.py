"""What each kind of main tells gridlib: how to spell, resolve and run its parameters."""

import abc
import contextlib
import fnmatch
import functools
import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import UsageError
from ..experiment.core import Experiment
from ..experiment.placeholders import names_the_folder, with_folder
from ..experiment.resources import SlurmConfig, options_of
from ..metrics.files.globs import checked_globs
from ..settings import Settings, launch_dir, load_settings
from ..store.layout import Store
from .delivery import Argument, Resolved, Spelling, arrives, undelivered

_THIS_KERNEL = os.urandom(8).hex()


class CodeRule(NamedTuple):
    """Which code a main's jobs run, unless the `code` setting says otherwise."""

    policy: str = "snapshot"
    grids_may_change: bool = False
    commands: Sequence[str] = ()
    """Shell commands to run once in each new snapshot."""


class Kind(abc.ABC):
    """Queued jobs hold pickles of mains, so the attributes of `__init__` must keep their names."""

    _fallback_resources: Mapping[str, Any] = {}
    _exports_history = False
    _runs_informally = False
    """Whether foreground runs are also used to inspect XPs, completed ones included."""
    _notebook: Mapping[str, str] = {}
    """The pickles of gridlib 0.2 have none of their own."""

    def __init__(
        self,
        function: Callable[..., Any],
        dir: str | os.PathLike[str] | None,
        exclude: Sequence[str],
        slurm: SlurmConfig | None,
        name: str | None = None,
        metrics_from: str | Sequence[str] = (),
    ) -> None:
        if name is not None and not (isinstance(name, str) and re.fullmatch(r"[\w.-]+", name)):
            raise UsageError(f"{name!r} cannot name a main. Use letters, digits and _.-")
        if isinstance(exclude, str):
            raise UsageError(f"exclude must be a list of names, as in exclude=[{exclude!r}].")
        functools.update_wrapper(self, function, updated=())  # type: ignore[arg-type]
        self._places = {"dir": dir} if dir else {}
        self._given_exclude = list(exclude)
        self._function = function
        self._slurm = slurm or SlurmConfig()
        self._name = f"{_home_of(function)}:{function.__name__}"
        self._notebook = _notebook_of(function)
        self._given_name = name
        self._metrics_from = checked_globs(metrics_from)
        self._pinned_store: Store | None = None

    @property
    def dir(self) -> Path:
        """The store's folder."""
        return self._store().root

    @dir.setter
    def dir(self, path: str | os.PathLike[str]) -> None:
        self._places["dir"] = path

    @property
    def shared(self) -> Path | None:
        """A folder in which a team records its signatures, so that each can look up the others'."""
        path = self._place("shared")
        return load_settings().root / Path(path).expanduser() if path else None

    @shared.setter
    def shared(self, path: str | os.PathLike[str] | None) -> None:
        self._places["shared"] = path or ""

    @functools.cached_property
    def exclude(self) -> list[str]:
        """Globs of the parameters that do not count in signatures."""
        return [*self._given_exclude, *(self._section.get("exclude") or ())]

    @functools.cached_property
    def grid_package(self) -> str | None:
        """The package that has this main's grids, if its own config names one."""
        return self._section.get("grid_package")

    @property
    def _section(self) -> Mapping[str, Any]:
        """gridlib's options in the program's own config, for a main that has one."""
        return {}

    def _notice_edits(self) -> None:
        """A notebook keeps its main while the main's config files change."""
        return

    def _place(self, name: str) -> str | os.PathLike[str] | None:
        return self._places[name] if name in self._places else self._section.get(name)

    def _resource_options(self) -> dict[str, Any]:
        return options_of(self._slurm)

    def _code_rule(self) -> CodeRule:
        return CodeRule()

    def _exploring(self, grid: Path | None) -> contextlib.AbstractContextManager[None]:
        """Around the declaration of many XPs. `grid` is their grid's folder."""
        return contextlib.nullcontext()

    def _simplified(self, argv: list[str]) -> list[str]:
        return argv

    @abc.abstractmethod
    def _spell(self, arguments: Sequence[Argument]) -> Spelling:
        """The command line for `arguments`, of which later ones win."""

    @abc.abstractmethod
    def _resolve(self, argv: list[str], tags: Mapping[str, Any]) -> Resolved: ...

    @abc.abstractmethod
    def _invoke(self, xp: Experiment) -> Any: ...

    @abc.abstractmethod
    def _help(self) -> str: ...

    def _command_of(self, xp: Experiment) -> list[str]:
        """The words of the command that runs the XP. Empty for a function."""
        return []

    def _check_arrival(self, xp: Experiment, key: str, declared: Any) -> None:
        """Raise unless the program gets the declared value, or what its own code makes of it."""
        if not arrives(declared, xp.config.get(key)):
            raise undelivered(key, declared, xp.config.get(key))

    def _refuse_unclear(self, xp: Experiment) -> None:
        """Raise if there is no telling what the program will make of a value."""
        return

    def _has_one_number_type(self, key: str) -> bool:
        """Whether 1 and 1.0 are known to be the same to the program."""
        return False

    def _inputs(self, xp: Experiment) -> dict[str, Any]:
        """What the config is made from, by parameter. A tuple or a path may still be one."""
        return xp.config | xp.interpolations

    def _arguments_of(self, xp: Experiment) -> list[Argument]:
        return list(xp.argv)

    def _arguments_to_vary(self, xp: Experiment, key: str) -> list[Argument]:
        """The same, such that a later value of `key` takes the place of the XP's."""
        return self._arguments_of(xp)

    def _in_folder(self, xp: Experiment, folder: str) -> tuple[list[str], dict[str, Any]]:
        """The XP's words, and values to put on top, so that `{folder}` is filled in."""
        inputs = self._inputs(xp)
        keys = [key for key in inputs if key[:1] != "@" and names_the_folder(inputs[key])]
        return xp.words, {key: with_folder(inputs[key], folder) for key in keys}

    def _is_excluded(self, key: str) -> bool:
        return _matches(key, tuple(self.exclude))

    def _store(self, settings: Settings | None = None) -> Store:
        if self._pinned_store:
            return self._pinned_store
        return Store((settings or load_settings()).store_dir(self._place("dir")))


@functools.lru_cache(maxsize=1 << 16)
def _matches(key: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatch.fnmatchcase(key, pattern) for pattern in patterns)


def _home_of(function: Callable[..., Any]) -> str:
    """The function's module. A script goes by its file, since every one is called __main__."""
    file = getattr(sys.modules.get(function.__module__), "__file__", None)
    if function.__module__ != "__main__" or not file:
        return function.__module__
    path = Path(os.path.relpath(file, launch_dir())).with_suffix("")
    return ".".join(part for part in path.parts if part != "..")


def _notebook_of(function: Callable[..., Any]) -> dict[str, str]:
    """What tells apart mains that no module holds, since each may be `__main__:main`.

    That is a notebook's `file`, or else an `origin`, of which one program may have several.
    """
    if function.__module__ != "__main__":
        return {}
    names = vars(sys.modules["__main__"])
    if os.path.isfile(names.get("__file__", "")):
        return {"origin": os.path.abspath(names["__file__"])}
    # VS Code sets the first, and Jupyter the second.
    file = names.get("__vsc_ipynb_file__") or os.environ.get("JPY_SESSION_NAME", "")
    if file.endswith(".ipynb"):
        return {"file": file}
    return {"origin": _THIS_KERNEL}
