"""Delete files that a grid's XPs have saved: gridlib prune mygrid --files '*.pt'

It lists them, and asks. It spares records, histories and logs; tagged XPs and winners, with their
inputs; and unfinished XPs, with all that they need. A pruned XP that runs again starts afresh.
"""

from collections.abc import Sequence
from typing import Any

from ...errors import UsageError
from ...experiment.state import parse_states
from ...progress import drawn_by
from ...shepherd.lookup import stored_grid
from ...shepherd.maintenance.pruning import Pruner, prune
from ...store.xp.saved_files import SavedFile
from ...text import as_list, count, one_line, size_text, some
from ..console import Console
from ..flags.parser import Flags, Parser
from ..stored import open_store


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("grid")
    add("patterns", nargs="*", default=[], help="only the XPs that match")
    help = "files or folders, as in '*.pt'; may be repeated"
    add("--files", action="append", required=True, metavar="GLOB", help=help)
    help = "only the XPs in this state; failed, lost and cancelled ones are otherwise spared"
    add("--state", action="append", help=help)
    add("--dry-run", action="store_true", help="only list the files")
    add("-y", "--yes", action="store_true", help="delete them without a question")


def run(flags: Flags, console: Console) -> int:
    say = console.view.say
    workspace = open_store(console.settings, say)
    store = workspace.store
    states = parse_states(as_list(flags.state))
    with drawn_by(console.view.progress):
        chosen = stored_grid(store, flags.grid, flags.patterns, to_undo="prune")
        if not chosen:
            raise UsageError(
                f"No XP matches: {' '.join(flags.patterns)}. Each glob needs a --files of its own."
            )
        files, spared = Pruner(workspace, states).plan([s.xp.sig for s in chosen], flags.files)
    names = {status.xp.sig: status.xp.name for status in chosen}
    for file in files:  # An XP's first file has its name.
        path = file.path.relative_to(store.root)
        say(one_line(f"{size_text(file.size):>8}  {path}  {names.pop(file.sig, '')}".rstrip()))
    for reason, kept in spared.items():
        sigs = list(dict.fromkeys(file.sig for file in kept))
        say(f"Sparing {_total(kept)} {reason}: {some(sigs)}")
    console.report(
        files=list(map(_as_json, files)),
        spared=[_as_json(file) | {"why": why} for why in spared for file in spared[why]],
        bytes=sum(file.size for file in files),
        deleted=False,
    )
    if not files:
        say("Nothing to prune." if spared else f"No file matches {' or '.join(flags.files)}.")
    elif flags.dry_run:
        say(f"This would delete {_total(files)}. This was a dry run.")
    elif flags.yes or console.ask(f"This deletes {_total(files)}, for good."):
        prune(workspace, files, flags.files, states)
        say(f"Deleted {_total(files)}.")
        console.report(deleted=True)
    else:
        say("Nothing was changed.")
        return 1
    return 0


def _as_json(file: SavedFile) -> dict[str, Any]:
    return {"sig": file.sig, "path": file.path, "bytes": file.size}


def _total(files: Sequence[SavedFile]) -> str:
    return f"{count(len(files), 'file')} ({size_text(sum(file.size for file in files))})"
