"""What every main has in common."""

from __future__ import annotations

import abc
import contextlib
import fnmatch
import functools
import inspect
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import GridlibError, UsageError
from ..experiment.foreground import init_xp, run_in_foreground
from ..experiment.identity import Registry
from ..experiment.names import split_names
from ..experiment.placeholders import fill, in_this_job, names_the_folder, with_folder
from ..experiment.resources import SlurmConfig, options_of, with_options
from ..experiment.running import Running, announced
from ..experiment.tags import CONTEXT, KEYS, PARAMS, REPETITION, SWEEP, join_words, split_words
from ..experiment.trackers import mirrored
from ..experiment.values import plain, same
from ..experiment.xp import XP, Former
from ..settings import Settings, launch_dir, load_settings, pin_launch_dir
from ..store.history import read_history
from ..store.layout import Store
from ..store.records import Batch
from .delivery import Argument, Spelling, arrives, undelivered


class _NoSuchXP(UsageError, RuntimeError):
    """Code written for Dora catches the second."""


class Resolved(NamedTuple):
    cfg: Any
    config: dict[str, Any]
    delta: list[list[Any]]
    interpolations: Mapping[str, Any] = {}
    """The values of `config` that are computed from others, as they are written."""
    former: Callable[[], Former | None] | None = None


class CodeRule(NamedTuple):
    """Which code a main's jobs run, unless the `code` setting says otherwise."""

    policy: str = "snapshot"
    grids_may_change: bool = False
    commands: Sequence[str] = ()
    """Shell commands to run once in each new snapshot."""


