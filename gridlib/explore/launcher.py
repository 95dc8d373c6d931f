"""What an explorer calls to declare XPs."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast, overload

from ..errors import UsageError, refuse_unknown
from ..experiment.core import Experiment, stored_xp
from ..experiment.input_paths import sig_of
from ..experiment.resources import SlurmConfig
from ..experiment.xp import XP, experiment_of
from ..mains.base import Main, flat
from ..mains.kind import Kind
from ..mains.program import Program
from ..ranking.objective import Objective
from ..search.space import as_space, example_of
from ..stopping.rule import StoppingRule
from ..stopping.terms import usual_terms
from . import custom_rule
from .best import best_of
from .binding import Binding
from .declaration import Declaration, Found, Race, Search
from .trials import Trials, check_search, later_trials, likely_slips, with_defaults
from .undecided import Undecided

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ..keywords import BestKeywords, SlurmKeywords, Words

_RACE_OPTIONS = "x pause first keep growth rule over at maximize minimize".split()  # noqa: SIM905


class Launcher:
    """Records XPs. Nothing is submitted until the explorer has returned.

    Parameters are keywords, dicts, words of the main's command line, or lists of those.
    Later ones win. An XP, or `xp / "file"`, as a value is an input: see `XP`.
    """

    def __init__(self, declaration: Declaration, resources: SlurmConfig) -> None:
        self._declaration = declaration
        program = declaration.program_of(declaration.program.main)
        self._binding = Binding(declaration, program, resources, declaration.asked)
        self._bound_race: Race | None = None
        self._is_derived = False
        """Whether it has come from its race's launcher by `like` or `using`."""

    def __call__(self, /, *args: Any, **params: Any) -> XP:
        """Declare the XP with the bound parameters and these, and return it."""
        binding = self._binding
        inner = binding.xp(flat(*args, params))
        if isinstance(inner, Undecided):
            return self._add_undecided(inner, inner.text[1:-1] or "(defaults)")
        after = [need.sig for need in binding.after]
        declared = self._declaration.add(binding.program, inner, binding.resources, after)
        xp = XP(declared.xp, self._declaration.settle)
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
        self._binding = self._binding.with_arguments(flat(*args, params))
        return self

    def slurm(self, **options: Unpack[SlurmKeywords]) -> Launcher:
        """A new launcher with these fields of `SlurmConfig` changed. None unsets one."""
        return copy.copy(self).slurm_(**options)

    def slurm_(self, **options: Unpack[SlurmKeywords]) -> Launcher:
        """`slurm`, in place."""
        self._binding = self._binding.with_resources(options)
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
        return self._with(after=[*self._binding.after, *self._checked_xps("after", xps)])

    def using(self, main: Main) -> Launcher:
        """A new launcher for another main, in this store and without the bound parameters.

        It keeps the resources, except those that the main states and that no `slurm()` has set.
        """
        return self._with_main(main)

    def like(self, xp: XP) -> Launcher:
        """A new launcher with that XP's main and parameters, and what it needs."""
        (xp,) = self._checked_xps("like", [xp])
        if isinstance(xp, Undecided):
            launcher = self.like(cast(XP, xp.example))
            return launcher._with(like=xp, hidden_arguments=len(launcher._binding.arguments))
        inner = experiment_of(xp)
        if not isinstance(inner.owner, Program):
            raise UsageError(f"XP {xp.sig} has no main here. Get it with main.get_xp_from_sig().")
        launcher = self._with_main(inner.owner.main)._with(
            arguments=inner.owner.arguments_of(inner)
        )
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
        rule: StoppingRule | None = None,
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
            rule: Your own way to decide who goes on, in place of `keep`.
            over: Rank configs by their mean over these parameters, and stop their XPs together.
            at: For the race's `best` and its searches, as in `best`.
            maximize, minimize: True, if the metric's name does not tell.
        """
        refuse_unknown("option", how, _RACE_OPTIONS)
        objective = self._declaration.declare_objective("race", metric, how)
        terms = usual_terms(objective, steps, x, pause, first, keep, growth)
        if rule is None:
            return self._racing(Race(terms, objective))
        if keep is not None:
            raise UsageError("A race with a `rule` has no `keep`: the rule says who goes on.")
        terms = terms._replace(custom=custom_rule.name_of(rule))
        return self._racing(Race(terms, objective, custom_rule.pickled(rule, terms)))

    def search(
        self,
        space: Mapping[str, Any] | Callable[[Any], Mapping[str, Any] | None],
        metric: str | None = None,
        trials: int | None = None,
        parallel: int = 4,
        sampler: Any = None,
        seed: int = 0,
        *,
        at: str | None = None,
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
            at: "best" judges each trial by its best entry, and not by its last.
            maximize, minimize: True, if the metric's name does not tell.
        """
        how: Mapping[str, Any] = {"at": at, "maximize": maximize, "minimize": minimize}
        if self._race and metric in (None, self._race.objective.metric):
            metric = self._race.objective.metric
            how = with_defaults(how, self._race.objective)
        elif self._race:
            how = {**how, "over": self._race.objective.over}
        objective = self._declaration.declare_objective("search", metric, how)
        return self._search(space, objective, cast(int, trials), parallel, sampler, seed)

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
            at: "best" ranks each XP by its best entry, and not by its last.
            maximize, minimize: The metric's name, or True, if that name does not tell.
        """
        options: Mapping[str, Any] = how
        race = self._bound_race
        if race:
            race.has_best = True
            xps = race.xps if xps is None else xps
            if metric in (None, race.objective.metric):
                metric = race.objective.metric
                options = with_defaults(how, race.objective)
        candidates = self._checked_xps("best", [() if xps is None else xps])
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
        xp = self._binding.xp(flat(*args, params))
        return xp if isinstance(xp, Undecided) else XP(xp, self._declaration.settle)

    @property
    def _race(self) -> Race | None:
        """The race that its XPs enter. What follows the winner must not compete."""
        race = self._bound_race
        return None if race and race.has_best and self._is_derived else race

    def _racing(self, race: Race) -> Launcher:
        self._declaration.races.append(race)
        launcher = copy.copy(self)
        launcher._bound_race = race
        launcher._is_derived = False
        return launcher

    def _search(
        self, space: Any, objective: Objective, trials: int, parallel: int, sampler: Any, seed: int
    ) -> Trials:
        def build(point: Mapping[str, Any]) -> Experiment:
            return experiment_of(self.get_xp(point))

        declaration = self._declaration
        search = Search(as_space(space), objective, trials, parallel, sampler, seed, build)
        check_search(search, space)
        declaration.notes += likely_slips(space)
        example = self.get_xp(example_of(search.space).values)
        if isinstance(example, Undecided):
            found = Found([], search.trials, example.why, example.is_blocked)
            example = cast(XP, example.example)
        else:
            found = declaration.search(declaration, search)
            if self._race and not found.is_blocked:
                self._race.to_come += found.to_come
        xps = list(map(self, found.points))
        if found.to_come:
            declaration.end_certainty()
            later = later_trials(found, example)
            xps.append(self._add_undecided(later, later.text))
        return Trials(declaration, objective, xps, self._race)

    def _add_undecided(self, xp: Undecided, name: str) -> Undecided:
        program = self._binding.program
        self._declaration.add_main(program)
        self._declaration.outlook.add_row(program.given_name, name, xp.why, xp.is_blocked)
        if self._race:
            self._race.xps.append(xp)
        return xp

    def _with(self, **changes: Any) -> Launcher:
        launcher = copy.copy(self)
        launcher._binding = replace(self._binding, **changes)
        return launcher

    def _with_main(self, main: Kind) -> Launcher:
        launcher = copy.copy(self)
        launcher._binding = self._binding.with_program(self._declaration.program_of(main))
        launcher._is_derived = True
        return launcher

    def _checked_xps(self, call: str, values: Iterable[Any]) -> list[XP]:
        xps = []
        for value in values:
            is_many = isinstance(value, Iterable) and not isinstance(value, str)
            for xp in value if is_many else [value]:
                if not isinstance(xp.example if isinstance(xp, Undecided) else xp, XP):
                    raise UsageError(
                        f"launcher.{call} takes XPs, which launcher(...) returns, not {xp!r}."
                    )
                self._binding.with_paths([("", xp)], [])  # It refuses another store's XP.
                xps.append(xp)
        return xps
