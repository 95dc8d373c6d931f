"""A sweep file of Weights & Biases: a grid, a sample or a search, and perhaps a race."""

import itertools
import math
import os
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ...errors import UsageError, refuse_unknown
from ...mains.base import flat
from ...mains.command.subprogram import Scraper
from ...mains.wandb import USUAL_COMMAND, WandbMain
from ...ranking.objective import BEST, Objective
from ...search.space import Trial, drawn_points
from ...stopping.terms import MOST_RUNGS, RaceTerms, check_between
from ..calls.trials import declare_search
from ..declaration import Race
from ..helpers import check_size
from ..launcher import Launcher
from .source import Allowance, located
from .wandb_parameters import parameters_in

_USUAL_PARALLEL = 4


class WandbSweep:
    def __init__(self, document: Mapping[str, Any], count: int | None) -> None:
        self._document = document
        self._method = document["method"]
        with located("parameters"):
            self._parameters = dict(parameters_in(document.get("parameters"), self._method))
        limits = []
        for name, limit in (("run_cap", document.get("run_cap")), ("count", count)):
            if type(limit) is int and limit > 0:
                limits.append(limit)
            elif limit is not None:
                raise UsageError(f"{name}: It must be a number of runs, not {limit!r}.")
        self._cap = min(limits, default=None)
        if self._cap is None and self._method != "grid":
            raise UsageError(
                f"The method `{self._method}` would never end. Add a `run_cap`, or say how many "
                "runs you want, as in --count 20."
            )
        self.directions: dict[str, str] = {}
        """Of its metric, if it has one."""
        if {"metric", "early_terminate"} & document.keys() or self._method == "bayes":
            with located("metric"):
                self.directions = _direction(document.get("metric"))
        with located("early_terminate"):
            self._rule = self._hyperband() if "early_terminate" in document else None
        specs = document["parameters"]
        self.groups = [str(name) for name in specs if "parameters" in specs[name]]
        """The parameters that have others nested in them."""
        keys = [key for key in ("entity", "project") if key in document]
        self.env = {f"WANDB_{key.upper()}": str(document[key]) for key in keys}

    def main(self, scrape: Mapping[str, str]) -> WandbMain | None:
        """None if the file names no program."""
        program = self._document.get("program")
        if not (program or self._document.get("command")):
            return None
        command = self._document.get("command") or USUAL_COMMAND
        is_list = isinstance(command, list | tuple)
        if not is_list or any(isinstance(word, list | dict) for word in command):
            raise UsageError("command: It must be a list of words.")
        if "${program}" in str(command) and not program:
            raise UsageError("command: It has ${program}, and the file has no `program`.")
        if str(program).endswith(".py") and not os.path.exists(str(program)):
            raise UsageError(f"program: There is no {program} in {os.getcwd()}.")
        words = [str(word).replace("${program}", str(program)) for word in command]
        with located("command"):
            return WandbMain(words, Scraper(scrape), self.groups, self.env)

    def declare(self, launcher: Launcher) -> None:
        launcher._declaration.notes += (
            f"{name}: For log_uniform, min and max are exponents of e. You may want "
            "log_uniform_values."
            for name, parameter in self._parameters.items()
            if parameter.is_suspect
        )
        binding = launcher._binding
        if self._rule:
            binding = binding.with_race(Race(self._rule, self._goal))
        if self._method == "bayes":
            # W&B leaves the number of agents to the command line too.
            agents = binding.resources.array_parallelism or binding.declaration.settings.workers
            objective = replace(self._goal, at=BEST)  # Only its sampler goes by a run's best value.
            declare_search(binding, self._space, objective, self._cap, agents or _USUAL_PARALLEL)
            return
        points, size = self._sample() if self._method == "random" else self._grid()
        size = min(size, self._cap or size)
        check_size(size)
        for point in itertools.islice(points, size):
            Allowance(size).spend(point)
            binding.declare(flat(point))

    @property
    def _goal(self) -> Objective:
        """The file's explorer declares it, from `directions`."""
        ((metric, direction),) = self.directions.items()
        return Objective(metric, direction)

    def _sample(self) -> tuple[Iterator[Mapping[str, Any]], int]:
        drawn = drawn_points(self._space, random.Random(0), set())
        return (point.values for point in drawn), self._cap or 0

    def _grid(self) -> tuple[Iterator[Mapping[str, Any]], int]:
        """W&B orders the axes by name, which decides what runs under a cap."""
        names = sorted(self._parameters, key=lambda name: name.split("."))
        axes: list[Any] = [self._parameters[name].axis for name in names]
        in_file_order = dict.fromkeys(self._parameters)
        pairs = (zip(names, values, strict=True) for values in itertools.product(*axes))
        return (in_file_order | dict(point) for point in pairs), math.prod(map(len, axes))

    def _space(self, trial: Trial) -> dict[str, Any]:
        return {
            name: parameter.value_of(trial.suggest(name, parameter.axis))
            for name, parameter in self._parameters.items()
        }

    def _hyperband(self) -> RaceTerms:
        keys = ["type", "min_iter", "max_iter", "s", "eta", "strict"]
        block = _block(self._document["early_terminate"], keys)
        refuse_unknown("type", [str(block.get("type"))], ["hyperband"])
        eta = block.get("eta", 3)
        check_between("eta", eta, 1, 1000, "a factor above 1")
        rungs = _brackets(block, eta)
        if not rungs:
            raise UsageError("It has no bracket, since `max_iter` is below `eta`.")
        return RaceTerms(
            self._goal.metric,
            self._goal.sign,
            steps=block.get("max_iter"),
            x=None,
            rungs=rungs,
            shares=[1 / eta] * len(rungs),
            hyperband="strict" if block.get("strict") is True else "lenient",
        )


def _brackets(block: Mapping[str, Any], eta: float) -> list[float]:
    """They count down from `max_iter` if `s` says how many there are, and else up."""
    first = block.get("min_iter")
    last = block.get("max_iter")
    count = block.get("s")
    if last is not None:
        check_between("max_iter", last, 1, 1e15, "a number of iterations")
    if last and type(count) is int and 0 < count <= MOST_RUNGS:
        brackets = [last / eta**level for level in range(1, count + 1)]
    elif first is not None:
        check_between("min_iter", first, 0.999, last or 1e15, "an iteration before the last")
        brackets = [first * eta**level for level in range(MOST_RUNGS // 2)]
    else:
        raise UsageError("It needs `min_iter`, or `max_iter` and the number of brackets, `s`.")
    return sorted({int(bracket) for bracket in brackets if 1 <= bracket < (last or 1e9)})


def _block(block: Any, keys: Sequence[str]) -> Mapping[str, Any]:
    if not isinstance(block, Mapping):
        raise UsageError(f"It needs a block below it, with keys such as `{keys[0]}`.")
    if others := [str(key) for key in block if key not in keys]:
        raise UsageError(f"gridlib cannot honour `{others[0]}`. It reads: {', '.join(keys)}.")
    return block


def _direction(block: Any) -> dict[str, str]:
    metric = _block(block, ["name", "goal"])
    if not isinstance(metric.get("name"), str):
        raise UsageError("It needs a `name`.")
    goal = str(metric.get("goal", "minimize"))
    refuse_unknown("goal", [goal], ["minimize", "maximize"])
    return {metric["name"]: goal[:3]}
