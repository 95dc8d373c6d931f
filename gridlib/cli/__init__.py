"""The command line: one module a command. Only this package prompts or exits."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from .. import __version__
from ..collector import few_collections, spare_objects
from ..errors import GridlibError, UsageError, unknown
from ..text import accept_any_text, without_escapes
from .commands import COMMANDS, command_module, command_parser
from .console import Console
from .flags.parser import Flags, Parser, add_project_flags

_OF_THIS_MACHINE = ("run", "plot", "report", "export", "import")
_NEVER_REMOTE = ("pull", "completion", "publish")


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 0 if all went well, 1 if an XP or a submission failed, and 2 for a wrong call."""
    if "_ARGCOMPLETE" in os.environ:  # A shell asks what may come next.
        command_module("completion").complete()
    flags = Flags()  # The advice after Ctrl-C depends on what has been read.
    try:
        status = _dispatch(list(sys.argv[1:] if argv is None else argv), flags)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        from ..watch.options import again

        print(f"\nInterrupted. Running the command {again(vars(flags))} is safe.", file=sys.stderr)
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        text = explain(error)
        if text:
            print(without_escapes(f"gridlib: {text}"), file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1


def _dispatch(argv: list[str], flags: Flags) -> int:
    parser = _main_parser()
    parser.parse_args(argv, flags)
    if flags.command is None:
        parser.print_help()
        return 2
    if flags.command not in COMMANDS:
        raise unknown("command", flags.command, COMMANDS)
    with few_collections():
        command = command_module(flags.command)
        if argv == sys.argv[1:]:
            spare_objects()
    start = len(argv) - len(flags.rest)
    if flags.rest and argv[start - 1] == "--":  # argparse may swallow one after the command.
        start -= 1
    command_parser(flags.command).read(argv[start:], flags)
    if hasattr(command, "check"):
        command.check(flags)
    console = Console(flags)
    if flags.exports and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # It goes to a file, which must lose nothing.
    elif flags.command != "run":
        accept_any_text()
    if _is_for_a_cluster(flags, console):
        from .remotely import run_remotely

        return run_remotely(flags, console)
    if flags.command == "run":  # The user's own program keeps Python's defaults.
        return command.run(flags, console) or 0
    with few_collections():
        return command.run(flags, console) or 0


def _main_parser() -> Parser:
    """It leaves the `rest` to the command's own, so that only one command is ever imported."""
    listing = "\n".join(f"  {name:12}{summary}" for name, summary in COMMANDS.items())
    parser = Parser("gridlib", f"Run grids of experiments.\n\ncommands:\n{listing}")
    parser.add_argument("--version", action="version", version=f"gridlib {__version__}")
    add_project_flags(parser)
    parser.add_argument("command", nargs="?", help="see above; each has its own --help")
    parser.add_argument("rest", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    parser.accept_underscores()
    return parser


def _is_for_a_cluster(flags: Flags, console: Console) -> bool:
    lists_grids = flags.command == "grid" and flags.grid is None
    if lists_grids or flags.command in _NEVER_REMOTE or not console.settings.remote:
        return False
    if flags.command in _OF_THIS_MACHINE and flags.cluster:
        other = "`gridlib launch`" if flags.command == "run" else "`gridlib pull` first"
        raise UsageError(
            f"`{flags.command}` works on this machine alone. For a cluster, use {other}."
        )
    return flags.command not in _OF_THIS_MACHINE


def explain(error: Exception) -> str:
    """The error in words. For one of the user's own code, its traceback is printed instead."""
    import traceback

    from ..worker.user_process import print_user_error

    libraries = (str(Path(__file__).parents[1]) + os.sep, os.path.dirname(os.__file__), "<")
    frames = [f for f in traceback.extract_tb(error.__traceback__) if "-packages" not in f.filename]
    users = [frame for frame in frames if not frame.filename.startswith(libraries)]
    if isinstance(error, GridlibError) or (isinstance(error, OSError) and not users):
        return f"{error}\n  at {users[-1].filename}:{users[-1].lineno}" if users else str(error)
    print_user_error(error)
    return ""
