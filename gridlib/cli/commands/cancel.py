"""Cancel XPs. Reads the store alone, so it works if your code is broken. Folders stay."""

from ...errors import UsageError
from ...progress import drawn_by
from ...shepherd.lookup import sigs_of_job, stored_grid, stored_name
from ...shepherd.passes import preview, run_pass
from ...shepherd.plan.wording import plan_as_data
from ...shepherd.request import Action, Request, Selection
from ...status.refresh import read_records
from ...status.status import stored
from ...status.workspace import Workspace
from ..console import Console
from ..flags.parser import Flags, Parser
from ..flags.showing import add_old_code_flag, patterns_of
from ..stored import TARGET_HELP, find_xps, open_store


def add_arguments(parser: Parser) -> None:
    parser.add_argument("xps", nargs="+", help=TARGET_HELP)
    parser.add_argument("--dry-run", action="store_true", help="only list what would be cancelled")
    parser.add_argument("--archive", action="store_true", help="cancel a whole grid, and hide it")
    add_old_code_flag(parser)


def check(flags: Flags) -> None:
    if flags.archive and (flags.xps[1:] or flags.old_code or flags.dry_run):
        raise UsageError("--archive takes a grid's name alone.")


def run(flags: Flags, console: Console) -> None:
    flags.xps = patterns_of(flags, flags.xps)
    workspace = open_store(console.settings, console.view.say)
    store = workspace.store
    request = Request(Action.ARCHIVE if flags.archive else Action.CANCEL, patterns=flags.xps[1:])
    with drawn_by(console.view.progress):
        name = stored_name(store, flags.xps[0])  # If it is no grid's, nothing depends on it.
        if flags.archive or flags.old_code:  # These take only a grid.
            chosen = Selection(name, stored_grid(store, name, flags.xps[1:], to_undo="cancel"))
        else:
            chosen = Selection(name, find_xps(store, flags.xps, to_undo="cancel"))
        _refuse_old_jobs(workspace, flags.xps)
        if flags.dry_run:
            plan, text, _ = preview(workspace, chosen, request)
            workspace.say(text)
            console.report(plan=plan_as_data(plan))
        else:
            cancelled = run_pass(workspace, chosen, request).cancelled
            console.report(cancelled=[status.as_json() for status in cancelled])


def _refuse_old_jobs(workspace: Workspace, words: list[str]) -> None:
    for word in words:
        for sig in sigs_of_job(workspace.store, word):
            job_id = read_records(workspace, stored(workspace.store, sig)).job_id
            if job_id and job_id.partition("_")[0] != word.partition("_")[0]:
                raise UsageError(
                    f"Job {word} no longer runs XP {sig}: job {job_id} has replaced it. Name that "
                    "job, or the signature."
                )
