"""Runs projects that were written for Dora, unedited."""

import os
import sys
from pathlib import Path

from ..errors import UsageError
from ..settings import JOB_PRELOADS

__all__ = ["install"]

_SHIM = str(Path(__file__).with_name("shim"))


def install() -> None:
    """Make `import dora` give gridlib, here and in the jobs that this process launches.

    The `gridlib` command does this by itself. In a notebook, call it before importing the project.
    """
    from .spellings import add_to_mains_and_xps  # Commands that load no project start without it.

    loaded = sys.modules.get("dora")
    if loaded and not str(loaded.__file__).startswith(_SHIM):
        raise UsageError("Dora itself is imported already. Restart Python, and call this first.")
    # Unlike an import hook, a folder on the path reaches the processes of multiprocessing too.
    sys.path[:] = [*sys.path[:1], _SHIM, *(path for path in sys.path[1:] if path != _SHIM)]
    JOB_PRELOADS.add(f"{__name__}:install")
    add_to_mains_and_xps()


def settings_in_doras_variables() -> dict[str, str]:
    """Those that gridlib's own variables do not set."""
    settings = {}
    for name in ("PACKAGE", "MAIN_MODULE"):
        if os.environ.get(f"DORA_{name}") and f"GRIDLIB_{name}" not in os.environ:
            settings[name.lower()] = os.environ[f"DORA_{name}"]
    return settings
