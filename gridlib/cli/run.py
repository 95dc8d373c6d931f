"""Run one XP in this process, where a debugger works: gridlib run lr=0.01

Words that are not among the flags below go to the main, as does everything after `--`.
"""

import argparse
import functools
import os
import re
import sys

from ..errors import UsageError
from ..experiment.claim import ClaimRefused
from ..experiment.foreground import run_in_foreground
from ..experiment.ranks import get_distrib_spec
from ..experiment.resources import SlurmConfig
from ..experiment.xp import XP
from ..explore.files.reading import is_sweep_file
from ..explore.launcher import Herd, Launcher
from ..explore.patterns import select
from ..mains.base import Main
from ..settings import Settings, launch_dir
from ..shepherd.farm import Farm
from ..shepherd.planner import Plan, is_cancellable
from ..shepherd.sheep import Sheep
from ..shepherd.shipping import Shipment
from ..shepherd.wording import describe_plan
from ..store.locator import remember_store
from ..store.trash import new_stamp, set_aside
from ..worker.attached import run_attached
from ..worker.slots import machine_gpus
from .choosing import choose_xp, open_main, read_xp_flags
from .console import Console, say
from .flags import Parser, settings_from
from .project import Project
from .sweeps import add_sweep_flags, load_sweep


def read(parser: Parser, argv: list[str], shared: argparse.Namespace) -> argparse.Namespace:
    add = functools.partial(parser.add_argument, action="store_true")
    add("--clear", help="move its folder to the trash first")
    add("-y", "--yes", help="agree to --clear")
    add("-D", "--replace-done", help="run it even if a job has completed it")
    add("-d", "--ddp", help="run one process for each GPU")
    parser.add_argument("--ddp-workers", type=int, metavar="N", help="run N processes")
    add("--git-save", help="run from a snapshot of the code, as a job does")
    return read_xp_flags(parser, argv, shared)


def run(flags: argparse.Namespace, console: Console) -> int:
    words = flags.words
    settings = settings_from(flags)
    if (
        words
        and not flags.separated
        and is_sweep_file(words[0])
        and not re.search("^-|=", words[0])
    ):
        xp, farm = _first_of_sweep(settings, words)
        main = xp._owner
    else:
        main, farm = open_main(settings, words)
        if {"-h", "--help"} & set(words):
            say(main._help())
            return 0
        xp = choose_xp(main, farm, flags.from_sig, words)
    size = _ranks(flags)
    if flags.clear and not _clear(farm, Sheep(xp), flags.yes, console):
        return 1
    if get_distrib_spec().rank == 0:
        _refuse_foreign_job(farm, Sheep(xp))
        print(f"Running XP {xp.sig} in {xp.folder}", file=sys.stderr)
        main.init_xp(xp)
        remember_store(farm.settings, farm.store.root)
    program = main._run
    if size > 1 or flags.git_save:
        folder = _snapshot(main, farm) if flags.git_save else launch_dir()
        env = farm.settings.as_variables() | {"GRIDLIB_DIR": str(farm.store.root)}
        program = functools.partial(run_attached, size=size, folder=folder, env=env)
    run_in_foreground(xp, program, flags.replace_done)
    return 0


def _first_of_sweep(settings: Settings, words: list[str]) -> tuple[XP, Farm]:
    parser = Parser("gridlib run FILE", "Run the first XP of a sweep file that matches.")
    parser.add_argument("patterns", nargs="*")
    add_sweep_flags(parser)
    flags = parser.parse_intermixed_args(words[1:])
    main, sweep = load_sweep(Project(settings), words[0], flags)
    farm = Farm(main._store(settings), settings, say)
    sweep(Launcher(herd := Herd(main, farm.store), SlurmConfig()))
    xps = dict(enumerate(main._settled(item.xp) for item in herd.declared.values()))
    if not (rows := select(xps, flags.patterns)):
        raise UsageError(f"No XP of {words[0]} matches.")
    return xps[rows[0]], farm


def _ranks(flags: argparse.Namespace) -> int:
    if get_distrib_spec().world_size > 1 and (flags.clear or flags.ddp or flags.ddp_workers):
        raise UsageError("This is one of several processes already. Leave out --clear and -d.")
    if flags.ddp_workers is None and not flags.ddp:
        return 1
    size: int = len(machine_gpus()) if flags.ddp_workers is None else flags.ddp_workers
    if size < 1:
        raise UsageError("-d needs GPUs, or a number of processes above 0: --ddp-workers N.")
    return size


def _snapshot(main: Main, farm: Farm) -> os.PathLike[str]:
    shipment = Shipment(main, farm.store, farm.settings, "run", fallback="snapshot")
    with farm.lock():
        shipment.freeze_code()
    return shipment.working_folder()


def _refuse_foreign_job(farm: Farm, sheep: Sheep) -> None:
    """A job that Dora launched holds no claim that a foreground run would meet."""
    if sheep.xp._files.dora_job_file():
        farm.observe_to_show([sheep])
        if sheep._foreign and sheep._alive:
            raise ClaimRefused(f"XP {sheep.xp.sig} has job {sheep.job_id}. Cancel it, or wait.")


def _clear(farm: Farm, sheep: Sheep, agreed: bool, console: Console) -> bool:
    farm.observe_to_act([sheep], thorough=True)
    if not sheep.xp.folder.exists():
        return True
    plan = Plan(trash=[sheep], holders=farm.store.holders([sheep.xp.sig]))
    if not (agreed or console.ask(describe_plan(plan, None))):
        return False
    with farm.lock():
        farm.observe_to_act([sheep], thorough=True)
        if is_cancellable(sheep):
            farm.cancel([sheep], dropped=True)
            farm.await_gone([sheep])
        set_aside(farm.store, sheep.xp.sig, farm.store.trash, new_stamp())
    return True
