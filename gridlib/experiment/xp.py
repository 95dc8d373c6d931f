"""An XP, and the one that this process is running."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import json
import os
import pickle
import pkgutil
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeVar

from ..errors import StoreError
from ..settings import launch_dir
from ..store.layout import Store, XPFolder
from ..store.records import RULES, XPRecord
from .link import Link
from .names import name_of
from .running import RUNNING_VARIABLE, Running, announcement
from .tags import REPETITION, SWEEP, split_words

SIG_LENGTH = 8

PathOrText = TypeVar("PathOrText", str, Path)

_entered: list[XP] = []


class Config(SimpleNamespace):
    """Parameters, read as `cfg.lr` or as `cfg["lr"]`."""

    def __getitem__(self, key: str) -> Any:
        return vars(self)[key]


class Later(NamedTuple):
    """A config that is costly to make, and seldom needed."""

    make: Callable[[], Any]


class Former(NamedTuple):
    """What gridlib 0.1 made of an XP's arguments, where that is not what is made of them now."""

    delta: list[list[Any]]
    config: dict[str, Any]
    was_misrun: Callable[[], bool] = bool
    """Whether the program got other values than it gets now."""


class XP:
    """One experiment. Get one from `get_xp()`, a main, a launcher or a Sheep.

    Attributes:
        cfg: The config, as the program gets it.
        sig: The signature, which names the XP's folder.
        argv: The arguments that give this config.
        delta: `[key, value]` for each value that differs from its default, less excluded keys.
        config: Every parameter by its dotted name, as plain JSON values.
    """

    _find_former: Callable[[], Former | None] | None = None

    def __init__(
        self,
        store: Store,
        main: str,
        cfg: Any,
        argv: list[str],
        delta: list[list[Any]],
        config: dict[str, Any],
    ) -> None:
        self._cfg = cfg
        self._words = argv
        """`argv` with its tags, from which the XP can be built again."""
        self.argv, self._tags = split_words(argv)
        self.delta = delta
        self.config = config
        self._store = store
        self._main = main
        self._owner: Any = None
        """The main that made it, unless it comes from the store alone."""
        self._excluded: frozenset[str] = frozenset()
        self._changes_excluded = False
        self._interpolations: dict[str, Any] = {}
        self._digest = digest_of(delta)
        self.sig = self._digest[:SIG_LENGTH]

    @functools.cached_property
    def cfg(self) -> Any:
        return self._cfg.make() if isinstance(self._cfg, Later) else self._cfg

    @functools.cached_property
    def _former(self) -> Former | None:
        return self._find_former() if self._find_former else None

    @property
    def folder(self) -> Path:
        """Where the XP keeps its history, its logs and whatever the program saves."""
        return self._store.xps / self.sig

    @property
    def name(self) -> str:
        return name_of(self.delta)

    @property
    def repetition(self) -> int:
        """Which of several runs of one config it is, from 0."""
        return int(self._tags.get(REPETITION, 0))

    @property
    def _label(self) -> str | None:
        label: str | None = self._tags.get(SWEEP, {}).get("label")
        return label

    @property
    def dora(self) -> Any:
        """Its main, under the name that projects written for Dora use."""
        return self._owner

    @functools.cached_property
    def link(self) -> Link:
        link = Link(self._files, exports=bool(self._owner and self._owner._exports_history))
        first: Link = vars(self).setdefault("link", link)  # Two threads may be here at once.
        return first

    @contextlib.contextmanager
    def enter(self, stack: bool = False) -> Iterator[None]:
        """Make `get_xp()` return this XP. Inside another XP, that needs `stack=True`."""
        if _entered and not stack:
            raise RuntimeError("Already in an XP. Use enter(stack=True) to enter another.")
        _entered.append(self)
        try:
            yield
        finally:
            _entered.pop()

    @property
    def _files(self) -> XPFolder:
        return self._store.xp(self.sig)

    def _new_record(self, may_have_run: bool = True) -> XPRecord:
        exports = bool(self._owner and self._owner._exports_history)
        exports = exports or bool(may_have_run and self._files.dora_job_file())
        return XPRecord(
            self.sig,
            self._main,
            self._words,
            self.delta,
            self.config,
            self._interpolations,
            exports,
            rules=RULES,
        )

    def __getstate__(self) -> dict[str, Any]:
        # A copy in another process makes a Link of its own.
        stays = ("link", "_former", "_find_former")
        state = {key: value for key, value in vars(self).items() if key not in stays}
        return state | {"_owner": None, "_cfg": self.cfg}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, XP) and self.folder == other.folder

    def __hash__(self) -> int:
        return hash(self.folder)

    def __repr__(self) -> str:
        return f"XP({self.sig} {self.name})" if self.delta else f"XP({self.sig})"


