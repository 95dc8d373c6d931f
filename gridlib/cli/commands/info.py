"""Show one XP: its state, config, metrics, attempts and their code.

Name it by a signature, the start of one, a job id, or a grid and patterns, which reads the store
alone; or by the main's arguments.
"""

import functools
import re

from ...errors import UsageError
from ...settings import Settings
from ...shepherd.passes import run_pass
from ...shepherd.request import Action, Request, Selection
from ...status.refresh import refresh_to_show
from ...status.status import Status
from ...status.workspace import Workspace
from ...tables.assemble.builder import lone_row
from ...tables.details import details_of
from ...tables.measure.histories import history_of
from ...views.details import wording
from ...views.export import strict_json
from ...watch.logs import follow_log, print_log
from ..console import Console, stdout_reserved
from ..flags.parser import Flags, Parser, add_project_flags
from ..project import choose_xp, open_main
from ..stored import find_xp, open_store


def add_arguments(parser: Parser) -> None:
    add = functools.partial(parser.add_argument, action="store_true")
    parser.add_argument("-j", "--job-id", help="the XP of this job")
    add("-C", "--cancel", help="cancel it")
    add("-l", "--log", help="then print its log")
    add("-t", "--tail", help="then follow its log")
    add("-m", "--metrics", help="then print its last entry, as JSON")
    add_project_flags(parser)
    parser.add_xp_arguments()


def run(flags: Flags, console: Console) -> None:
    with stdout_reserved():
        workspace, status = _find(flags, console.settings)
    if flags.cancel:
        run_pass(workspace, Selection(None, [status]), Request(Action.CANCEL))
    (status,), _ = refresh_to_show(workspace, [status])
    data = details_of(status, lone_row(status))
    console.report(**data)
    if not flags.json:
        print(wording(data), flush=True)
    if flags.metrics:
        entries = history_of(status).entries
        print(f"Entry {len(entries)}: {strict_json(entries[-1])}" if entries else "No entry yet.")
    if flags.tail:
        follow_log(workspace, status)
    elif flags.log:
        print_log(status)


def _find(flags: Flags, settings: Settings) -> tuple[Workspace, Status]:
    """Only an XP that is named by its arguments, or is not in this store, needs the main."""
    name = flags.job_id or flags.from_sig
    words = flags.words
    if name and not words:
        try:
            return _stored(settings, [name])
        except UsageError:
            if flags.job_id:
                raise
    elif words and not name and not re.match(r"[-+~]|.*=", words[0]):
        return _stored(settings, words, "cancel" if flags.cancel else "")
    program, workspace = open_main(settings, words, flags.from_sig)
    return workspace, Status(choose_xp(program, flags.from_sig, words))


def _stored(settings: Settings, words: list[str], to_undo: str = "") -> tuple[Workspace, Status]:
    workspace = open_store(settings)
    return workspace, find_xp(workspace.store, words, to_undo)
