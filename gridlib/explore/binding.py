"""What a launcher gives to each of its XPs, and how an XP is made from that."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..experiment.core import Experiment
from ..experiment.environment import with_variables
from ..experiment.inputs import spelt, with_inputs
from ..experiment.resources import SlurmConfig, with_options
from ..experiment.xp import XP, XPFile
from ..mains.command import CommandMain
from ..mains.delivery import Argument
from ..mains.program import Program
from .declaration import Declaration
from .undecided import Undecided, in_a_row


@dataclass(frozen=True)
class Binding:
    declaration: Declaration
    program: Program
    resources: SlurmConfig
    options: Mapping[str, Any]
    """The resources that beat a main's own."""
    arguments: Sequence[Argument] = ()
    after: Sequence[XP] = ()
    like: Undecided | None = None
    hidden_arguments: int = 0
    """How many arguments are those of the example for `like`, which a row must not show."""

    def with_arguments(self, arguments: Sequence[Argument]) -> "Binding":
        return replace(self, arguments=[*self.arguments, *map(_detached, arguments)])

    def with_resources(self, options: Mapping[str, Any]) -> "Binding":
        resources = with_options(self.resources, options)
        return replace(self, resources=resources, options={**self.options, **options})

    def with_program(self, program: Program) -> "Binding":
        resources = self.resources
        if program.main is not self.program.main:
            if isinstance(program.main, CommandMain):
                # That the former main can run as several processes says nothing of this command.
                its = self.program.own_resources().keys() & {"one_task_per_node", "tasks_per_node"}
                resources = with_options(resources, dict.fromkeys(its))
            resources = with_options(resources, program.own_resources())
            resources = with_options(resources, self.options)
        return Binding(self.declaration, program, resources, self.options, after=self.after)

    def xp(self, more: Sequence[Argument]) -> Experiment | Undecided:
        """With these arguments too. It is undecided if anything that it is given is."""
        unknown = [xp for xp in (self.like, *self.after) if isinstance(xp, Undecided)]
        arguments = [*self.arguments, *more]
        # The config may read these variables, as it will in the job.
        with with_variables(self.resources.env):
            xp = self.program.declare(self.with_paths(arguments, unknown), self.declaration.store)
        xp.finder = self.declaration.finder
        if self.options:
            xp.explorers_options = _program_options(self.options)
        if not unknown:
            return xp
        words = [f"like {self.like.text}"] if self.like else []
        words += map(in_a_row, arguments[self.hidden_arguments :])
        first = max(unknown, key=lambda xp: xp.is_blocked)
        return Undecided(f"({' '.join(words)})", first.why, first.is_blocked, XP(xp))

    def with_paths(self, arguments: Sequence[Argument], unknown: list[Undecided]) -> list[Argument]:
        """With a path for each input. Those that are undecided are added to `unknown`."""

        def spell(value: XP | XPFile) -> Path:
            if isinstance(value, Undecided):
                unknown.append(value)
                value = value.example
            return spelt(value, self.declaration.store)

        return [
            given if isinstance(given, str) else (given[0], with_inputs(given[1], spell))
            for given in arguments
        ]


def _program_options(options: Mapping[str, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {name: str(text) for name, text in (options.get("env") or {}).items()}
    if options.get("extra_args"):
        found["extra_args"] = list(options["extra_args"])
    return found


def _detached(argument: Argument) -> Argument:
    """A bound list or dict must not change when the explorer reuses it."""
    if isinstance(argument, tuple) and isinstance(argument[1], list | dict):
        kept: dict[int, Any] = {}  # A copy of an XP would have lost its main.
        with_inputs(argument[1], lambda xp: kept.setdefault(id(xp), xp))
        return copy.deepcopy(argument, kept)
    return argument
