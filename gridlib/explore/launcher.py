"""What an explorer calls to declare XPs."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ..experiment.core import Experiment
from ..experiment.resources import SlurmConfig, with_options
from ..experiment.xp import XP
from ..mains.base import flat
from ..mains.delivery import Argument
from .declaration import Declaration

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ..keywords import SlurmKeywords


class Launcher:
    """Records XPs. Nothing is submitted until the explorer has returned.

    Parameters are keywords, dicts, words of the main's command line, or lists of those.
    Later ones win.
    """

    def __init__(self, declaration: Declaration, slurm: SlurmConfig) -> None:
        self._declaration = declaration
        self._slurm = slurm
        self._arguments: list[Argument] = []

    def __call__(self, /, *args: Any, **params: Any) -> None:
        """Declare the XP with the bound parameters and these."""
        self._declaration.add(self._declare(args, params), self._slurm)

    def bind(self, /, *args: Any, **params: Any) -> Launcher:
        """A new launcher that adds these parameters to every XP."""
        return copy.copy(self).bind_(*args, **params)

    def bind_(self, /, *args: Any, **params: Any) -> Launcher:
        """`bind`, in place."""
        self._arguments = [*self._arguments, *map(_detached, flat(*args, params))]
        return self

    def slurm(self, **options: Unpack[SlurmKeywords]) -> Launcher:
        """A new launcher with these fields of `SlurmConfig` changed. None unsets one."""
        return copy.copy(self).slurm_(**options)

    def slurm_(self, **options: Unpack[SlurmKeywords]) -> Launcher:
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
        declaration, outer = self._declaration, self._declaration.open_array
        declaration.arrays += 1
        declaration.open_array = declaration.arrays
        try:
            yield
        finally:
            declaration.open_array = outer

    def get_xp(self, /, *args: Any, **params: Any) -> XP:
        """The XP that calling the launcher would declare, without declaring it."""
        return XP(self._declaration.program.settled(self._declare(args, params)))

    @property
    def _argv(self) -> list[str]:
        """Grids written for Dora read this."""
        return self._declaration.program.spell(self._arguments).argv

    def _declare(self, args: tuple[Any, ...], params: dict[str, Any]) -> Experiment:
        arguments = [*self._arguments, *flat(*args, params)]
        return self._declaration.program.declare(arguments, self._declaration.store)


def _detached(argument: Argument) -> Argument:
    """A bound list or dict must not change when the explorer reuses it."""
    if isinstance(argument, tuple) and isinstance(argument[1], list | dict):
        return copy.deepcopy(argument)
    return argument
