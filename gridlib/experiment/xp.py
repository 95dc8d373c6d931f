"""The XP that users hold, and the one that this process is running."""

from __future__ import annotations

import contextlib
import copy
import functools
import json
import os
import pkgutil
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

from ..errors import UsageError
from ..settings import launch_dir
from ..store.layout import Store
from ..store.migrations.pickles import unpickled
from ..store.xp.checkpoints import published_steps
from ..store.xp.folder import PUBLISHED, XPFolder
from .attempt.link import Link
from .attempt.publishing import checked_step, publish
from .attempt.running import RUNNING_VARIABLE, Running, announcement
from .core import Config, Experiment, Later, stored_xp

PathOrText = TypeVar("PathOrText", str, Path)

_entered: list[XP] = []
explorers_checkpoints: ContextVar[Callable[[XP], Sequence[Checkpoint]] | None]
explorers_checkpoints = ContextVar("explorers_checkpoints", default=None)
"""It is set while an explorer runs, which must run again when there are more."""


class XP:
    """One experiment. Get one from `get_xp()`, a main, a launcher or a Sheep.

    Given to a launcher as a value, it or `xp / "file"` is an input: the new XP starts once this
    one has completed, and gets the path.

    Attributes:
        argv: The arguments that give this config.
        delta: `[key, value]` for each value that differs from its default, less excluded keys.
        config: Every parameter by its dotted name, as plain JSON values.
    """

    def __init__(
        self, inner: Experiment, settle: Callable[[Experiment], str] | None = None
    ) -> None:
        self._inner = inner
        self.argv = inner.argv
        self.delta = inner.delta
        self.config = inner.config
        if settle:  # It reads the store, and few explorers ask for the signatures of their XPs.
            self._settle = settle
        else:
            self.sig = inner.sig

    @functools.cached_property
    def sig(self) -> str:
        """The signature, which names the XP's folder."""
        return self._settle(self._inner)

    @functools.cached_property
    def cfg(self) -> Any:
        """The config, as the program gets it."""
        return self._inner.cfg

    @functools.cached_property
    def link(self) -> Link:
        """The way to the XP's history, as in `link.push_metrics({"loss": 0.3})`."""
        return experiment_of(self).link

    @property
    def folder(self) -> Path:
        """Where the XP keeps its history, its logs and whatever the program saves."""
        return self._inner.store.xps / self.sig

    @property
    def name(self) -> str:
        """What differs from the defaults, as in `lr=0.01 seed=2`."""
        return self._inner.name

    @property
    def repetition(self) -> int:
        """Which of several runs of one config it is, from 0."""
        return self._inner.repetition

    def publish(self, *files: str | os.PathLike[str], step: int, alone: bool = False) -> None:
        """Keep a copy of these files or folders, as they are now: a checkpoint.

        It appears whole or not at all, and the first of each step stands.

        Args:
            files: Paths in the XP's folder. Relative ones start there.
            step: How far the training is, in the unit of `push_metrics`.
            alone: True if only rank 0 calls this. Otherwise each rank must, once it has saved.
        """
        publish(experiment_of(self).files, files, step, alone)

    def at(self, step: int) -> Checkpoint:
        """The checkpoint of that step. An XP that takes it starts as soon as it is published."""
        return Checkpoint(self, PurePosixPath(PUBLISHED, str(checked_step(step))))

    def checkpoints(self) -> Sequence[Checkpoint]:
        """Those published so far, by step. An explorer that asks runs again as more come."""
        of_an_explorer = explorers_checkpoints.get()
        if of_an_explorer:
            return of_an_explorer(self)
        return list(map(self.at, published_steps(experiment_of(self).files)))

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

    def __truediv__(self, path: str | os.PathLike[str]) -> XPFile:
        return XPFile(self, PurePosixPath()) / path

    def __getstate__(self) -> dict[str, Any]:
        kept = {k: v for k, v in vars(self).items() if k not in ("link", "_settle")}
        return kept | {"sig": self.sig}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, XP) and self.folder == other.folder

    def __hash__(self) -> int:
        return hash(self.folder)

    def __repr__(self) -> str:
        return f"XP({self.sig} {self.name})" if self.delta else f"XP({self.sig})"


@dataclass(frozen=True)
class XPFile:
    """What `xp / "file"` gives. It can be opened like a path, and be a parameter's value."""

    xp: XP
    relative: PurePosixPath

    def __truediv__(self, path: str | os.PathLike[str]) -> XPFile:
        relative = self.relative / path
        if relative.is_absolute() or ".." in relative.parts:
            raise UsageError(f"{os.fspath(path)!r} is not inside the XP's folder. Name what is.")
        return XPFile(self.xp, relative)

    def __fspath__(self) -> str:
        return str(self.xp.folder / self.relative)

    def __str__(self) -> str:
        """As a parameter has it, so that it may also stand in a word of a command line."""
        return str(f"{{xp-{self.xp.sig}}}" / self.relative)


class Checkpoint(XPFile):
    """What an XP has published at one step. It, or `checkpoint / "file"`, can be a value.

    Attributes:
        xp: The XP that publishes it.
        relative: Its path in that XP's folder.
    """

    @property
    def step(self) -> int:
        """The step that `publish` was given."""
        return int(self.relative.name)

    def __repr__(self) -> str:
        return f"{self.xp!r}.at({self.step})"


def experiment_of(xp: XP) -> Experiment:
    if xp.sig != (inner := xp._inner).sig:  # The user has pointed it at another folder.
        inner = copy.copy(inner)
        inner.sig = xp.sig
    return inner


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


def is_exploring() -> bool:
    return explorers_checkpoints.get() is not None


def is_xp() -> bool:
    """Whether this process is running an XP."""
    if _entered:
        return True
    running = announcement()
    if not running:
        return False
    if running.began is None:
        return True
    attempt = XPFolder(running.folder).last_attempt()
    return not (attempt and attempt.ended and attempt.ended > running.began)


@functools.cache
def _inherited_xp(announced: str) -> XP:
    return XP(running_xp(Running(*json.loads(announced))))


def running_xp(running: Running) -> Experiment:
    """The main is imported only if `cfg` is read: most workers want the folder or the Link."""
    folder = Path(running.folder)
    store = Store(folder.parents[1])
    stored = stored_xp(store, folder.name, store.xp(folder.name).read_record())
    words = stored.words if running.words is None else running.words
    cfg = Later(lambda: _inherited_cfg(stored, words, running.main))
    return Experiment(store, stored.main_name, cfg, words, stored.delta, stored.config, stored.sig)


def _inherited_cfg(stored: Experiment, words: list[str], reference: str | None) -> Any:
    main: Any = None
    if reference and os.path.isabs(reference):
        main = unpickled(Path(reference).read_bytes())
    elif reference:
        # multiprocessing imports a script again as `__main__`. Any other child has its own.
        with contextlib.suppress(AttributeError, ImportError):
            main = pkgutil.resolve_name(reference)
    return main.get_xp(words).cfg if hasattr(main, "get_xp") else Config(**stored.config)


def to_absolute_path(path: PathOrText) -> PathOrText:
    """`path` from the folder that the XP was launched in, also in a job that runs elsewhere."""
    running = announcement()
    start = Path(running.launch_dir) if running else launch_dir()
    absolute = os.path.normpath(start / os.path.expanduser(path))
    return absolute if isinstance(path, str) else Path(absolute)
