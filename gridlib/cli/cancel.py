"""Cancel XPs. Reads the store alone, so it works if your code is broken. Folders stay."""

import argparse

from ..errors import UsageError
from ..shepherd.fold import CANCEL_PATIENCE_S, Fold
from ..shepherd.planner import plan_cancel
from ..shepherd.sheep import Sheep
from ..shepherd.wording import count, describe_plan
from .console import say
from .flags import Parser
from .stored import TARGET_HELP, find_sheeps, open_fold


def run(parser: Parser, argv: list[str], shared: argparse.Namespace) -> int:
    parser.add_argument("xps", nargs="+", help=TARGET_HELP)
    parser.add_argument("--dry-run", action="store_true", help="only list what would be cancelled")
    flags = parser.read(argv, shared)
    fold = open_fold(flags)
    sheeps = find_sheeps(fold, flags.xps)
    if job_ids := {word for word in flags.xps if fold.sigs_of_job(word)}:
        _refuse_old_jobs(fold, job_ids)
    if flags.dry_run:
        fold.observe_to_act(sheeps, thorough=True)
        say(describe_plan(plan_cancel(sheeps, {}), None))
    else:
        cancel(fold, sheeps)
    return 0


def _refuse_old_jobs(fold: Fold, job_ids: set[str]) -> None:
    for job_id in job_ids:
        for sheep in map(fold.stored_sheep, fold.sigs_of_job(job_id)):
            fold.observer.read(sheep)
            if sheep.job_id and sheep.job_id.partition("_")[0] != job_id.partition("_")[0]:
                raise UsageError(
                    f"Job {job_id} no longer runs XP {sheep.xp.sig}: job {sheep.job_id} has "
                    "replaced it. Name that job, or the signature."
                )


def cancel(fold: Fold, sheeps: list[Sheep]) -> None:
    with fold.lock():
        fold.observe_to_act(sheeps, thorough=True)
        under_way = plan_cancel(sheeps, {}).cancel
        fold.cancel(under_way)
    fold.await_gone(under_way, CANCEL_PATIENCE_S)
    say(f"Cancelled {count(len(under_way))}.")
