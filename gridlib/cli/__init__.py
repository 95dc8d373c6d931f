"""The command line: one module a command. Only this package prompts or exits."""

from __future__ import annotations

import argparse
import importlib
import os
import sys
from collections.abc import Sequence
from gc import set_threshold
from pathlib import Path
from types import ModuleType

from .. import __version__
from ..errors import GridlibError, UsageError, unknown
from ..experiment.text import without_escapes
from ..settings import Settings
from .console import Console
from .flags import Parser, add_project_flags, settings_from

COMMANDS = {
    "grid": "launch what a grid lacks, and watch it",
    "run": "run one XP here, in the foreground",
    "launch": "submit one XP, and follow its log",
    "status": "show all grids, or one, from the store alone",
    "watch": "open a grid's dashboard",
    "plot": "draw a grid's curves",
    "info": "show one XP: its config, attempts and provenance",
    "logs": "print or follow an XP's log",
    "cancel": "cancel XPs, from the store alone",
    "pull": "bring a grid's results home from a cluster",
    "export": "print XPs as a text to share",
    "import": "create the XPs of such a text",
    "restore": "undo a clear",
    "gc": "list what no grid holds, and remove it when told",
    "doctor": "check a cluster, and say what to set",
    "completion": "print the script for a shell's completion",
}
_OF_THIS_MACHINE = ("run", "plot", "export", "import")


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 0 if all went well, 1 if an XP or a submission failed, and 2 for a wrong call."""
    try:
        status = _dispatch(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        print("\nInterrupted. Running the same command again is safe.", file=sys.stderr)
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        if text := explain(error):
            print(without_escapes(f"gridlib: {text}"), file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1


def _dispatch(argv: list[str]) -> int:
    listing = "\n".join(f"  {name:12}{summary}" for name, summary in COMMANDS.items())
    parser = Parser("gridlib", f"Run grids of experiments.\n\ncommands:\n{listing}")
    parser.add_argument("--version", action="version", version=f"gridlib {__version__}")
    add_project_flags(parser)
    parser.add_argument("command", nargs="?", help="see above; each has its own --help")
    parser.add_argument("rest", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    shared = parser.accept_underscores().parse_args(argv)
    if shared.command is None:
        parser.print_help()
        return 2
    if shared.command not in COMMANDS:
        raise unknown("command", shared.command, COMMANDS)
    command = command_module(shared.command)
    # argparse may swallow a `--` that follows the command.
    rest = argv[len(argv) - len(shared.rest) :]
    rest = ["--", *rest] if rest and argv[-len(rest) - 1] == "--" else rest
    flags = command.read(Parser(f"gridlib {shared.command}", command.__doc__), rest, shared)
    if settings := _remote_settings(flags):
        from .remotely import run_remotely

        return run_remotely(flags, settings, Console())
    if flags.command != "run":  # A large grid makes many objects, and little garbage.
        set_threshold(100_000)
    status: int = command.run(flags, Console())
    return status


def command_module(name: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{name.replace('import', 'import_')}")


def _remote_settings(flags: argparse.Namespace) -> Settings | None:
    """The settings, if the command is for a cluster to run."""
    lists_grids = flags.command == "grid" and flags.grid is None
    if lists_grids or flags.command in ("pull", "completion"):
        return None
    if not (settings := settings_from(flags)).remote:
        return None
    if flags.command in _OF_THIS_MACHINE and flags.cluster:
        other = "`gridlib launch`" if flags.command == "run" else "`gridlib pull` first"
        raise UsageError(
            f"`{flags.command}` works on this machine alone. For a cluster, use {other}."
        )
    return None if flags.command in _OF_THIS_MACHINE else settings


def explain(error: Exception) -> str:
    """The error in words. For one of the user's own code, its traceback is printed instead."""
    import traceback

    from ..worker.program import print_user_error

    foreign = (str(Path(__file__).parents[1]) + os.sep, os.path.dirname(os.__file__), "<")
    frames = traceback.extract_tb(error.__traceback__)
    users = [
        f for f in frames if not f.filename.startswith(foreign) and "-packages" not in f.filename
    ]
    if isinstance(error, GridlibError) or (isinstance(error, OSError) and not users):
        return f"{error}\n  at {users[-1].filename}:{users[-1].lineno}" if users else str(error)
    print_user_error(error)
    return ""
