"""Show one XP: its state, config, metrics, attempts and their code.

Name it by a signature, the start of one, a job id, or a grid and patterns, which reads the store
alone; or by the main's arguments.
"""

import argparse
import functools
import re

from ..errors import UsageError
from ..monitor.details import gather, gather_origin, wording
from ..monitor.logs import follow_log, print_log
from ..monitor.rows import Board
from ..monitor.views import strict_json
from ..shepherd.farm import Farm
from ..shepherd.sheep import Sheep
from ..store.history import read_history
from .choosing import choose_xp, open_main, read_xp_flags
from .console import Console, say, stdout_reserved
from .flags import Parser, add_project_flags, settings_from
from .stored import find_sheep, open_farm


def read(parser: Parser, argv: list[str], shared: argparse.Namespace) -> argparse.Namespace:
    add = functools.partial(parser.add_argument, action="store_true")
    parser.add_argument("-j", "--job-id", help="the XP of this job")
    add("-C", "--cancel", help="cancel it")
    add("-l", "--log", help="then print its log")
    add("-t", "--tail", help="then follow its log")
    add("-m", "--metrics", help="then print its last entry, as JSON")
    add("--json", help="print one JSON object")
    add_project_flags(parser)
    return read_xp_flags(parser, argv, shared)


def run(flags: argparse.Namespace, console: Console) -> int:
    words = flags.words
    with stdout_reserved():
        farm, sheep = _find(flags, words)
    if flags.cancel:
        say(farm.cancel_now([sheep]))
    farm.observe_to_show([sheep])
    board = Board("", {0: sheep})
    board.update()
    data = gather(board.rows[0]) | gather_origin(sheep)
    print(strict_json(data) if flags.json else wording(data), flush=True)
    if flags.metrics:
        entries = read_history(sheep.xp._files).entries
        print(f"Entry {len(entries)}: {strict_json(entries[-1])}" if entries else "No entry yet.")
    if flags.tail or flags.log:
        follow_log(farm, sheep) if flags.tail else print_log(sheep)
    return 0


def _find(flags: argparse.Namespace, words: list[str]) -> tuple[Farm, Sheep]:
    """Only an XP that is named by its arguments, or is not in this store, needs the main."""
    name = flags.job_id or flags.from_sig
    if name and not words:
        try:
            return (farm := open_farm(flags)), find_sheep(farm, [name])
        except UsageError:
            if flags.job_id:
                raise
    elif words and not name and not re.match(r"[-+~]|.*=", words[0]):
        return (farm := open_farm(flags)), find_sheep(farm, words)
    main, farm = open_main(settings_from(flags), words)
    return farm, Sheep(choose_xp(main, farm, flags.from_sig, words))
