"""A sweep file of Weights & Biases: a grid, a sample or a search, and perhaps a race."""

import itertools
import math
import os
import random
from collections.abc import Iterable, Mapping
from typing import Any

from ...errors import UsageError, refuse_unknown
from ...mains.subprogram import Scraper
from ...mains.wandb import USUAL_COMMAND, WandbMain
from ...search.rule import MOST_RUNGS, Rule, check_between
from ...search.space import Trial, drawn_points
from .. import helpers
from ..launcher import Launcher
from .source import Allowance, located
from .wandb_parameters import parameters_in

_KEYS = "program command method metric parameters run_cap early_terminate entity project name"
_METHODS = ("grid", "random", "bayes")


class WandbSweep:
    def __init__(self, document: Mapping[str, Any]) -> None:
        _block(document, [*_KEYS.split(), "description"])
        self._document, self._method = document, str(document.get("method"))
        if "method" not in document:
            raise UsageError(f"It needs a `method`: one of {', '.join(_METHODS)}.")
        refuse_unknown("method", [self._method], _METHODS)
        with located("parameters"):
            self._parameters = dict(parameters_in(document.get("parameters"), self._method))
        self._cap = document.get("run_cap")
        if self._cap is None and self._method != "grid":
            raise UsageError(f"The method `{self._method}` would never end. Add a `run_cap`.")
        if self._cap is not None and (type(self._cap) is not int or self._cap < 1):
            raise UsageError(f"run_cap: It must be a number of runs, not {self._cap!r}.")
        self.directions: dict[str, str] = {}
        """Of its metric, if it has one."""
        if {"metric", "early_terminate"} & document.keys() or self._method == "bayes":
            with located("metric"):
                self.directions = _direction(_block(document.get("metric"), ["name", "goal"]))
        with located("early_terminate"):
            self._rule = self._hyperband() if "early_terminate" in document else None

    def main(self, scrape: Mapping[str, str]) -> WandbMain | None:
        """None if the file names no program."""
        document, program = self._document, self._document.get("program")
        if not (program or document.get("command")):
            return None
        command = document.get("command", USUAL_COMMAND)
        is_list = isinstance(command, list | tuple)
        if not is_list or any(isinstance(word, list | dict) for word in command):
            raise UsageError("command: It must be a list of words.")
        if "${program}" in str(command) and not program:
            raise UsageError("command: It has ${program}, and the file has no `program`.")
        if str(program).endswith(".py") and not os.path.exists(str(program)):
            raise UsageError(f"program: There is no {program} in {os.getcwd()}.")
        words = [str(word).replace("${program}", str(program)) for word in command]
        groups = [
            str(name) for name, spec in document["parameters"].items() if "parameters" in spec
        ]
        env = {
            f"WANDB_{k.upper()}": str(document[k]) for k in ("entity", "project") if k in document
        }
        with located("command"):
            return WandbMain(words, groups, env, Scraper(scrape))

    def declare(self, launcher: Launcher) -> None:
        launcher._declaration.notes += (
            f"{name}: For log_uniform, min and max are exponents of e. You may want "
            "log_uniform_values."
            for name, own in self._parameters.items()
            if own.is_suspect
        )
        launcher = launcher._racing(self._rule, []) if self._rule else launcher
        if self._method == "bayes":
            ((metric, way),) = self.directions.items()
            # W&B leaves the number of agents to the command line too.
            parallel = launcher._slurm.array_parallelism or launcher._declaration.settings.workers
            launcher.search(self._space, metric, self._cap, parallel or 4, maximize=way == "max")
            return
        points, size = self._points()
        helpers.check_size(size := min(size, self._cap or size))
        for point in itertools.islice(points, size):
            Allowance(size).spend(point)
            launcher(point)

    def _points(self) -> tuple[Iterable[Mapping[str, Any]], int]:
        if self._method == "random":
            drawn = drawn_points(self._space, random.Random(0), set())
            return (point.values for point in drawn), self._cap or 0
        axes = [list(own.axis) for own in self._parameters.values() if isinstance(own.axis, list)]
        points = (dict(zip(self._parameters, own, strict=True)) for own in itertools.product(*axes))
        return points, math.prod(map(len, axes))

    def _space(self, trial: Trial) -> dict[str, Any]:
        items = self._parameters.items()
        return {name: own.value_of(trial.suggest(name, own.axis)) for name, own in items}

    def _hyperband(self) -> Rule:
        """Its brackets are the rungs, and one in `eta` goes on at each."""
        keys = ["type", "min_iter", "max_iter", "s", "eta", "strict"]
        block = _block(self._document["early_terminate"], keys)
        refuse_unknown("type", [str(block.get("type"))], ["hyperband"])
        if block.get("strict"):
            raise UsageError("strict: gridlib has no such mode. Remove it.")
        eta, first, steps = block.get("eta", 3), block.get("min_iter"), block.get("max_iter")
        check_between("eta", eta, 1, 1000, "a factor above 1")
        if steps is not None:
            check_between("max_iter", steps, 1, 1e15, "a number of iterations")
        if first is not None:
            check_between("min_iter", first, 0, steps or 1e15, "an iteration before the last")
            rungs = [first * eta**level for level in range(MOST_RUNGS // 2)]
        elif steps and type(block.get("s")) is int and 0 < block["s"] <= MOST_RUNGS:
            rungs = [steps / eta**level for level in range(1, block["s"] + 1)]
        else:
            raise UsageError("It needs `min_iter`, or `max_iter` and the number of brackets, `s`.")
        rungs = sorted({max(1, int(rung)) for rung in rungs if rung < (steps or 1e9)})
        ((metric, way),) = self.directions.items()
        return Rule(metric, 1 if way == "min" else -1, steps, None, rungs, [1 / eta] * len(rungs))


def _block(block: Any, keys: list[str]) -> Mapping[str, Any]:
    if not isinstance(block, Mapping):
        raise UsageError(f"It needs a block below it, with keys such as `{keys[0]}`.")
    if others := [str(key) for key in block if key not in keys]:
        raise UsageError(f"gridlib cannot honour `{others[0]}`. It reads: {', '.join(keys)}.")
    return block


def _direction(metric: Mapping[str, Any]) -> dict[str, str]:
    if not isinstance(metric.get("name"), str):
        raise UsageError("It needs a `name`.")
    refuse_unknown("goal", [goal := str(metric.get("goal", "minimize"))], ["minimize", "maximize"])
    return {metric["name"]: goal[:3]}
