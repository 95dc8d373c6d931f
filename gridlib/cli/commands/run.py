"""Run one XP in this process, where a debugger works: gridlib run lr=0.01

Words that are not among the flags below go to the main, as does everything after `--`.
"""

import functools
import os
import re
import sys
from pathlib import Path

from ...code.work_folder import WorkFolder
from ...errors import StoreError, UsageError
from ...experiment.attempt.claim import ClaimRefused
from ...experiment.attempt.distrib_spec import get_distrib_spec, is_other_rank
from ...experiment.core import Experiment
from ...experiment.identity import Registry
from ...explore.files.reading import is_sweep_file
from ...mains.foreground import init_xp, run_in_foreground
from ...mains.program import Program
from ...settings import Settings, launch_dir, pin_launch_dir
from ...shepherd.apply.bundle import bundle_of_program
from ...shepherd.declare.declare import declare
from ...shepherd.observe.declared import settled
from ...shepherd.passes import preview, run_pass
from ...shepherd.request import Action, Request, Selection
from ...status.refresh import refresh_to_show
from ...status.status import Status
from ...status.workspace import Workspace
from ...store.caches.locator import remember_store
from ...tables.selection import select_xps
from ...worker.foreground_ranks import LAUNCH_VARIABLE, run_attached
from ...worker.repeat import repeatable
from ...worker.slots import machine_gpus
from ..console import Console, say
from ..flags.parser import Flags, Parser, add_metrics_flag
from ..flags.sweeps import add_sweep_flags, load_sweep
from ..project import Project, choose_xp, open_main


def add_arguments(parser: Parser) -> None:
    add = functools.partial(parser.add_argument, action="store_true")
    add("--clear", help="move its folder to the trash first")
    add("-y", "--yes", help="agree to --clear")
    add("-D", "--replace-done", help="run it even if a job has completed it")
    add("-d", "--ddp", help="run one process for each GPU")
    parser.add_argument("--ddp-workers", type=int, metavar="N", help="run N processes")
    add("--git-save", help="run from a snapshot of the code, as a job does")
    add_metrics_flag(parser)
    parser.add_xp_arguments()


def run(flags: Flags, console: Console) -> int:
    words = flags.words
    settings = console.settings
    names_a_file = words and not flags.separated and not re.search("^-|=", words[0])
    if names_a_file and is_sweep_file(words[0]):
        program, xp = _first_of_sweep(settings, words)
        workspace = Workspace(xp.store, settings, say)
    else:
        program, workspace = open_main(settings, words, flags.from_sig)
        if {"-h", "--help"} & set(words):
            say(program.help())
            return 0
        xp = choose_xp(program, flags.from_sig, words)
    workspace.say = functools.partial(print, file=sys.stderr)  # Standard output is the program's.
    size = _ranks(flags)
    if flags.clear and xp.folder.exists():
        chosen = Selection(None, [Status(xp)])
        plan, text, _ = preview(workspace, chosen, Request(Action.SET_ASIDE))
        if not (flags.yes or console.ask(text)):
            return 1
        run_pass(workspace, chosen, plan.request, agreed=None if flags.yes else plan)
    if os.environ.get(LAUNCH_VARIABLE):  # `run_attached` started this rank.
        pin_launch_dir(Path(os.environ.pop(LAUNCH_VARIABLE)))
    elif not is_other_rank():
        _refuse_doras_job(workspace, xp)
        workspace.say(f"Running XP {xp.sig} in {xp.folder}")
        init_xp(xp)
        remember_store(settings, workspace.store.root)
    bundle = bundle_of_program(workspace, program, always=True) if flags.git_save else None

    def attached(xp: Experiment) -> None:
        env = settings.as_variables() | {"GRIDLIB_DIR": str(workspace.store.root)}
        if not (bundle and bundle.template.snapshot):
            run_attached(xp, size, launch_dir(), env)
            return
        work_folder = WorkFolder(xp.store, xp.files, bundle.template.snapshot)
        work_folder.lay_out()
        try:
            run_attached(xp, size, work_folder.like(bundle.working_folder()), env)
        finally:
            work_folder.shrink()
        cause = work_folder.why_spoilt()
        if cause:
            raise StoreError(f"XP {xp.sig} has failed, since {cause}.")

    body = attached if size > 1 or bundle else program.run
    code = functools.partial(bundle.freeze, xp.secrets) if bundle else None
    with repeatable():
        run_in_foreground(xp, body, program.metrics_from(settings), flags.replace_done, code)
    return 0


def _first_of_sweep(settings: Settings, words: list[str]) -> tuple[Program, Experiment]:
    parser = Parser("gridlib run FILE", "Run the first XP of a sweep file that matches.")
    parser.add_argument("patterns", nargs="*")
    add_sweep_flags(parser)
    flags = parser.parse_intermixed_args(words[1:], Flags())
    main, sweep = load_sweep(Project(settings), words[0], flags)
    declaration = declare(Program(main), sweep, None, None, settings)
    xps = {status.row: status.xp for status in settled(declaration, Registry(declaration.store))}
    rows = select_xps(xps, flags.patterns)
    if not rows:
        raise UsageError(f"No XP of {words[0]} matches.")
    return declaration.program, xps[rows[0]]


def _ranks(flags: Flags) -> int:
    if get_distrib_spec().world_size > 1 and (flags.clear or flags.ddp or flags.ddp_workers):
        raise UsageError("This is one rank of a distributed run. Leave out --clear and -d.")
    if flags.ddp_workers is None and not flags.ddp:
        return 1
    size: int = len(machine_gpus()) if flags.ddp_workers is None else flags.ddp_workers
    if size < 1:
        raise UsageError("-d needs GPUs, or a number of processes above 0: --ddp-workers N.")
    return size


def _refuse_doras_job(workspace: Workspace, xp: Experiment) -> None:
    """A job that Dora launched holds no claim that a foreground run would meet."""
    if xp.files.dora_job_file():
        (status,), _ = refresh_to_show(workspace, [Status(xp)])
        if status.facts.dora and status.alive:
            raise ClaimRefused(f"XP {xp.sig} has job {status.job_id}. Cancel it, or wait.")
