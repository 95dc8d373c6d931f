"""Importing a script that calls its own main, without running that."""

import contextlib
import importlib.util
import sys
from types import ModuleType


class _ImportEnded(BaseException):
    """No script is meant to catch it."""


_is_importing_a_script = False


def import_up_to_its_first_run(name: str) -> ModuleType:
    """A script without a guard would run its XPs again, in the real store."""
    global _is_importing_a_script
    spec = importlib.util.find_spec(name)
    if name in sys.modules or not (spec and spec.loader):
        return importlib.import_module(name)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    _is_importing_a_script = True
    try:
        with contextlib.suppress(_ImportEnded):
            spec.loader.exec_module(module)
    finally:
        _is_importing_a_script = False
    return module


def end_a_scripts_import() -> None:
    """For whatever would run or launch an XP."""
    if _is_importing_a_script:
        raise _ImportEnded
