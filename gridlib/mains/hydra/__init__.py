"""A main whose config Hydra composes."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...errors import import_extra, refuse_unknown
from ...experiment.core import Experiment
from ...experiment.resources import SlurmConfig
from ...settings import launch_dir
from ..base import Main, beside
from ..delivery import Argument, Resolved, Spelling, arrives, undelivered

if TYPE_CHECKING:
    from .composer import Composer
    from .footprint import Footprint

_OPTIONS = ("version_base", "dir", "exclude", "slurm", "name", "metrics_from")
_SECTIONS = ("gridlib", "dora")
"""Both decide signatures and the store, so they count whether or not `compat` is in use."""
_NOT_PICKLED = ("_base_cfg", "_footprint")


class HydraMain(Main):
    _footprint: Footprint | None = None
    """What `_base_cfg` was made of."""

    def __init__(
        self,
        function: Callable[..., Any],
        config_name: str | None,
        config_path: str | os.PathLike[str] | None,
        hydra_options: Mapping[str, Any],
        *options: Any,
    ) -> None:
        import_extra("hydra", "hydra")
        super().__init__(function, *options)
        refuse_unknown("option of hydra_main", hydra_options, _OPTIONS)
        self.config_name = config_name
        self._hydra_options = dict(hydra_options)
        self._config_path = None if config_path is None else os.fspath(config_path)
        if self._config_path is not None and "://" not in self._config_path:
            self._config_path = str(beside(function, self._config_path))
        self._kept_composer: Composer | None = None

    @functools.cached_property
    def _base_cfg(self) -> Any:
        cfg, self._footprint = self._composer.defaults()
        return cfg

    def _notice_edits(self) -> None:
        if not (self._footprint and self._footprint.has_changed()):
            return
        before = self._section
        listed = before.get("exclude") or ()
        added = [glob for glob in self.exclude if glob not in (*self._given_exclude, *listed)]
        self._base_cfg, self._footprint = self._composer.defaults()
        for option in {*before, *self._section}:
            if before.get(option) != self._section.get(option):
                vars(self).pop(option, None)  # Its cached property then reads the config again.
        self.exclude += [glob for glob in added if glob not in self.exclude]

    @property
    def _section(self) -> Mapping[str, Any]:
        return next(filter(None, map(self._base_cfg.get, _SECTIONS)), {})

    @property
    def _composer(self) -> Composer:
        from .composer import Composer

        job = self._name.partition(":")[0].rpartition(".")[2]
        return self._kept_composer or Composer(
            self._config_path, self.config_name, job, self._hydra_options
        )

    @contextlib.contextmanager
    def _exploring(self, grid: Path | None) -> Iterator[None]:
        outer = self._kept_composer
        self._kept_composer = self._composer
        try:
            with self._kept_composer.caching():
                yield
        finally:
            self._kept_composer = outer

    def _is_excluded(self, key: str) -> bool:
        key = key.lstrip("~")
        section, dot, _ = key.partition(".")
        return bool(dot and section in (*_SECTIONS, "slurm")) or super()._is_excluded(key)

    def _resource_options(self) -> dict[str, Any]:
        from omegaconf import OmegaConf

        section = self._base_cfg.get("slurm")
        options: Any = OmegaConf.to_container(section, resolve=True) if section else {}
        return {**options, **super()._resource_options()}

    def _spell(self, arguments: Sequence[Argument]) -> Spelling:
        from .overrides import spell

        return spell(arguments, self._composer.groups)

    def _simplified(self, argv: list[str]) -> list[str]:
        from .overrides import simplified

        return simplified(argv)

    def _resolve(self, argv: list[str], tags: Mapping[str, Any]) -> Resolved:
        return self._composer.resolve(argv)

    def _check_arrival(self, xp: Experiment, key: str, declared: Any) -> None:
        """As it is written, since text with `${...}` is declared as an interpolation."""
        from .overrides import is_converted

        received = xp.interpolations.get(key, xp.config.get(key))
        if not (arrives(declared, received) or is_converted(xp.cfg, key, declared)):
            raise undelivered(key, declared, received)

    def _inputs(self, xp: Experiment) -> dict[str, Any]:
        """Which choice of a group gave the values makes no difference."""
        groups = self._composer.groups
        inputs = super()._inputs(xp)
        return {key: inputs[key] for key in inputs if key.partition("@")[0] not in groups}

    def _invoke(self, xp: Experiment) -> Any:
        if xp.secrets:  # Hydra saves the overrides there.
            (xp.folder / ".hydra").mkdir(mode=0o700, exist_ok=True)
        return self._composer.run(self._function, xp.argv, str(xp.folder))

    def _help(self) -> str:
        from omegaconf import OmegaConf

        groups = sorted(group for group in self._composer.groups if not group.startswith("hydra"))
        return f"Groups: {', '.join(groups)}\n\nConfig:\n{OmegaConf.to_yaml(self._base_cfg)}"

    def __getstate__(self) -> dict[str, Any]:
        state = {key: value for key, value in vars(self).items() if key not in _NOT_PICKLED}
        path = self._config_path
        if path and Path(path).is_relative_to(launch_dir()):
            path = os.path.relpath(path, launch_dir())  # So that a job finds it in its snapshot.
        return state | {"_kept_composer": None, "_config_path": path}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self._config_path and "://" not in self._config_path:
            self._config_path = os.path.abspath(self._config_path)


def hydra_main(
    config_name: str | None = None,
    config_path: str | os.PathLike[str] | None = None,
    *,
    dir: str | os.PathLike[str] | None = None,
    exclude: Sequence[str] = (),
    slurm: SlurmConfig | None = None,
    name: str | None = None,
    metrics_from: str | Sequence[str] = (),
    **hydra_options: Any,
) -> Callable[[Callable[..., Any]], Main]:
    """Use in place of `@hydra.main`. Launchers take overrides, and choices of config groups.

    The options are those of `function_main`, and Hydra's `version_base`. They may also stand in
    the config: `dir` and `exclude` under `gridlib:`, and resources under `slurm:`.
    """
    return lambda function: HydraMain(
        function, config_name, config_path, hydra_options, dir, exclude, slurm, name, metrics_from
    )
