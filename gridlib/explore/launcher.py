"""What an explorer calls to declare XPs."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast, overload

from ..errors import UsageError, refuse_unknown
from ..experiment.core import Experiment, stored_xp
from ..experiment.environment import with_variables
from ..experiment.input_paths import sig_of
from ..experiment.inputs import spelt, with_inputs
from ..experiment.resources import SlurmConfig, with_options
from ..experiment.xp import XP, XPFile, experiment_of
from ..mains.base import Main, flat
from ..mains.command import CommandMain
from ..mains.delivery import Argument
from ..mains.program import Program
from ..search.space import as_space, example_of
from ..stopping.rule import Rule, usual_rule
from ..text import as_list
from .best import best_of, sign_of, with_defaults
from .declaration import Declaration, Found, Race, Search
from .trials import Trials, check_search, later_trials, likely_slips
from .undecided import Undecided, in_a_row

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ..keywords import BestKeywords, SlurmKeywords, Words


class Launcher:
    """Records XPs. Nothing is submitted until the explorer has returned.

    Parameters are keywords, dicts, words of the main's command line, or lists of those.
    Later ones win. An XP, or `xp / "file"`, as a value is an input: see `XP`.
    """

    def __init__(self, declaration: Declaration, resources: SlurmConfig) -> None:
        self._declaration = declaration
        self._program = declaration.program_of(declaration.program.main)
        self._resources = resources
        self._options = declaration.asked
        """The resources that beat a main's own."""
        self._arguments: list[Argument] = []
        self._after: list[XP] = []
        self._bound_race: Race | None = None
        self._is_derived = False
        """Whether it has come from its race's launcher by `like` or `using`."""
        self._searches_by_best_value = False
        self._like: Undecided | None = None
        self._hidden_arguments = 0
        """How many arguments are those of the example for `_like`, which a row must not show."""

    def __call__(self, /, *args: Any, **params: Any) -> XP:
        """Declare the XP with the bound parameters and these, and return it."""
        declaration = self._declaration
        if isinstance(inner := self._declare(args, params), Undecided):
            return self._add_undecided(inner, inner.text[1:-1] or "(defaults)")
        after = [need.sig for need in self._after]
        declared = declaration.add(self._program, inner, self._resources, after)
        xp = XP(declared.xp, declaration.settle)
        if self._race:
            self._race.xps.append(xp)
        else:
            declared.is_spared = True
        return xp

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
        self._resources = with_options(self._resources, options)
        self._options = {**self._options, **options}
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

    def after(self, *xps: XP | Iterable[XP]) -> Launcher:
        """A new launcher whose XPs start once these have completed. No signature changes."""
        launcher = copy.copy(self)
        launcher._after = [*self._after, *self._own_xps("after", xps)]
        return launcher

    def using(self, main: Main) -> Launcher:
        """A new launcher for another main, in this store and without the bound parameters.

        It keeps the resources, except those that the main states and that no `slurm()` has set.
        """
        return self._with_program(self._declaration.program_of(main))

    def like(self, xp: XP) -> Launcher:
        """A new launcher with that XP's main and parameters, and what it needs."""
        (xp,) = self._own_xps("like", [xp])
        if isinstance(xp, Undecided):
            launcher = self.like(cast(XP, xp.example))
            launcher._like, launcher._hidden_arguments = xp, len(launcher._arguments)
            return launcher
        if not isinstance(program := (inner := experiment_of(xp)).owner, Program):
            raise UsageError(f"XP {xp.sig} has no main here. Get it with main.get_xp_from_sig().")
        launcher = self._with_program(self._declaration.program_of(program.main))
        launcher._arguments = program.arguments_of(inner)
        declared = self._declaration.xps.get(inner.digest)
        # An input is needed only if the new XP keeps it as a value.
        inputs = {*inner.inputs, *map(sig_of, inner.input_paths)}
        sigs = [sig for sig in (declared.needs if declared else ()) if sig not in inputs]
        return launcher.after(XP(stored_xp(inner.store, sig, None)) for sig in sigs)

    def race(
        self,
        metric: str,
        steps: float,
        *,
        x: str | None = None,
        pause: bool = False,
        first: float | None = None,
        keep: float | None = None,
        growth: float = 2,
        **how: Unpack[BestKeywords],
    ) -> Launcher:
        """A new launcher whose XPs compete: those that do poorly at a rung are stopped.

        Args:
            metric: Its whole name as the program pushes it, such as `"valid.loss"`.
            steps: A full run's length, in entries that have the metric.
            x: Count `steps` and `first` in this metric instead, such as `"step"`.
            pause: An XP gives up its job until it is sure to go on. That saves more, and has the
                same outcome in any order. The program should resume from a checkpoint.
            first: The step of the first rung. By default 6% of `steps`, or 2% with `pause`.
            keep: The share that goes on at each rung. By default about half.
            growth: How many times later each rung is than the one before.
            over: Rank configs by their mean over these parameters, and stop their XPs together.
            maximize, minimize: True, if the metric's name does not tell.
        """
        refuse_unknown("option", how, "x pause first keep growth over maximize minimize".split())  # noqa: SIM905
        sign = sign_of(self._declaration, "race", metric, how)
        rule = usual_rule(metric, sign, steps, x, pause, first, keep, growth)
        return self._racing(rule, as_list(how.get("over")))

    def search(
        self,
        space: Mapping[str, Any] | Callable[[Any], Mapping[str, Any] | None],
        metric: str | None = None,
        trials: int | None = None,
        parallel: int = 4,
        sampler: Any = None,
        seed: int = 0,
        *,
        maximize: Words | bool | None = None,
        minimize: Words | bool | None = None,
    ) -> Trials:
        """Declare XPs that a sampler proposes, each from the results of the earlier ones.

        Args:
            space: The axes of `sweep.sample`, or a function from an Optuna trial to parameters.
            metric: What to optimize, as a row has it. In a race, that of the race by default.
            trials: How many XPs there will be. Raise it to extend the search.
            parallel: How many are under way at a time.
            sampler: One of Optuna's. By default TPE.
            seed: Another seed is another search.
            maximize, minimize: True, if the metric's name does not tell.
        """
        declaration, race = self._declaration, self._race
        how: dict[str, Any] = {"maximize": maximize, "minimize": minimize}
        if race and metric in (None, race.rule.metric):
            metric, how = race.rule.metric, with_defaults(how, race.rule.sign, ())
        sign, axes = sign_of(declaration, "search", metric, how), as_space(space)

        def build(point: Mapping[str, Any]) -> Experiment:
            return experiment_of(self.get_xp(point))

        search = Search(axes, str(metric), sign, cast(int, trials), parallel, sampler, seed, build)
        search = search._replace(by_best_value=self._searches_by_best_value)
        check_search(search, space)
        declaration.notes += likely_slips(space)
        if isinstance(example := self.get_xp(example_of(axes).values), Undecided):
            found = Found([], search.trials, example.why, example.is_blocked)
            example = cast(XP, example.example)
        else:
            found = declaration.search(declaration, search)
            if race and not found.is_blocked:
                race.to_come += found.to_come
        xps = list(map(self, found.points))
        if found.to_come:
            declaration.end_certainty()
            later = later_trials(found, example)
            xps.append(self._add_undecided(later, later.text))
        return Trials(declaration, search, xps, race)

    @overload
    def best(
        self,
        xps: Iterable[XP] | None = None,
        metric: str | None = None,
        *,
        top: int,
        **how: Unpack[BestKeywords],
    ) -> list[XP]: ...

    @overload
    def best(
        self,
        xps: Iterable[XP] | None = None,
        metric: str | None = None,
        *,
        top: None = None,
        **how: Unpack[BestKeywords],
    ) -> XP: ...

    def best(
        self,
        xps: Iterable[XP] | None = None,
        metric: str | None = None,
        *,
        top: int | None = None,
        **how: Unpack[BestKeywords],
    ) -> XP | list[XP]:
        """The completed XP whose row has the best `metric`, once all of `xps` have ended.

        Until then the result can be passed on, and reading from it ends the explorer for now.
        A race needs no arguments: it has its own XPs, its metric and its `over`.

        Args:
            top: Return a list of so many, the best first.
            over: Rank configs by their mean over these parameters, such as `"seed"`.
            maximize, minimize: The metric's name, or True, if that name does not tell.
        """
        options: Mapping[str, Any] = how
        if race := self._bound_race:
            xps, race.has_best = race.xps if xps is None else xps, True
            if metric in (None, race.rule.metric):
                metric, options = race.rule.metric, with_defaults(how, race.rule.sign, race.over)
        candidates = self._own_xps("best", [() if xps is None else xps])
        return best_of(self._declaration, candidates, metric, top, options)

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
        xp = self._declare(args, params)
        return xp if isinstance(xp, Undecided) else XP(xp, self._declaration.settle)

    @property
    def _race(self) -> Race | None:
        """The race that its XPs enter. What follows the winner must not compete."""
        race = self._bound_race
        return None if race and race.has_best and self._is_derived else race

    def _racing(self, rule: Rule, over: list[str]) -> Launcher:
        launcher = copy.copy(self)
        launcher._bound_race, launcher._is_derived = Race(rule, over), False
        self._declaration.races.append(launcher._bound_race)
        return launcher

    def _add_undecided(self, xp: Undecided, name: str) -> Undecided:
        self._declaration.add_main(self._program)
        self._declaration.outlook.add_row(self._program.given_name, name, xp.why, xp.is_blocked)
        if self._race:
            self._race.xps.append(xp)
        return xp

    def _with_program(self, program: Program) -> Launcher:
        launcher = copy.copy(self)
        launcher._program, launcher._arguments = program, []
        launcher._like, launcher._hidden_arguments, launcher._is_derived = None, 0, True
        if program.main is not self._program.main:
            resources = self._resources
            if isinstance(program.main, CommandMain):
                # That the former main can run as several processes says nothing of this command.
                its = self._program.own_resources().keys() & {"one_task_per_node", "tasks_per_node"}
                resources = with_options(resources, dict.fromkeys(its))
            resources = with_options(resources, program.own_resources())
            launcher._resources = with_options(resources, self._options)
        return launcher

    def _declare(self, args: tuple[Any, ...], params: dict[str, Any]) -> Experiment | Undecided:
        unknown = [xp for xp in (self._like, *self._after) if isinstance(xp, Undecided)]
        arguments = [*self._arguments, *flat(*args, params)]
        # The config may read these variables, as it will in the job.
        with with_variables(self._resources.env):
            xp = self._program.declare(self._spelt(arguments, unknown), self._declaration.store)
        xp.finder = self._declaration.finder
        if options := _program_options(self._options):
            xp.explorers_options = options
        if not unknown:
            return xp
        words = [f"like {self._like.text}"] if self._like else []
        words += map(in_a_row, arguments[self._hidden_arguments :])
        first = max(unknown, key=lambda xp: xp.is_blocked)
        return Undecided(f"({' '.join(words)})", first.why, first.is_blocked, XP(xp))

    def _spelt(self, arguments: list[Argument], unknown: list[Undecided]) -> list[Argument]:
        """With a path for each input. Those that are undecided are added to `unknown`."""

        def spell(value: XP | XPFile) -> Path:
            if isinstance(value, Undecided):
                unknown.append(value)
                value = value.example
            return spelt(value, self._declaration.store)

        return [
            own if isinstance(own, str) else (own[0], with_inputs(own[1], spell))
            for own in arguments
        ]

    def _own_xps(self, call: str, values: Iterable[Any]) -> list[XP]:
        xps = []
        for value in values:
            is_many = isinstance(value, Iterable) and not isinstance(value, str)
            for xp in value if is_many else [value]:
                if not isinstance(xp.example if isinstance(xp, Undecided) else xp, XP):
                    raise UsageError(
                        f"launcher.{call} takes XPs, which launcher(...) returns, not {xp!r}."
                    )
                self._spelt([("", xp)], [])
                xps.append(xp)
        return xps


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
