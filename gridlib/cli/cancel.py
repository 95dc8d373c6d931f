"""Cancel XPs. Reads the store alone, so it works if your code is broken. Folders stay."""

import argparse

from ..errors import UsageError
from ..progress import drawn_by
from ..shepherd.farm import Farm
from ..shepherd.planner import plan_cancel
from ..shepherd.wording import describe_plan
from .console import Console
from .flags import Parser
from .stored import TARGET_HELP, find_sheeps, open_farm


def read(parser: Parser, argv: list[str], shared: argparse.Namespace) -> argparse.Namespace:
    parser.add_argument("xps", nargs="+", help=TARGET_HELP)
    parser.add_argument("--dry-run", action="store_true", help="only list what would be cancelled")
    parser.add_argument("--archive", action="store_true", help="cancel a whole grid, and hide it")
    flags = parser.read(argv, shared)
    if flags.archive and (flags.xps[1:] or flags.dry_run):
        parser.error("--archive takes a grid's name alone")
    return flags


def run(flags: argparse.Namespace, console: Console) -> int:
    view = console.view(flags)
    with drawn_by(view.progress):
        view.say(_cancel(open_farm(flags, view.say), flags))
    return 0


def _cancel(farm: Farm, flags: argparse.Namespace) -> str:
    if flags.archive:
        farm.grid_sheeps(name := farm.stored_name(flags.xps[0]))
        return farm.archive(name)
    sheeps = find_sheeps(farm, flags.xps)
    if job_ids := {word for word in flags.xps if farm.sigs_of_job(word)}:
        _refuse_old_jobs(farm, job_ids)
    if flags.dry_run:
        farm.observe_to_act(sheeps, thorough=True)
        return describe_plan(plan_cancel(sheeps, {}), None)
    return farm.cancel_now(sheeps)


def _refuse_old_jobs(farm: Farm, job_ids: set[str]) -> None:
    for job_id in job_ids:
        for sheep in map(farm.stored_sheep, farm.sigs_of_job(job_id)):
            farm.observer.read(sheep)
            if sheep.job_id and sheep.job_id.partition("_")[0] != job_id.partition("_")[0]:
                raise UsageError(
                    f"Job {job_id} no longer runs XP {sheep.xp.sig}: job {sheep.job_id} has "
                    "replaced it. Name that job, or the signature."
                )
