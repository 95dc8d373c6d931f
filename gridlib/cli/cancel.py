"""Cancel XPs. Reads the store alone, so it works if your code is broken. Folders stay."""

import argparse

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
    if flags.dry_run:
        fold.observe_to_act(sheeps, thorough=True)
        say(describe_plan(plan_cancel(sheeps, {}), None))
    else:
        cancel(fold, sheeps)
    return 0


def cancel(fold: Fold, sheeps: list[Sheep]) -> None:
    with fold.lock():
        fold.observe_to_act(sheeps, thorough=True)
        under_way = plan_cancel(sheeps, {}).cancel
        fold.cancel(under_way)
    fold.await_gone(under_way, CANCEL_PATIENCE_S)
    say(f"Cancelled {count(len(under_way))}.")
