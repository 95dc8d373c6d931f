"""Run grids of machine-learning experiments on a laptop or a Slurm cluster."""

__version__ = "0.3.0"

TYPE_CHECKING = False  # As typing's, which takes longer to import than all of this file.
if TYPE_CHECKING:
    from .api import (
        RunGridArgs as RunGridArgs,
        load_grid as load_grid,
        pull_grid as pull_grid,
        run_grid as run_grid,
    )
    from .errors import (
        DriftError as DriftError,
        GridlibError as GridlibError,
        RemoteError as RemoteError,
        SchedulerError as SchedulerError,
        StoreError as StoreError,
        UsageError as UsageError,
    )
    from .experiment.attempt.checkpoint import on_checkpoint as on_checkpoint
    from .experiment.attempt.link import Link as Link
    from .experiment.resources import SlurmConfig as SlurmConfig
    from .experiment.xp import (
        XP as XP,
        Checkpoint as Checkpoint,
        get_xp as get_xp,
        is_xp as is_xp,
        to_absolute_path as to_absolute_path,
    )
    from .explore.calls.trials import Trials as Trials
    from .explore.explorer import Explorer as Explorer
    from .explore.launcher import Launcher as Launcher
    from .integrations.trainers import attach as attach
    from .mains.argparse import argparse_main as argparse_main
    from .mains.base import Main as Main
    from .mains.command import command_main as command_main
    from .mains.function import function_main as function_main
    from .mains.gin import gin_main as gin_main
    from .mains.hydra import hydra_main as hydra_main
    from .mains.runners import runner_main as runner_main
    from .metrics.trackers import Tracker as Tracker
    from .shepherd.request import SubmitRules as SubmitRules
    from .shepherd.shepherd import PlanSummary as PlanSummary, Shepherd as Shepherd
    from .status.sheep import Sheep as Sheep
    from .stopping.rule import Rung as Rung, StoppingRule as StoppingRule, Verdict as Verdict
    from .views.comparison import ComparisonTable as ComparisonTable
    from .views.results import Results as Results
    from .worker.racing.should_stop import should_stop as should_stop

# Names load on first use, so that a job imports only what it needs.
_HOMES = {
    "api": "RunGridArgs load_grid pull_grid run_grid",
    "errors": "DriftError GridlibError RemoteError SchedulerError StoreError UsageError",
    "experiment.attempt.checkpoint": "on_checkpoint",
    "experiment.attempt.link": "Link",
    "experiment.resources": "SlurmConfig",
    "metrics.trackers": "Tracker",
    "experiment.xp": "XP Checkpoint get_xp is_xp to_absolute_path",
    "explore.explorer": "Explorer",
    "explore.launcher": "Launcher",
    "explore.calls.trials": "Trials",
    "integrations.trainers": "attach",
    "mains.argparse": "argparse_main",
    "mains.base": "Main",
    "mains.command": "command_main",
    "mains.function": "function_main",
    "mains.gin": "gin_main",
    "mains.hydra": "hydra_main",
    "mains.runners": "runner_main",
    "shepherd.request": "SubmitRules",
    "status.sheep": "Sheep",
    "shepherd.shepherd": "PlanSummary Shepherd",
    "stopping.rule": "Rung StoppingRule Verdict",
    "views.comparison": "ComparisonTable",
    "views.results": "Results",
    "worker.racing.should_stop": "should_stop",
}

if not TYPE_CHECKING:
    __all__ = [name for names in _HOMES.values() for name in names.split()]

    def __getattr__(name):
        if name in ("compat", "distrib", "sweep"):
            return __import__(f"{__name__}.{name}", fromlist=[name])
        for home, names in _HOMES.items():
            if name in names.split():
                return getattr(__import__(f"{__name__}.{home}", fromlist=[name]), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return __all__
