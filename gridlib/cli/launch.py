"""Submit one XP, outside any grid, and follow its log: gridlib launch -g 2 lr=0.01

Words that are not among the flags below go to the main, as does everything after `--`.
"""

import argparse

from ..experiment.state import FAILURES
from ..experiment.tags import PARAMS
from ..gridrun import GridRun
from ..monitor.logs import follow_log
from ..store.locator import remember_store
from .choosing import choose_xp, open_main, read_xp_flags
from .console import Console, say
from .flags import Parser, settings_from
from .launching import add_launch_flags, options_from, resources_from


def read(parser: Parser, argv: list[str], shared: argparse.Namespace) -> argparse.Namespace:
    add = parser.add_argument
    add("-a", "--attach", action="store_true", help="let Ctrl-C cancel the job")
    add("--no-tail", action="store_true", help="return once it is submitted")
    add("--cluster", metavar="NAME", help="use the settings of this cluster")
    add_launch_flags(parser)
    return read_xp_flags(parser, argv, shared)


def run(flags: argparse.Namespace, console: Console) -> int:
    words = flags.words
    flags.monitor = False
    settings = settings_from(flags)
    main, farm = open_main(settings, words)
    xp = choose_xp(main, farm, flags.from_sig, words)
    rules, args = options_from(flags, console)
    resources, view = resources_from(flags, settings), console.view(flags)
    grid = GridRun(
        main,
        lambda launch: launch(
            main._arguments_of(xp), {k: v for k, v in xp._tags.items() if k != PARAMS}
        ),
        None,
        rules,
        resources,
        args,
        settings,
        view,
    )
    (row,) = grid.execute(console.resume).rows
    grid.raise_refusals()
    remember_store(settings, farm.store.root)
    if flags.no_tail or flags.dry_run or flags.cancel or grid.declined:
        return int(grid.declined)
    try:
        follow_log(farm, row.sheep)
    except KeyboardInterrupt:
        if flags.attach:
            say(farm.cancel_now([row.sheep]))
        else:
            say(f"\nStopped following. The job goes on. To stop it: gridlib cancel {xp.sig}")
        return 130
    say(f"XP {xp.sig} is {': '.join(filter(None, [row.sheep._state.value, row.sheep.note]))}")
    return int(row.sheep._state in FAILURES)
