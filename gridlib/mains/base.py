"""What every main has in common."""

from __future__ import annotations

import abc
import fnmatch
import functools
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import GridlibError, UsageError
from ..experiment.foreground import init_xp, run_in_foreground
from ..experiment.identity import Registry
from ..experiment.names import split_names
from ..experiment.resources import SlurmConfig, with_options
from ..experiment.xp import XP
from ..settings import Settings, launch_dir, load_settings
from ..store.history import read_history
from ..store.layout import Store

Argument = str | tuple[str, Any]
"""A word of the command line, or a parameter with its value."""


class Resolved(NamedTuple):
    cfg: Any
    config: dict[str, Any]
    delta: list[list[Any]]


class Main(abc.ABC):
    """A program that gridlib can run. Calling it runs one XP in the foreground."""

    def __init__(
        self,
        function: Callable[..., Any],
        dir: str | os.PathLike[str] | None,
        exclude: Sequence[str],
        slurm: SlurmConfig | None,
    ) -> None:
        if isinstance(exclude, str):
            raise UsageError(f"exclude must be a list of names, as in exclude=[{exclude!r}].")
        functools.update_wrapper(self, function, updated=())
        self.dir = dir
        self.exclude = list(exclude)
        self._function = function
        self._slurm = slurm or SlurmConfig()
        self._name = f"{_home_of(function)}:{function.__name__}"
        self._pinned_store: Store | None = None

    @abc.abstractmethod
    def _to_argv(self, arguments: Sequence[Argument]) -> list[str]:
        """The command line for `arguments`, of which later ones win."""

    @abc.abstractmethod
    def _resolve(self, argv: list[str]) -> Resolved: ...

    @abc.abstractmethod
    def _invoke(self, xp: XP) -> Any: ...

    @abc.abstractmethod
    def _help(self) -> str: ...

    def __call__(self, *args: Any, **params: Any) -> Any:
        """Run the XP for the given parameters, or for the command line if there are none."""
        if args or params or "ipykernel" in sys.modules:
            return run_in_foreground(self._settled(self._declare(flat(*args, params))), self._run)
        if {"-h", "--help"} & set(sys.argv[1:]):
            return print(self._help())
        try:
            xp = self.get_xp(sys.argv[1:])
        except GridlibError as error:  # This is the script's command line, so answer as one.
            print(f"error: {error}", file=sys.stderr)
            raise SystemExit(2) from None
        return run_in_foreground(xp, self._run)

    def get_xp(self, argv: Sequence[str] = ()) -> XP:
        """The XP for a command line. Creates nothing."""
        return self._settled(self._build(list(argv), self._store()))

    def get_argv_from_sig(self, sig: str | Path) -> list[str]:
        """The arguments of a stored XP. `sig` may also be its folder, or a grid's link to it."""
        store = self._store()
        record = store.xp(Path(sig).name).read_record()
        if record is None:
            raise UsageError(
                f"No XP has the signature {str(sig)!r} in {store.root}. If a grid declares it, "
                "create it with: gridlib grid NAME --dry_run --init"
            )
        return record.argv

    def get_xp_from_sig(self, sig: str | Path) -> XP:
        xp = self._build(self.get_argv_from_sig(sig), self._store())
        xp.sig = Path(sig).name
        return xp

    def init_xp(self, xp: XP) -> XP:
        """Create the XP's folder, so that its signature can be looked up."""
        init_xp(xp)
        return xp

    def get_name(self, xp: XP) -> str:
        return xp.name

    def get_names(self, xps: Sequence[XP]) -> tuple[list[str], str]:
        """Each XP's name without the parameters that all share, and those parameters."""
        return split_names([xp.delta for xp in xps])

    def get_xp_history(self, xp: XP) -> list[dict[str, Any]]:
        return read_history(xp._files).entries

    def get_slurm_config(self) -> SlurmConfig:
        """The resources that XPs ask for, unless their grid says otherwise."""
        return with_options(self._slurm, {})

    def _store(self, settings: Settings | None = None) -> Store:
        return self._pinned_store or Store((settings or load_settings()).store_dir(self.dir))

    def _declare(self, arguments: Sequence[Argument], store: Store | None = None) -> XP:
        return self._build(self._to_argv(arguments), store or self._store())

    def _build(self, argv: list[str], store: Store) -> XP:
        cfg, config, delta = self._resolve(argv)
        excluded = frozenset(filter(self._is_excluded, config)) if self.exclude else frozenset()
        delta = [item for item in delta if not self._is_excluded(item[0])]
        return XP(store, self._name, cfg, argv, delta, config, excluded)

    def _is_excluded(self, key: str) -> bool:
        return any(fnmatch.fnmatchcase(key, pattern) for pattern in self.exclude)

    def _settled(self, xp: XP) -> XP:
        Registry(xp._store).settle(xp)
        return xp

    def _run(self, xp: XP) -> Any:
        with xp.enter(stack=True):
            return self._invoke(xp)


def _home_of(function: Callable[..., Any]) -> str:
    """The function's module. A script goes by its file, since every one is called __main__."""
    file = getattr(sys.modules.get(function.__module__), "__file__", None)
    if function.__module__ != "__main__" or not file:
        return function.__module__
    path = Path(os.path.relpath(file, launch_dir())).with_suffix("")
    return ".".join(part for part in path.parts if part != "..")


def flat(*values: Any) -> list[Argument]:
    """Dicts, strings and lists of those, as one sequence of arguments."""
    arguments: list[Argument] = []
    for value in values:
        if isinstance(value, str):
            arguments.append(value)
        elif isinstance(value, Mapping):
            arguments += [(str(key), item) for key, item in value.items()]
        elif isinstance(value, Iterable) and not isinstance(value, set | frozenset | bytes):
            arguments += flat(*value)
        else:
            raise UsageError(f"Give parameters as keywords, dicts or strings, not as {value!r}.")
    return arguments


def uncarriable(key: str, reason: object) -> UsageError:
    return UsageError(
        f"Parameter {key!r} cannot be passed to a job: {reason}. "
        "Pass numbers, text, paths, lists or dicts, and build the rest inside the program."
    )
