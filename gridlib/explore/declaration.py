"""All that an explorer has declared."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..errors import UsageError
from ..experiment.core import Experiment
from ..experiment.resources import SlurmConfig
from ..mains.command_line import left_out
from ..mains.program import Program
from ..progress import report
from ..settings import Settings
from ..store.layout import Store

MAX_XPS = 1_000_000


@dataclass
class Declared:
    xp: Experiment
    slurm: SlurmConfig
    array: int = 0
    """The `job_array` block that it was declared in, or 0."""


@dataclass
class Declaration:
    program: Program
    explorer: Any
    """The Explorer, which also says how the table looks."""
    settings: Settings
    store: Store
    grid: str | None
    """None for `gridlib launch`, whose XP is in no grid."""
    asked: Mapping[str, Any] = field(default_factory=dict)
    """The caller's resources, which beat those of a sweep file."""
    sweep_files: list[str] = field(default_factory=list)
    xps: dict[str, Declared] = field(default_factory=dict)
    """By digest, in the order of the table."""
    notes: list[str] = field(default_factory=list)
    arrays: int = 0
    open_array: int = 0

    def add(self, xp: Experiment, slurm: SlurmConfig) -> None:
        first = self.xps.setdefault(xp.digest, Declared(xp, slurm, self.open_array))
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
            self.notes += self.program.check_merging(first.xp, xp)
        elif first.xp.argv != xp.argv:
            lines = " and ".join(repr(shlex.join(own.argv)) for own in (first.xp, xp))
            self.notes.append(f"{lines} differ only in order or style, and are one XP.")
        report("Declaring", len(self.xps))
        if len(self.xps) > MAX_XPS:
            raise UsageError(f"The explorer declares more than {MAX_XPS:,} XPs. Split the grid.")
