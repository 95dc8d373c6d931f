"""Mains with Dora's defaults and habits."""

from __future__ import annotations

import argparse
import contextlib
import functools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import UsageError
from ..experiment.core import Experiment
from ..experiment.resources import SlurmConfig, options_of
from ..mains.argparse import ArgparseMain
from ..mains.argparse.parsing import actions_named, name_of
from ..mains.base import Main, flat
from ..mains.delivery import Argument, Resolved, Spelling
from ..mains.hydra import HydraMain
from ..mains.kind import CodeRule
from .spellings import add_to_grids


@dataclass(kw_only=True, repr=False)
class DoraSlurmConfig(SlurmConfig):
    gpus: int | None = 1
    mem_per_gpu: float | str | None = 40
    cpus_per_gpu: int | None = 10
    time: int | None = 1200
    gpus_per_node: int | None = 8
    max_num_timeout: int | None = 20


class DecoratedMain(Main):
    _fallback_resources = options_of(DoraSlurmConfig())
    _exports_history = True
    _runs_informally = True
    xps = "xps"
    _grids = "grids"

    @functools.cached_property
    def git_save(self) -> bool:
        return bool(self._section.get("git_save"))

    @functools.cached_property
    def post_git_save_commands(self) -> list[str]:
        return list(self._section.get("post_git_save_commands") or ())

    @property
    def main(self) -> Callable[..., Any]:
        return self._function

    def value_to_argv(self, value: Any) -> list[str]:
        return self._spell(flat(value)).argv

    def is_excluded(self, key: str) -> bool:
        return self._is_excluded(key)

    def _code_rule(self) -> CodeRule:
        if not self.git_save:
            return CodeRule("off")
        return CodeRule("clean", grids_may_change=True, commands=self.post_git_save_commands)

    def _resource_options(self) -> dict[str, Any]:
        options = super()._resource_options()
        if isinstance(self._slurm, DoraSlurmConfig):
            for name, default in self._fallback_resources.items():
                options[name] = getattr(self._slurm, name)
                if options[name] == default:  # It must not beat the site's settings.
                    del options[name]
        return options

    @contextlib.contextmanager
    def _exploring(self, grid: Path | None) -> Iterator[None]:
        for name, usual in (("xps", "xps"), ("history", "history.json")):
            if self._section.get(name, usual) != usual:
                raise UsageError(
                    f"gridlib needs dora.{name} to be {usual!r}. Rename it in the store."
                )
        add_to_grids()
        if grid:  # Some explorers list it.
            self._store().create()
            grid.mkdir(parents=True, exist_ok=True)
        with super()._exploring(grid):
            yield


class DoraArgparseMain(DecoratedMain, ArgparseMain):
    _config_parser = None

    def _spell(self, arguments: Sequence[Argument]) -> Spelling:
        return super()._spell([self._as_dora_spells(argument) for argument in arguments])

    def _resolve(self, argv: list[str], tags: Mapping[str, Any]) -> Resolved:
        """Dora's signatures count the defaults of a sub-command."""
        resolved = super()._resolve(argv, tags)
        if resolved.delta_in_dora is None:
            return resolved
        return resolved._replace(delta=resolved.delta_in_dora, delta_in_dora=None)

    def _as_dora_spells(self, argument: Argument) -> Argument:
        """Signatures depend on it: True gives the flag whatever that sets, and values append."""
        if isinstance(argument, str):
            return argument
        key, value = argument
        for action in actions_named(self.parser, key):
            for flag in action.option_strings:
                if name_of(flag) != key.replace("-", "_"):
                    continue
                if value is True and (action.nargs == "?" or action.const is False):
                    return flag
                is_one_item = not isinstance(value, list | tuple)
                if is_one_item and isinstance(action, argparse._AppendAction):
                    return f"{flag}={value}"
        return argument

    def _invoke(self, xp: Experiment) -> Any:
        return self._function()


class DoraHydraMain(DecoratedMain, HydraMain):
    pass


def argparse_main(
    parser: argparse.ArgumentParser,
    *,
    dir: str | os.PathLike[str] | None = None,
    exclude: Sequence[str] = (),
    slurm: SlurmConfig | None = None,
    name: str | None = None,
    metrics_from: str | Sequence[str] = (),
    use_underscore: bool = True,
    **settings: Any,
) -> Callable[[Callable[..., Any]], Main]:
    """`use_underscore` is moot, since the parser says how its flags are spelt."""

    def decorate(function: Callable[..., Any]) -> Main:
        main = DoraArgparseMain(parser, function, dir, exclude, slurm, name, metrics_from)
        for option, value in settings.items():
            setattr(main, option, value)
        return main

    return decorate


def hydra_main(
    config_name: str,
    config_path: str,
    *,
    name: str | None = None,
    metrics_from: str | Sequence[str] = (),
    **hydra_options: Any,
) -> Callable[[Callable[..., Any]], Main]:
    return lambda function: DoraHydraMain(
        function, config_name, config_path, hydra_options, None, (), None, name, metrics_from
    )