class Main(abc.ABC):
    """A program that gridlib can run. Calling it runs one XP in the foreground."""

    _fallback_resources: Mapping[str, Any] = {}
    _exports_history = False
    _runs_informally = False
    """Whether foreground runs are also used to inspect XPs, completed ones included."""
    _cure = ""
    """What to do about a value that would not reach the program."""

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
        self._places = {"dir": dir} if dir else {}
        self._given_exclude = list(exclude)
        self._function = function
        self._slurm = slurm or SlurmConfig()
        self._name = f"{_home_of(function)}:{function.__name__}"
        self._pinned_store: Store | None = None

    @property
    def dir(self) -> Path:
        """The store."""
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
        return [*self._given_exclude, *(self._section.get("exclude") or ())]

    @functools.cached_property
    def grid_package(self) -> str | None:
        return self._section.get("grid_package")

    @property
    def dora(self) -> Main:
        """The main itself, under the name by which projects written for Dora set `dir`."""
        return self

    @property
    def _section(self) -> Mapping[str, Any]:
        """gridlib's options in the program's own config, for a main that has one."""
        return {}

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
    def _invoke(self, xp: XP) -> Any: ...

    @abc.abstractmethod
    def _help(self) -> str: ...

    def _received(self, xp: XP, key: str) -> Any:
        """What the program will get for a parameter."""
        return xp.config.get(key)

    def _is_converted(self, xp: XP, key: str, declared: Any) -> bool:
        """Whether the program's own code gets the declared value, and makes another of it."""
        return False

    def _inputs(self, xp: XP) -> dict[str, Any]:
        """What the config is made from, by parameter. A tuple or a path may still be one."""
        return xp.config | xp._interpolations

    def __call__(self, *args: Any, **params: Any) -> Any:
        """Run the XP for the given parameters, or for the command line if there are none."""
        if args or params or "ipykernel" in sys.modules:
            xp = self._settled(self._declare(flat(*args, params)))
            return run_in_foreground(xp, self._run)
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
        for root in filter(None, (self.dir, self.shared)):
            if (argv := Store(root).xp(Path(sig).name).read_argv()) is not None:
                return argv
        raise _NoSuchXP(
            f"No XP has the signature {str(sig)!r} in {self.dir}. If a grid declares it, "
            "create it with: gridlib grid NAME --dry_run --init"
        )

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
        return with_options(SlurmConfig(**self._fallback_resources), self._resource_options())

    def _store(self, settings: Settings | None = None) -> Store:
        return self._pinned_store or Store(
            (settings or load_settings()).store_dir(self._place("dir"))
        )

    def _declare(self, arguments: Sequence[Argument], store: Store | None = None) -> XP:
        tags = {a[0]: plain(a[1]) for a in arguments if not isinstance(a, str) and a[0] in KEYS}
        own = [
            argument
            for argument in arguments
            if isinstance(argument, str) or argument[0] not in KEYS
        ]
        argv, declared = self._spell(own)
        xp = self._build(join_words(argv, tags), store or self._store())
        for key, value in declared.items():
            received = self._received(xp, key)
            if not (arrives(value, received) or self._is_converted(xp, key, value)):
                raise undelivered(key, value, received, self._cure)
        return xp

    def _check_merging(self, first: XP, second: XP) -> Iterator[str]:
        """Raise unless two declarations with one signature give the program the same.

        Yields a note for values that are equal but of different types, as 1 and 1.0 are.
        """
        one, other, hashed = self._inputs(first), self._inputs(second), dict(first.delta)
        computed = first._interpolations.keys() | second._interpolations.keys()
        for key in sorted((one.keys() | other.keys()) - first._excluded - second._excluded):
            left, right = one.get(key), other.get(key)
            if key[:1] == "@" or (
                key in computed and same(first.config.get(key), second.config.get(key))
            ):
                continue
            is_other_type = key in hashed and left != right and repr(left) != repr(right)
            if is_other_type or not arrives(left, right):
                raise UsageError(
                    f"{key}={left!r} and {key}={right!r} would be one XP, since signatures do not "
                    "tell them apart. Declare only one, or vary another parameter too."
                )
            if isinstance(left, int | float) and type(left) is not type(right):
                yield f"{key}={left!r} and {key}={right!r} are one XP, which runs with the first."

    def _build(self, words: list[str], store: Store) -> XP:
        argv, tags = split_words(words)
        argv = self._simplified(argv)
        cfg, config, delta, interpolations, former = self._resolve(argv, tags)
        counted = {f"@{key}": value for key, value in tags.get(CONTEXT, {}).items()}
        counted |= {REPETITION: tags[REPETITION]} if REPETITION in tags else {}
        tagged = [[key, value] for key, value in counted.items() if (key, value) != (REPETITION, 0)]
        hashed = self._hashed([*delta, *tagged])
        xp = XP(store, self._name, cfg, join_words(argv, tags), hashed, config | counted)
        xp._changes_excluded = len(hashed) < len(delta) + len(tagged)
        xp._owner, xp._interpolations = self, dict(interpolations)
        xp._excluded = frozenset(filter(self._is_excluded, config))
        if former:
            xp._find_former = functools.partial(self._hashed_former, former, tagged)
        return xp

    def _hashed(self, delta: list[list[Any]]) -> list[list[Any]]:
        return [item for item in delta if not self._is_excluded(item[0])]

    def _hashed_former(
        self, find: Callable[[], Former | None], tagged: list[list[Any]]
    ) -> Former | None:
        former = find()
        return former and former._replace(delta=self._hashed([*former.delta, *tagged]))

    def _arguments_of(self, xp: XP) -> list[Argument]:
        return list(xp.argv)

    def _as_run(self, xp: XP, extra_args: Sequence[str]) -> XP:
        """The XP with what only its job can add. None of that reaches its signature."""
        amended = xp
        if late := xp._tags.get(SWEEP, {}).get("late"):
            amended = self._with_values(amended, fill(late, in_this_job()))
        if extra_args:
            amended = self._build([*amended._words, *extra_args], xp._store)
        if names_the_folder(amended.config):
            amended = self._in_folder(amended, str(xp.folder))
        amended.sig, amended.delta = xp.sig, xp.delta
        return amended

    def _in_folder(self, xp: XP, folder: str) -> XP:
        """The XP with `{folder}` filled in."""
        inputs = self._inputs(xp)
        keys = [key for key in inputs if key[:1] != "@" and names_the_folder(inputs[key])]
        return self._with_values(xp, {key: with_folder(inputs[key], folder) for key in keys})

    def _with_values(self, xp: XP, values: Mapping[str, Any]) -> XP:
        tags = [(key, value) for key, value in xp._tags.items() if key != PARAMS]
        return self._declare([*self._arguments_of(xp), *values.items(), *tags], xp._store)

    def _is_excluded(self, key: str) -> bool:
        return _matches(key, tuple(self.exclude))

    def _settled(self, xp: XP) -> XP:
        Registry(xp._store).settle(xp)
        return xp

    def _run(self, xp: XP, batch: Batch | None = None) -> Any:
        """A job gives its batch, whose settings are those of its launch."""
        xp = self._as_run(xp, batch.resources.get("extra_args", ()) if batch else ())
        reference, began = self._reference(xp, batch), None if batch else time.time()
        running = Running(str(xp.folder), str(launch_dir()), reference, xp._words, began)
        outer = pin_launch_dir(launch_dir())  # The program, or Hydra, may change folder.
        command_line, sys.argv = sys.argv, [*sys.argv[:1], *xp.argv]  # It may parse them itself.
        trackers = (batch or load_settings()).trackers
        try:
            with announced(running), xp.enter(stack=True), mirrored(xp, trackers):
                return self._invoke(xp)
        finally:
            pin_launch_dir(outer)
            sys.argv = command_line

    def _reference(self, xp: XP, batch: Batch | None) -> str | None:
        """Where a process that the program starts can find this main."""
        if batch:
            return batch.main or str(xp._store.batch(batch.token).main_file)
        module = self._function.__module__
        names = vars(sys.modules[module]).items() if module in sys.modules else ()
        return next((f"{module}:{name}" for name, value in names if value is self), None)


@functools.lru_cache(maxsize=1 << 16)
def _matches(key: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatch.fnmatchcase(key, pattern) for pattern in patterns)


def beside(function: Callable[..., Any], path: str | os.PathLike[str]) -> Path:
    """`path` from the folder of the function's file, or in a notebook from the working folder."""
    file = inspect.unwrap(function).__globals__.get("__file__")
    return Path(os.path.normpath((Path(file).resolve().parent if file else Path.cwd()) / path))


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
