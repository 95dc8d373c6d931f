"""The command line: one module a command. Only this package prompts or exits."""

from __future__ import annotations

import argparse
import importlib
import os
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path

from .. import __version__
from ..errors import GridlibError, UsageError, unknown
from .flags import Parser, add_project_flags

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
    "export": "print XPs as a text to share",
    "import": "create the XPs of such a text",
    "restore": "undo a clear",
    "gc": "list what no grid holds, and remove it when told",
    "doctor": "check a cluster, and say what to set",
    "completion": "print the script for a shell's completion",
}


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
        _report(error)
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
    command = importlib.import_module(f"{__name__}.{shared.command.replace('import', 'import_')}")
    # argparse may swallow a `--` that follows the command.
    rest = argv[len(argv) - len(shared.rest) :]
    rest = ["--", *rest] if rest and argv[-len(rest) - 1] == "--" else rest
    status: int = command.run(Parser(f"gridlib {shared.command}", command.__doc__), rest, shared)
    return status


def _report(error: Exception) -> None:
    """A traceback only for the user's own code."""
    from ..monitor.text import without_escapes
    from ..worker.program import print_user_error

    foreign = (str(Path(__file__).parents[1]) + os.sep, os.path.dirname(os.__file__), "<")
    frames = traceback.extract_tb(error.__traceback__)
    users = [
        f for f in frames if not f.filename.startswith(foreign) and "-packages" not in f.filename
    ]
    if isinstance(error, GridlibError) or (isinstance(error, OSError) and not users):
        where = f"\n  at {users[-1].filename}:{users[-1].lineno}" if users else ""
        print(without_escapes(f"gridlib: {error}{where}"), file=sys.stderr)
    else:
        print_user_error(error)
