"""Loading the mains and explorers that a release has pickled for its jobs.

A pickle names each class and function by its module, and those may have moved since.
"""

import importlib
import io
import pickle
import pkgutil
from types import ModuleType
from typing import Any

from ...errors import StoreError

MOVED = {
    "gridlib.compat.mains:ArgparseMain": "gridlib.compat.mains:DoraArgparseMain",
    "gridlib.compat.mains:HydraMain": "gridlib.compat.mains:DoraHydraMain",
    "gridlib.compat.mains:SlurmConfig": "gridlib.compat.mains:DoraSlurmConfig",
    "gridlib.experiment.checkpoint:on_checkpoint": "gridlib:on_checkpoint",
    "gridlib.experiment.link:Link": "gridlib:Link",
    "gridlib.experiment.ranks:DistribSpec": "gridlib.distrib:DistribSpec",
    "gridlib.experiment.ranks:get_distrib_spec": "gridlib.distrib:get_distrib_spec",
    "gridlib.experiment.trackers:Tracker": "gridlib:Tracker",
    "gridlib.explore.trials:Trials": "gridlib:Trials",
    "gridlib.explore.files.wandb_parameters:Parameter": (
        "gridlib.explore.files.wandb_parameters:WandbParameter"
    ),
    "gridlib.mains.subprogram:Scraper": "gridlib.mains.command.subprogram:Scraper",
    "gridlib.options:RunGridArgs": "gridlib:RunGridArgs",
    "gridlib.results.sheep:Sheep": "gridlib:Sheep",
    "gridlib.search.rule:Rule": "gridlib.stopping.terms:RaceTerms",
    "gridlib.worker.asking:should_stop": "gridlib:should_stop",
}


def unpickled(data: bytes) -> Any:
    return _Unpickler(io.BytesIO(data)).load()


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if name == "subimport" and module.startswith("cloudpickle"):
            return _module_if_any
        if f"{module}:{name}" in MOVED:
            return pkgutil.resolve_name(MOVED[f"{module}:{name}"])
        try:
            return super().find_class(module, name)
        except (ImportError, AttributeError):
            if not module.startswith("gridlib."):
                raise
        raise StoreError(
            f"The main or the explorer was pickled by another release, with its {module}.{name}. "
            "Launch the grid again with --retry."
        )

    def persistent_load(self, name: str) -> Any:
        return pkgutil.resolve_name(name)


def _module_if_any(name: str) -> ModuleType | None:
    """cloudpickle also names `gridlib.results` if a function merely has the word `results`."""
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if (error.name or "").startswith("gridlib."):
            return None
        raise
