"""Dora's modules, and what each name in them is in gridlib."""

import pkgutil
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from .spellings import add_to_grids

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


def populate(dora: ModuleType) -> None:
    dora.__path__ = []
    for name, offered in _MODULES.items():
        module = dora
        if name:
            module = sys.modules[f"dora.{name}"] = ModuleType(f"dora.{name}")
            module.__spec__ = ModuleSpec(module.__name__, None)
            setattr(dora, name, module)
        _offer(module, offered.split(), _HOMES.get(name, "gridlib"))


def _offer(module: ModuleType, names: list[str], home: str) -> None:
    def find(name: str) -> Any:
        if name not in names:
            raise AttributeError(
                f"gridlib, which stands in for Dora, has no {module.__name__}.{name}"
            )
        if name in ("Sheep", "Shepherd"):
            add_to_grids()
        return pkgutil.resolve_name(_ELSEWHERE.get(name, f"{home}:{name}"))

    vars(module).update(__getattr__=find, __all__=names)
