"""The flags for sweep files, and for programs that do not import gridlib."""

import contextlib

from ...errors import UsageError
from ...explore.files.reading import (
    FileSweep,
    command_for,
    is_sweep_file,
    main_of,
    read,
    runners_of,
)
from ...mains.base import Main
from ...mains.command import command_main
from ...mains.runners import BUILT_IN, RunnerMain, runner_main
from ..project import NoMain, Project
from .parser import Flags, Parser, name_and_value

_STYLES = {
    "space": "--key value",
    "flag": "--flag",
    "no-key": "--no-key",
    "equals": "--key=value",
    "bare": "key=value",
}


def add_sweep_flags(parser: Parser) -> None:
    add = parser.add_argument_group("sweep files and other programs").add_argument
    add("--also", action="append", default=[], metavar="FILE", help="a further sweep file")
    add("--count", type=int, metavar="N", help="how many runs a W&B sweep file is to have in all")
    add("--command", dest="program", help="the program to run, as in 'python train.py'")
    add(
        "--style",
        choices=[*_STYLES, *_STYLES.values()],
        metavar="{space,flag,no-key,equals,bare}",
        help="its arguments: '--key value' (default); the same, with false left out; the same, "
        "with '--no-key' for false; '--key=value'; or 'key=value'",
    )
    help = "find a metric in its output, as in 'loss=loss: (\\S+)'; may be repeated"
    add("--scrape", action="append", type=name_and_value, metavar="NAME=REGEX", help=help)


def command_from(flags: Flags) -> Main | None:
    if flags.program is None:
        _refuse_flags_of_a_command(flags)
        return None
    return command_main(flags.program, style=_style(flags), scrape=dict(flags.scrape or ()))


def _refuse_flags_of_a_command(flags: Flags) -> None:
    if flags.style or flags.scrape:
        raise UsageError("--style and --scrape describe a --command. Give one.")


def _style(flags: Flags) -> str:
    return str(_STYLES.get(flags.style or "space", flags.style))


def load_sweep(project: Project, target: str, flags: Flags) -> tuple[Main, FileSweep]:
    sweep = read(target, *flags.also, count=flags.count)
    if flags.program is not None:
        return command_for(sweep, flags.program, _style(flags), dict(flags.scrape or ())), sweep
    named = None if flags.style else main_of(sweep, dict(flags.scrape or ()))
    if named:
        return named, sweep
    _refuse_flags_of_a_command(flags)
    runners = runners_of(sweep)
    if not runners:
        try:
            return project.main(), sweep
        except NoMain as error:
            raise UsageError(f"{error} Or name a program with --command.") from None
    with contextlib.suppress(NoMain):
        if isinstance(project.main(), RunnerMain):
            return project.main(), sweep
    # A dry run shows what the file declares, even before its runners are written.
    unwritten = runners - BUILT_IN.keys() if flags.dry_run else ()
    return runner_main(dict.fromkeys(unwritten, BUILT_IN["void"])), sweep


def names_a_sweep(word: str, flags: Flags) -> bool:
    if flags.also and not is_sweep_file(word):
        raise UsageError("--also adds to a sweep file. A Python grid can call gridlib.sweep.read.")
    if flags.count is not None and not is_sweep_file(word):
        raise UsageError("--count is for a W&B sweep file. A Python grid says itself what it has.")
    return is_sweep_file(word)
