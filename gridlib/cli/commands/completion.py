"""Print a script that completes commands, flags, grids and signatures. In a shell's start-up file:

eval "$(gridlib completion bash)"      # or zsh
"""

import argparse
import contextlib
import os
from typing import Any

from argcomplete.completers import FilesCompleter
from argcomplete.finders import CompletionFinder
from argcomplete.shell_integration import shellcode

from ...errors import GridlibError
from ...shepherd.lookup import existing_store
from ..console import Console
from ..flags.parser import Parser, add_project_flags, settings_from
from ..project import Project
from . import COMMANDS, command_parser


def add_arguments(parser: Parser) -> None:
    parser.add_argument("shell", choices=["bash", "zsh"])


def run(flags: argparse.Namespace, console: Console) -> int:
    if flags.shell == "zsh":
        print("(( $+functions[compdef] )) || { autoload -U compinit && compinit }")
    print(shellcode(["gridlib"], shell=flags.shell))
    return 0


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
            names = _names_for(argument, context["parsed_args"])
            if argument == "patterns" or any(name.startswith(prefix) for name in names):
                return names
        return super().__call__(prefix, **context)


def _names_for(argument: str, flags: argparse.Namespace) -> list[str]:
    settings = settings_from(flags)
    if flags.command in ("grid", "pull") and argument == "grid":
        return list(Project(settings).grids())
    names = []
    if argument in ("grid", "words", "xp", "xps") or (flags.command, argument) == (
        "status",
        "patterns",
    ):
        names += existing_store(settings).grid_names()
    if argument in ("xp", "xps", "sigs", "from_sig"):
        names += existing_store(settings).sigs()
    return names
