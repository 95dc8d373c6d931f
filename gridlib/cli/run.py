"""Run one XP in this process, where a debugger works: gridlib run lr=0.01

Words that are not among the flags below go to the main, as does everything after `--`.
"""

import argparse
import sys

from ..experiment.foreground import run_in_foreground
from ..experiment.state import State
from ..experiment.xp import XP
from ..mains.base import Main
from ..shepherd.fold import Fold
from ..shepherd.planner import Plan, is_cancellable
from ..shepherd.sheep import Sheep
from ..shepherd.wording import describe_plan
from ..store.locator import remember_store
from ..store.trash import new_stamp, set_aside
from .console import ask, say
from .flags import Parser, settings_from
from .project import Project


def run(parser: Parser, argv: list[str], shared: argparse.Namespace) -> int:
    parser.add_argument("-f", "--from-sig", metavar="SIG", help="start from this XP's arguments")
    parser.add_argument("--clear", action="store_true", help="move its folder to the trash first")
    parser.add_argument("-y", "--yes", action="store_true", help="agree to --clear")
    parser.add_argument(
        "-D", "--replace-done", action="store_true", help="even if it has completed"
    )
    end = argv.index("--") if "--" in argv else len(argv)
    flags, words = parser.accept_underscores().parse_known_args(argv[:end], shared)
    words += argv[end + 1 :]
    settings = settings_from(flags)
    sys.argv[1:] = words  # For a script that parses them itself, as it can in a job.
    main = Project(settings).main()
    if {"-h", "--help"} & set(words):
        say(main._help())
        return 0
    fold = Fold(main._store(settings), settings, say)
    xp = choose_xp(main, fold, flags.from_sig, words)
    if flags.clear and not _clear(fold, Sheep(xp), flags.yes):
        return 1
    print(f"Running XP {xp.sig} in {xp.folder}", file=sys.stderr)
    main.init_xp(xp)
    sys.argv[1:] = xp.argv
    remember_store(settings.root, fold.store.root)
    run_in_foreground(xp, main._run, flags.replace_done)
    return 0


def choose_xp(main: Main, fold: Fold, sig: str | None, words: list[str]) -> XP:
    main._pinned_store = fold.store
    if sig is None:
        return main.get_xp(words)
    found = fold.find(sig)
    base = main.get_xp_from_sig(found[0] if len(found) == 1 else sig)
    return main.get_xp([*base.argv, *words]) if words else base


def _clear(fold: Fold, sheep: Sheep, agreed: bool) -> bool:
    fold.observe_to_act([sheep], thorough=True)
    if sheep._state is State.NEW:
        return True
    plan = Plan(trash=[sheep], holders=fold.store.holders([sheep.xp.sig]))
    if not (agreed or ask(describe_plan(plan, None))):
        return False
    with fold.lock():
        fold.observe_to_act([sheep], thorough=True)
        if is_cancellable(sheep):
            fold.cancel([sheep], dropped=True)
            fold.await_gone([sheep])
        set_aside(fold.store, sheep.xp.sig, fold.store.trash, new_stamp())
    return True
