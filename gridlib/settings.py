"""A project's settings. Flags beat the environment, which beats the settings file."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .errors import UsageError, unknown

CHOICES = {
    "backend": ("auto", "local", "slurm"),
    "code": ("snapshot", "clean", "pushed", "off"),
}
_SCALARS: dict[str, type] = {
    "package": str,
    "main_module": str,
    "grid_package": str,
    "dir": str,
    "backend": str,
    "workers": int,
    "cluster": str,
    "code": str,
    "ask_above": int,
    "grace_s": int,
    "slurm_timeout_s": int,
    "dev_partition": str,
}

JOB_PRELOADS: set[str] = set()
"""Functions, as `module:name`, that jobs must call before they import the user's code."""

_launch_dir: Path | None = None


@dataclass(frozen=True)
class Settings:
    root: Path
    """The folder of the settings file, or the working folder when there is none."""
    package: str | None = None
    main_module: str = "train"
    grid_package: str | None = None
    dir: str | None = None
    backend: str = "auto"
    workers: int | None = None
    cluster: str | None = None
    code: str | None = None
    ask_above: int = 1000
    grace_s: int = 60
    slurm_timeout_s: int = 60
    dev_partition: str | None = None
    slurm: dict[str, Any] = field(default_factory=dict)
    trackers: dict[str, Any] = field(default_factory=dict)
    overridden: frozenset[str] = frozenset()
    """The settings that a flag or the environment gave."""

    def as_variables(self) -> dict[str, str]:
        """Gives another process the same flags."""
        return {f"GRIDLIB_{name.upper()}": str(getattr(self, name)) for name in self.overridden}

    def store_dir(self, asked_by_main: str | os.PathLike[str] | None = None) -> Path:
        if self.dir and "dir" in self.overridden:
            base, chosen = launch_dir(), Path(self.dir)
        else:
            base, chosen = self.root, Path(asked_by_main or self.dir or "outputs")
        return (base / chosen.expanduser()).resolve()


def launch_dir() -> Path:
    """The working folder. Inside a job, the one that the job was launched from."""
    return _launch_dir or Path.cwd()


def pin_launch_dir(folder: Path | None) -> Path | None:
    """Returns the one that was pinned before."""
    global _launch_dir
    before, _launch_dir = _launch_dir, folder
    return before


def load_settings(**flags: Any) -> Settings:
    """Settings for the working folder. A flag that is None was not given."""
    path, table = _find_file(launch_dir())
    given = _from_environment()
    given |= _checked({key: value for key, value in flags.items() if value is not None}, "Option")
    clusters = _table(table.pop("clusters", {}), f"{path}: clusters")
    values = _checked(table, f"{path}: setting")
    sites = {
        name: _checked(_table(site, f"{path}: clusters.{name}"), f"{path}: clusters.{name} setting")
        for name, site in clusters.items()
    }
    if name := given.get("cluster") or values.get("cluster"):
        if name not in sites:
            raise unknown("cluster", name, sites)
        slurm = _merged(values.get("slurm", {}), sites[name].get("slurm", {}))
        values |= {"backend": "slurm"} | sites[name] | {"slurm": slurm}
    root = path.parent if path else launch_dir()
    return Settings(root, overridden=frozenset(given), **(values | given))


def _merged(base: dict[str, Any], top: dict[str, Any]) -> dict[str, Any]:
    both = [key for key in top if isinstance(top[key], dict) and isinstance(base.get(key), dict)]
    return base | top | {key: base[key] | top[key] for key in both}


def _find_file(start: Path) -> tuple[Path | None, dict[str, Any]]:
    for folder in (start, *start.parents):
        if (path := folder / "gridlib.toml").is_file():
            return path, _parse(path)
        if (path := folder / "pyproject.toml").is_file() and b"gridlib" in path.read_bytes():
            table = _parse(path).get("tool", {}).get("gridlib")
            if table is not None:
                return path, _table(table, f"{path}: tool.gridlib")
    return None, {}


def _parse(path: Path) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise UsageError(f"{path} is not valid UTF-8 TOML: {error}") from None


def _from_environment() -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, kind in _SCALARS.items():
        variable = f"GRIDLIB_{key.upper()}"
        if text := os.environ.get(variable):
            value = int(text) if kind is int and text.isdecimal() else text
            values |= _checked({key: value}, f"{variable}: setting")
    return values


def _table(value: Any, where: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise UsageError(f"{where} must be a table, not {value!r}.")
    return value


def _checked(table: dict[str, Any], where: str) -> dict[str, Any]:
    values = {key.replace("-", "_"): value for key, value in table.items()}
    for key, value in values.items():
        if key == "slurm":
            _table(value, f"{where} 'slurm'")
        elif key == "trackers":
            for name, options in _table(value, f"{where} 'trackers'").items():
                _table(options, f"{where} 'trackers.{name}'")
                if name != "wandb" and ":" not in name:
                    raise UsageError(f"{where} 'trackers.{name}': use wandb, or 'module:Class'.")
        elif key not in _SCALARS:
            hint = unknown("setting", key, [*_SCALARS, "slurm", "trackers", "clusters"])
            raise UsageError(f"{where.removesuffix(' setting').rstrip(':')}: {hint}")
        elif key in CHOICES and value not in CHOICES[key]:
            raise UsageError(f"{where} {key!r} is {value!r}. Use {' or '.join(CHOICES[key])}.")
        elif _SCALARS[key] is int and (type(value) is not int or value < 1):
            raise UsageError(f"{where} {key!r} must be a whole number above 0, not {value!r}.")
        elif not isinstance(value, _SCALARS[key]):
            raise UsageError(f"{where} {key!r} must be text, not {value!r}.")
    return values
