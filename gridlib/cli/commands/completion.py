"""Print a script that completes commands, flags, grids and signatures. In a shell's start-up file:

eval "$(gridlib completion bash)"      # or zsh
"""

import contextlib
import os
from typing import Any

from argcomplete.completers import FilesCompleter
from argcomplete.finders import CompletionFinder
from argcomplete.shell_integration import shellcode

from ...errors import GridlibError
from ...shepherd.lookup import existing_store
from ..console import Console
from ..flags.parser import Flags, Parser, add_project_flags
from ..project import Project
from . import COMMANDS, command_parser


def add_arguments(parser: Parser) -> None:
    parser.add_argument("shell", choices=["bash", "zsh"])


def run(flags: Flags, console: Console) -> None:
    if flags.shell == "zsh":
        print("(( $+functions[compdef] )) || { autoload -U compinit && compinit }")
    print(shellcode(["gridlib"], shell=flags.shell))


def complete() -> None:
    """Answer that script, and exit."""
    parser = Parser("gridlib")
    add_project_flags(parser)
    commands = parser.add_subparsers(dest="command")
    for name, summary in COMMANDS.items():
        is_typed = name in os.environ["COMP_LINE"].split()  # To import them all would be slow.
        parents = [command_parser(name)] if is_typed else []
        commands.add_parser(name, help=summary, parents=parents, add_help=False)
    CompletionFinder()(parser, always_complete_options=False, default_completer=_Words())


class _Words(FilesCompleter):
    """Grids and signatures where any fit, and else files. The user's code is never imported."""

    def __call__(self, prefix: str, **context: Any) -> Any:
        argument = context["action"].dest
        with contextlib.suppress(GridlibError):
            names = _names_for(argument, Flags(**vars(context["parsed_args"])))
            if argument == "patterns" or any(name.startswith(prefix) for name in names):
                return names
        return super().__call__(prefix, **context)


def _names_for(argument: str, flags: Flags) -> list[str]:
    settings = flags.settings()
    if flags.command in ("grid", "pull") and argument == "grid":
        return list(Project(settings).grids())
    names = []
    takes_more_grids = flags.command == "status" and argument == "patterns"
    if argument in ("grid", "words", "xp", "xps") or takes_more_grids:
        names += existing_store(settings).grid_names()
    if argument in ("xp", "xps", "sigs", "from_sig"):
        names += existing_store(settings).sigs()
    return names