def digest_of(delta: list[list[Any]]) -> str:
    ordered = sorted(delta, key=lambda item: (item[0], str(item[1])))
    return hashlib.sha1(json.dumps(ordered).encode()).hexdigest()


def stored_xp(store: Store, sig: str, record: XPRecord | None) -> XP:
    """An XP as its record tells it, without the user's code."""
    if record is None:  # The arguments are the nearest thing to a name.
        argv = []
        with contextlib.suppress(StoreError):
            argv = store.xp(sig).read_argv() or []
        pairs = (word.lstrip("-").partition("=") for word in argv)
        delta: list[list[Any]] = [[key, text if equals else True] for key, equals, text in pairs]
        record = XPRecord(sig, "", argv, delta, {})
    xp = XP(store, record.main, Config(**record.config), record.argv, record.delta, record.config)
    xp.sig = sig
    return xp


def get_xp() -> XP:
    """The XP that this process is running, or that the process that started it is running."""
    if _entered:
        return _entered[-1]
    if RUNNING_VARIABLE not in os.environ:
        raise RuntimeError("Not in a xp!")
    if not is_xp():
        raise RuntimeError(
            "Not in a xp! This worker was started by an XP that has ended. Give it the present "
            "one's `get_xp().link` as an argument, or start new workers for each XP."
        )
    return _inherited_xp(os.environ[RUNNING_VARIABLE])


def is_xp() -> bool:
    """Whether this process is running an XP."""
    if _entered:
        return True
    if not (running := announcement()):
        return False
    if running.began is None:
        return True
    attempt = XPFolder(running.folder).last_attempt()
    return not (attempt and attempt.ended and attempt.ended > running.began)


@functools.cache
def _inherited_xp(announced: str) -> XP:
    """The main is imported only if `cfg` is read: most workers want the folder or the Link."""
    running = Running(*json.loads(announced))
    folder = Path(running.folder)
    store = Store(folder.parents[1])
    xp = stored_xp(store, folder.name, store.xp(folder.name).read_record())
    xp._words = xp._words if running.words is None else running.words
    xp.argv = split_words(xp._words)[0]
    xp._cfg = Later(lambda: _inherited_cfg(xp, running.main))
    return xp


def _inherited_cfg(xp: XP, reference: str | None) -> Any:
    main: Any = None
    if reference and os.path.isabs(reference):
        main = pickle.loads(Path(reference).read_bytes())
    elif reference:
        # multiprocessing imports a script again as `__main__`. Any other child has its own.
        with contextlib.suppress(AttributeError, ImportError):
            main = pkgutil.resolve_name(reference)
    return main._build(xp._words, xp._store).cfg if hasattr(main, "_build") else Config(**xp.config)


def to_absolute_path(path: PathOrText) -> PathOrText:
    """`path` from the folder that the XP was launched in, also in a job that runs elsewhere."""
    running = announcement()
    start = Path(running.launch_dir) if running else launch_dir()
    absolute = os.path.normpath(start / os.path.expanduser(path))
    return absolute if isinstance(path, str) else Path(absolute)
