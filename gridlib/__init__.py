"""Run grids of machine-learning experiments on a laptop or a Slurm cluster."""

__version__ = "0.2.0"

TYPE_CHECKING = False  # As typing's, which takes longer to import than all of this file.
if TYPE_CHECKING:
    from .api import RunGridArgs, load_grid, pull_grid, run_grid
    from .errors import (
        DriftError,
        GridlibError,
        RemoteError,
        SchedulerError,
        StoreError,
        UsageError,
    )
    from .experiment.checkpoint import on_checkpoint
    from .experiment.link import Link
    from .experiment.resources import SlurmConfig
    from .experiment.trackers import Tracker
    from .experiment.xp import XP, get_xp, is_xp, to_absolute_path
    from .explore.explorer import Explorer
    from .explore.launcher import Launcher
    from .mains.argparse import argparse_main
    from .mains.base import Main
    from .mains.command import command_main
    from .mains.function import function_main
    from .mains.gin import gin_main
    from .mains.hydra import hydra_main
    from .mains.runners import runner_main
    from .shepherd.request import SubmitRules
    from .shepherd.sheep import Sheep
    from .shepherd.shepherd import PlanSummary, Shepherd
    from .views.results import Results

# Names load on first use, so that a job imports only what it needs.
_HOMES = {
    "api": "RunGridArgs load_grid pull_grid run_grid",
    "errors": "DriftError GridlibError RemoteError SchedulerError StoreError UsageError",
    "experiment.checkpoint": "on_checkpoint",
    "experiment.link": "Link",
    "experiment.resources": "SlurmConfig",
    "experiment.trackers": "Tracker",
    "experiment.xp": "XP get_xp is_xp to_absolute_path",
    "explore.explorer": "Explorer",
    "explore.launcher": "Launcher",
    "mains.argparse": "argparse_main",
    "mains.base": "Main",
    "mains.command": "command_main",
    "mains.function": "function_main",
    "mains.gin": "gin_main",
    "mains.hydra": "hydra_main",
    "mains.runners": "runner_main",
    "shepherd.request": "SubmitRules",
    "shepherd.sheep": "Sheep",
    "shepherd.shepherd": "PlanSummary Shepherd",
    "views.results": "Results",
}

__all__ = [
    "XP",
    "DriftError",
    "Explorer",
    "GridlibError",
    "Launcher",
    "Link",
    "Main",
    "PlanSummary",
    "RemoteError",
    "Results",
    "RunGridArgs",
    "SchedulerError",
    "Sheep",
    "Shepherd",
    "SlurmConfig",
    "StoreError",
    "SubmitRules",
    "Tracker",
    "UsageError",
    "argparse_main",
    "command_main",
    "function_main",
    "get_xp",
    "gin_main",
    "hydra_main",
    "is_xp",
    "load_grid",
    "on_checkpoint",
    "pull_grid",
    "run_grid",
    "runner_main",
    "to_absolute_path",
]

if not TYPE_CHECKING:

    def __getattr__(name):
        if name in ("compat", "distrib", "sweep"):
            return __import__(f"{__name__}.{name}", fromlist=[name])
        for home, names in _HOMES.items():
            if name in names.split():
                return getattr(__import__(f"{__name__}.{home}", fromlist=[name]), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return __all__
