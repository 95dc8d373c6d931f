"""Print an XP's log. Reads the store alone."""

import contextlib
import io

from ...errors import UsageError
from ...status.refresh import refresh_to_show
from ...status.status import Status
from ...status.workspace import Workspace
from ...watch.logs import follow_log, print_log
from ..console import Console
from ..flags.parser import Flags, Parser
from ..stored import TARGET_HELP, find_xp, open_store


def add_arguments(parser: Parser) -> None:
    parser.add_argument("xp", nargs="+", help=TARGET_HELP)
    parser.add_argument("-f", "--follow", action="store_true", help="go on until the XP has ended")
    parser.add_argument("--attempt", type=int, metavar="N", help="default: the last")
    parser.add_argument("--rank", type=int, metavar="N", help="default: the first to fail, or 0")


def check(flags: Flags) -> None:
    if flags.follow and (flags.attempt is not None or flags.rank is not None):
        raise UsageError("--follow takes the log in use, so leave out --attempt and --rank.")


def run(flags: Flags, console: Console) -> None:
    workspace = open_store(console.settings)
    (status,), _ = refresh_to_show(workspace, [find_xp(workspace.store, flags.xp)])
    if flags.json:
        with contextlib.redirect_stdout(io.StringIO()) as text:
            _print(workspace, status, flags)
        console.report(sig=status.xp.sig, text=text.getvalue())
    else:
        _print(workspace, status, flags)


def _print(workspace: Workspace, status: Status, flags: Flags) -> None:
    if flags.attempt is not None or flags.rank is not None:
        files = status.xp.files
        number = files.last_attempt_number() if flags.attempt is None else flags.attempt
        print_log(status, files.log_name(number, flags.rank or 0))
    elif flags.follow:
        follow_log(workspace, status)
    else:
        print_log(status)
