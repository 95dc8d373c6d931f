"""What `import dora` finds once gridlib.compat.install() has put this folder on the path."""

import functools
import os
import pkgutil
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from gridlib.compat.spellings import add_to_grids, add_to_mains_and_xps

_MODULES = {
    "": "Explorer Launcher Link Sheep XP argparse_main get_xp hydra_main is_xp to_absolute_path",
    "conf": "DoraConfig SlurmConfig SubmitRules",
    "distrib": "DistribSpec get_distrib_spec init is_master rank set_distrib_env world_size",
    "explore": "Explorer Launcher",
    "git_save": "to_absolute_path",
    "grid": "RunGridArgs SlurmConfig SubmitRules run_grid",
    "hydra": "HydraMain hydra_main",
    "lightning": "DoraCheckpointSync DoraEnvironment DoraHistoryLogger PLLogProgress get_trainer "
    "trainer_from_argparse_args",
    "link": "Link",
    "log": "LogProgress bold colorize fatal red simple_log",
    "main": "ArgparseMain DecoratedMain argparse_main",
    "shep": "Sheep Shepherd register_preemption_callaback",
    "utils": "jsonable try_load write_and_rename",
    "xp": "XP get_xp is_xp",
}
_HOMES = {
    "distrib": "gridlib.distrib",
    "lightning": "gridlib.compat.lightning",
    "log": "gridlib.compat.log",
    "utils": "gridlib.compat.utils",
}
"""Where a module's names are, if not in `gridlib` itself."""
_ELSEWHERE = {
    "ArgparseMain": "gridlib.compat.mains:DoraArgparseMain",
    "DecoratedMain": "gridlib.compat.mains:DecoratedMain",
    "DoraConfig": "gridlib.compat.mains:DecoratedMain",  # `main.dora` is the main itself.
    "HydraMain": "gridlib.compat.mains:DoraHydraMain",
    "SlurmConfig": "gridlib.compat.mains:DoraSlurmConfig",
    "argparse_main": "gridlib.compat.mains:argparse_main",
    "hydra_main": "gridlib.compat.mains:hydra_main",
    "jsonable": "gridlib.experiment.values:plain",
    "register_preemption_callaback": "gridlib:on_checkpoint",
}


def _find(module: str, name: str) -> Any:
    if name not in _MODULES[module].split():
        path = f"dora.{module}".rstrip(".")
        raise AttributeError(f"gridlib, which stands in for Dora, has no {path}.{name}")
    if name in ("Sheep", "Shepherd"):
        add_to_grids()
    return pkgutil.resolve_name(_ELSEWHERE.get(name, f"{_HOMES.get(module, 'gridlib')}:{name}"))


__path__: list[str] = []
for _name, _offered in _MODULES.items():
    _module = sys.modules[__name__]
    if _name:
        _module = globals()[_name] = sys.modules[f"dora.{_name}"] = ModuleType(f"dora.{_name}")
        _module.__spec__ = ModuleSpec(_module.__name__, None)
    vars(_module).update(__getattr__=functools.partial(_find, _name), __all__=_offered.split())

add_to_mains_and_xps()  # A child process has this folder on its path without `install`.

# For the Python processes that the project starts.
_paths = [os.path.dirname(__file__), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
os.environ["PYTHONPATH"] = os.pathsep.join(dict.fromkeys(filter(None, _paths)))
