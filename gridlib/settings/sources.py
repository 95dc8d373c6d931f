"""Reading settings from the user's file, the project's file and the environment."""

import os
import sys
from pathlib import Path
from typing import Any

from ..errors import UsageError
from .checks import KINDS, as_table, checked, checked_file


def from_files(start: Path) -> tuple[Path, dict[str, Any]]:
    """The project's root, and its settings on top of the user's own."""
    personal = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "gridlib", "gridlib.toml")
    personal = Path(os.path.expanduser(personal))
    values = checked_file(_parse(personal) if os.path.isfile(personal) else {}, personal)
    for folder in (start, *start.parents):
        path = folder / "gridlib.toml"
        if path.is_file():
            return folder, merged(values, checked_file(_parse(path), path))
        path = folder / "pyproject.toml"
        if path.is_file() and b"gridlib" in path.read_bytes():
            table = _parse(path).get("tool", {}).get("gridlib")
            if table is not None:
                table = as_table(table, f"{path}: tool.gridlib")
                return folder, merged(values, checked_file(table, path))
    return start, values


def from_environment() -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, kind in KINDS.items():
        variable = f"GRIDLIB_{key.upper()}"
        if text := os.environ.get(variable):
            value = int(text) if kind is int and text.isdecimal() else text
            values |= checked({key: value}, f"{variable}: setting")
    return values


def merged(base: dict[str, Any], top: dict[str, Any]) -> dict[str, Any]:
    """Mappings merge deeply, and other values replace."""
    both = [key for key in top if isinstance(top[key], dict) and isinstance(base.get(key), dict)]
    return base | top | {key: merged(base[key], top[key]) for key in both}


def _parse(path: Path) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise UsageError(f"{path} is not valid UTF-8 TOML: {error}") from None
