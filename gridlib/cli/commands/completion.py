"""Print a script that completes commands, grids and signatures. In your shell's start-up file:

eval "$(gridlib completion bash)"      # or zsh
"""

import argparse
import contextlib

from ...errors import GridlibError
from ..console import Console
from ..flags import Parser
from ..project import Project
from ..stored import open_store
from . import COMMANDS

_SCRIPT = """\
_gridlib() {
    local word
    COMPREPLY=()
    while IFS= read -r word; do
        COMPREPLY+=("$(printf %q "$word")")
    done < <(gridlib completion --after "${COMP_WORDS[@]:1:$COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _gridlib gridlib"""
_FOR_ZSH = "autoload -U +X compinit bashcompinit && compinit && bashcompinit\n"
_TAKE_GRIDS = ("advance", "status", "watch", "plot", "report", "diff", "info", "logs", "cancel")
_TAKE_SIGS = ("diff", "info", "logs", "cancel", "export")


def read(parser: Parser, argv: list[str], shared: argparse.Namespace) -> argparse.Namespace:
    if argv[:1] == ["--after"]:
        return argparse.Namespace(**vars(shared), typed=argv[1:] or [""])
    parser.add_argument("shell", choices=["bash", "zsh"])
    parser.set_defaults(typed=None)
    return parser.read(argv, shared)


def run(flags: argparse.Namespace, console: Console) -> int:
    if flags.typed is None:
        print(_FOR_ZSH * (flags.shell == "zsh") + _SCRIPT)
        return 0
    *before, start = flags.typed
    with contextlib.suppress(GridlibError):
        for word in _candidates(before, console):
            if word.startswith(start):
                print(word)
    return 0


def _candidates(before: list[str], console: Console) -> list[str]:
    """Found without importing the user's code."""
    if not before:
        return list(COMMANDS)
    if before in (["grid"], ["pull"]):
        return list(Project(console.settings).grids())
    store, command = open_store(console.settings).store, before[0]
    takes_grid = command in _TAKE_GRIDS and (
        command in ("status", "plot", "report") or not before[1:]
    )
    grids = store.grid_names() if takes_grid else []
    from_sig = command in ("run", "launch") and before[-1] in ("-f", "--from-sig", "--from_sig")
    return grids + (store.sigs() if from_sig or command in _TAKE_SIGS else [])
