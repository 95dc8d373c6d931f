"""The commands. Each is a module with `add_arguments` and `run`, which may return an exit status.

Its `check`, if it has one, refuses flags that do not go together, before any login to a cluster.
"""

import importlib
from types import ModuleType

from ..flags.parser import Parser, add_project_flags

COMMANDS = {
    "grid": "launch what a grid lacks, and watch it",
    "run": "run one XP here, in the foreground",
    "launch": "submit one XP, and follow its log",
    "advance": "submit what has come due, as jobs do by themselves",
    "publish": "keep a checkpoint, from within a command that gridlib runs",
    "status": "show all grids, or some, from the store alone",
    "find": "show the XPs that match, in any grid or none",
    "watch": "open a grid's dashboard",
    "compare": "make the table for a paper, with what its seeds can tell",
    "plot": "draw a grid's curves",
    "report": "save grids as one page to explore and to send",
    "diff": "show what differs between two XPs, or from the working tree",
    "info": "show one XP: its config, attempts and provenance",
    "logs": "print or follow an XP's log",
    "reproduce": "run an XP again apart from the store, and compare its metrics",
    "tag": "tag XPs, or list the tags",
    "note": "put a note on XPs",
    "cancel": "cancel XPs, from the store alone",
    "pull": "bring a grid's results home from a cluster",
    "export": "print XPs as a text to share",
    "import": "create the XPs of such a text",
    "restore": "undo a clear",
    "gc": "list what no grid holds, and remove it when told",
    "prune": "delete files that XPs have saved, such as the losers' checkpoints",
    "doctor": "check a cluster, and say what to set",
    "completion": "print the script for a shell's completion",
}
_WITHOUT_JSON = ("run", "publish", "watch", "completion")


def command_module(name: str) -> ModuleType:
    return importlib.import_module(f"{__package__}.{name.replace('import', 'import_')}")


def command_parser(name: str) -> Parser:
    parser = Parser(f"gridlib {name}", command_module(name).__doc__)
    command_module(name).add_arguments(parser)
    if name not in _WITHOUT_JSON:
        parser.add_argument("--json", action="store_true", help="print only one JSON object")
    if not parser.takes_an_xp:  # The project's flags could be the main's own.
        add_project_flags(parser)
    return parser
