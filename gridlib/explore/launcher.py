"""What an explorer calls to declare XPs."""

from __future__ import annotations

import contextlib
import copy
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..errors import UsageError
from ..experiment.resources import SlurmConfig, with_options
from ..experiment.xp import XP
from ..mains.base import Main, flat
from ..mains.command_line import left_out
from ..mains.delivery import Argument
from ..progress import report
from ..store.layout import Store

MAX_XPS = 1_000_000


@dataclass
class Declared:
    xp: XP
    slurm: SlurmConfig
    array: int = 0
    """The `job_array` block that it was declared in, or 0."""


@dataclass
class Herd:
    """All that an explorer has declared, in order and without duplicates."""

    main: Main
    store: Store
    asked: Mapping[str, Any] = field(default_factory=dict)
    """The caller's resources, which beat those of a sweep file."""
    sweep_files: list[str] = field(default_factory=list)
    declared: dict[str, Declared] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    arrays: int = 0
    open_array: int = 0

    def add(self, xp: XP, slurm: SlurmConfig) -> None:
        first = self.declared.setdefault(xp._digest, Declared(xp, slurm, self.open_array))
        if first.xp is not xp and first.slurm != slurm:
            name = xp.name or "with the defaults"
            self.notes.append(f"XP {name} is declared again with other resources; the first count.")
        for key, value in left_out(xp).items():
            cure = f" To pass --no-{key.lstrip('-')}, use --style no-key." * (value is False)
            self.notes.append(
                f"{key}={value} is left out of the command line, so the program takes its "
                f"default.{cure}"
            )
        if first.xp.argv != xp.argv and "@command" not in xp.config:
            self.notes += self.main._check_merging(first.xp, xp)
        elif first.xp.argv != xp.argv:
            lines = " and ".join(repr(shlex.join(own.argv)) for own in (first.xp, xp))
            self.notes.append(f"{lines} differ only in order or style, and are one XP.")
        report("Declaring", len(self.declared))
        if len(self.declared) > MAX_XPS:
            raise UsageError(f"The explorer declares more than {MAX_XPS:,} XPs. Split the grid.")


class Launcher:
    """Records XPs. Nothing is submitted until the explorer has returned.

    Parameters are keywords, dicts, words of the main's command line, or lists of those.
    Later ones win.
    """

    def __init__(self, herd: Herd, slurm: SlurmConfig) -> None:
        self._herd = herd
        self._slurm = slurm
        self._arguments: list[Argument] = []

    def __call__(self, /, *args: Any, **params: Any) -> None:
        """Declare the XP with the bound parameters and these."""
        self._herd.add(self._declare(args, params), self._slurm)

    def bind(self, /, *args: Any, **params: Any) -> Launcher:
        """A new launcher that adds these parameters to every XP."""
        return copy.copy(self).bind_(*args, **params)

    def bind_(self, /, *args: Any, **params: Any) -> Launcher:
        """`bind`, in place."""
        self._arguments = [*self._arguments, *map(_detached, flat(*args, params))]
        return self

    def slurm(self, **options: Any) -> Launcher:
        """A new launcher with these fields of `SlurmConfig` changed. None unsets one."""
        return copy.copy(self).slurm_(**options)

    def slurm_(self, **options: Any) -> Launcher:
        """`slurm`, in place."""
        self._slurm = with_options(self._slurm, options)
        return self

    def pack(
        self, per_job: int | None = None, parallel: int | None = None, pin: bool | None = None
    ) -> Launcher:
        """A new launcher whose jobs each hold `per_job` XPs, and run `parallel` of them at a time.

        The resources are the job's, which its XPs split or share. `pin` gives each its own cores.
        """
        return self.slurm(per_job=per_job, parallel=parallel, pin=pin)

    def pack_(
        self, per_job: int | None = None, parallel: int | None = None, pin: bool | None = None
    ) -> Launcher:
        """`pack`, in place."""
        return self.slurm_(per_job=per_job, parallel=parallel, pin=pin)

    @contextlib.contextmanager
    def job_array(self) -> Iterator[None]:
        """Keep the XPs declared inside in arrays of their own. Arrays form without this too."""
        herd, outer = self._herd, self._herd.open_array
        herd.arrays += 1
        herd.open_array = herd.arrays
        try:
            yield
        finally:
            herd.open_array = outer

    def get_xp(self, /, *args: Any, **params: Any) -> XP:
        """The XP that calling the launcher would declare, without declaring it."""
        return self._herd.main._settled(self._declare(args, params))

    @property
    def _argv(self) -> list[str]:
        """Grids written for Dora read this."""
        return self._herd.main._spell(self._arguments).argv

    def _declare(self, args: tuple[Any, ...], params: dict[str, Any]) -> XP:
        return self._herd.main._declare([*self._arguments, *flat(*args, params)], self._herd.store)


def _detached(argument: Argument) -> Argument:
    """A bound list or dict must not change when the explorer reuses it."""
    if isinstance(argument, tuple) and isinstance(argument[1], list | dict):
        return copy.deepcopy(argument)
    return argument
