"""What `run_grid` and `gridlib grid` do with a Declaration: one pass, and then the watch."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from ..code.snapshots import written_by_jobs
from ..errors import ConsentNeeded, UsageError
from ..experiment.describing import described
from ..experiment.identity import Registry
from ..explore.declaration import Declaration
from ..explore.patterns import on_metrics
from ..ranking.configs import refuse_split_seeds, runs_of
from ..shepherd.apply.apply import Applied
from ..shepherd.observe.declared import settled
from ..shepherd.passes import preview, run_pass
from ..shepherd.plan.consent import to_agree_to
from ..shepherd.plan.wording import plan_as_data
from ..shepherd.request import Action, Request
from ..status.refresh import read_records, refresh_to_show
from ..status.status import Status, stored
from ..status.workspace import Workspace
from ..tables.assemble.builder import NO_INFO, GridInfo, TableBuilder, best_shown
from ..tables.columns import schema_of
from ..tables.measure.histories import Trimmer
from ..tables.options import options_in
from ..tables.table import RowFilter
from ..text import count
from ..views.stored_grids import LoadedGrid
from ..views.view import View
from .follower import Follower, failed_sigs
from .live_table import LiveTable
from .logs import follow_log, print_log
from .loop import interval_in_seconds, watch
from .options import RunGridArgs, again, only_row

Ask = Callable[[str], bool]


class GridRun(NamedTuple):
    grid: LoadedGrid
    refusals: Sequence[str] = ()
    declined: bool = False
    watched: bool = False
    interrupted: bool = False


def run_declared(
    declaration: Declaration,
    request: Request,
    args: RunGridArgs,
    view: View,
    resume: Mapping[str, Any] | None = None,
    terminal: Ask | None = None,
) -> GridRun:
    """After a dropped connection, `resume` has the watch's `rows` and `failed` XPs.

    The watch then goes on without launching again. The user is asked at the `terminal` if more XPs
    would be submitted than the `ask_above` setting allows, or if another user would lose some.
    """
    workspace = Workspace(declaration.store, declaration.settings, view.say)
    row = only_row(args)
    if row is not None:
        return _show_one(workspace, declaration, row, args)
    was_declined = False
    if resume:
        applied = Applied(declaration, _resumed(workspace, declaration, resume["rows"]))
    else:
        _check(declaration, request, args, view)
        if args.dry_run:
            applied = _dry_run(workspace, declaration, request, args, view)
        else:
            applied, was_declined = _first_pass(workspace, declaration, request, args, terminal)
        if declaration.xps and not applied.statuses:
            view.say("No XP matches.")
    declaration = applied.declaration or declaration
    interval_s = interval_in_seconds(args.interval)
    follower = Follower(workspace, declaration.grid, applied.statuses, interval_s, advances=True)
    follower.mains = declaration.mains
    follower.refusals += applied.refusals
    if args.fail_fast:
        follower.old_failures = set(resume["failed"]) if resume else failed_sigs(applied.statuses)
    # After a dropped connection, the watch takes in the rows that passes have added meanwhile.
    if request.is_narrowed or not resume:
        follower.order = [item.xp.sig for item in declaration.xps.values()]
    is_stored = not (args.dry_run or was_declined)
    builder = _builder(declaration, applied.statuses, args)
    by_state = bool(request.states) and len(applied.statuses) < len(declaration.xps)
    row_filter = RowFilter(_metric_patterns(declaration, request), by_state=by_state)
    info = GridInfo(declaration.outlook, declaration.objectives, row_filter)
    live = LiveTable(follower, builder, options_in(args), info, is_stored, request.is_narrowed)
    if applied.has_moved_on:
        follower.observe()
    watched = args.monitor and is_stored and not args.cancel
    interrupted = watched and not watch(live, view, args.dashboard)
    grid = live.grid()
    view.finish(grid.table(options_in(args)))
    stray = watched and applied.snapshot and written_by_jobs(workspace.store, applied.snapshot)
    if stray:
        view.say(
            f"Jobs saved {count(len(stray), 'file')} in their code snapshot, such as {stray[0]}. "
            "All XPs of a launch share that, so save in get_xp().folder."
        )
    if interrupted:
        advice = again(vars(request.rules) | vars(args))
        view.say(f"Stopped watching. The jobs go on: run this {advice} to watch, or cancel them.")
    return GridRun(grid, follower.refusals, was_declined, watched, interrupted)


def _builder(
    declaration: Declaration, statuses: Sequence[Status], args: RunGridArgs
) -> TableBuilder:
    trimmer = Trimmer(statuses) if args.trim_last and statuses else None
    if args.trim is not None:
        trimmer = Trimmer([_xp_at_row(declaration, args.trim)])
    return TableBuilder(declaration.grid or "XP", statuses, declaration.explorer, trimmer)


def ask_on_input(plan: str) -> bool:
    return input(f"{plan}\nGo ahead? [y/N] ").strip().lower() in ("y", "yes")


def _check(declaration: Declaration, request: Request, args: RunGridArgs, view: View) -> None:
    """A faulty schema or option must not wait until the XPs are launched."""
    if args.trim is not None:
        _xp_at_row(declaration, args.trim)
    schema_of(declaration.explorer)
    options = options_in(args)
    if options.over and declaration.outlook.is_whole:
        refuse_split_seeds(runs_of(item.xp for item in declaration.xps.values()), options.over)
    if options.over or best_shown(options, declaration.objectives):
        for pattern in _metric_patterns(declaration, request):
            cure = "Leave out --over" if options.over else "Give --last, and no --best"
            raise UsageError(
                f"Here {pattern!r} would choose XPs to act on by their own last values, which the "
                f"table does not show. {cure}. To only look, use gridlib status."
            )
    if args.dashboard:
        view.check_dashboard(options)
    for note in dict.fromkeys(declaration.notes):
        view.say(note)


def _metric_patterns(declaration: Declaration, request: Request) -> list[str]:
    xps = (declared.xp for declared in declaration.xps.values())
    return on_metrics(described(xps), request.patterns) if request.patterns else []


def _dry_run(
    workspace: Workspace, declaration: Declaration, request: Request, args: RunGridArgs, view: View
) -> Applied:
    if args.init:
        init = Request(Action.INIT, patterns=request.patterns, states=request.states)
        run_pass(workspace, declaration, init)
    plan, text, scripts = preview(workspace, declaration, request)
    view.report({"plan": plan_as_data(plan)})
    if args.verbose:
        view.report({"scripts": scripts})
        text = "\n".join([text, *scripts])
    workspace.say(f"{text}\nThis was a dry run.")
    return Applied(plan.declaration, plan.chosen)


def _first_pass(
    workspace: Workspace,
    declaration: Declaration,
    request: Request,
    args: RunGridArgs,
    terminal: Ask | None,
) -> tuple[Applied, bool]:
    """Also whether the user has declined."""
    confirm = ask_on_input if args.confirm is True else args.confirm
    ask = confirm or terminal
    most = workspace.settings.ask_above
    if args.yes or not ask:
        return run_pass(workspace, declaration, request), False
    if not confirm and len(declaration.xps) <= most:
        with contextlib.suppress(ConsentNeeded):  # That is rare, and a preview takes time.
            return run_pass(workspace, declaration, request), False
    plan, text, _ = preview(workspace, declaration, request)
    is_to_confirm = confirm and (to_agree_to(plan) or plan.unlink)
    must_ask = is_to_confirm or plan.losses or len(plan.launch) > most
    if must_ask and not ask(text):
        workspace.say("Nothing was changed.")
        return Applied(plan.declaration, plan.chosen), True
    return run_pass(workspace, declaration, request, agreed=plan), False


def _resumed(workspace: Workspace, declaration: Declaration, rows: Any) -> list[Status]:
    """The rows that were being watched, whatever the explorer declares by now."""
    xps = {s.xp.sig: s.xp for s in settled(declaration, Registry(workspace.store))}
    last = [Status(xps[s], row) if s in xps else stored(workspace.store, s, row) for row, s in rows]
    return refresh_to_show(workspace, last)[0]


def _xp_at_row(declaration: Declaration, row: int) -> Status:
    xps = [declared.xp for declared in declaration.xps.values()]
    if not 0 <= row < len(xps):
        raise UsageError(f"There is no row {row}: the table ends at row {len(xps) - 1}.")
    return Status(xps[row], row)


def _show_one(
    workspace: Workspace, declaration: Declaration, row: int, args: RunGridArgs
) -> GridRun:
    settled(declaration, Registry(workspace.store))
    status = _xp_at_row(declaration, row)
    if args.folder is not None:
        print(status.xp.folder)
        status = read_records(workspace, status)
    else:
        (status,), _ = refresh_to_show(workspace, [status])
        if args.tail is None:
            print_log(status)
        else:
            status = follow_log(workspace, status)
    builder = TableBuilder(declaration.grid or "XP", [status], declaration.explorer)
    return GridRun(LoadedGrid([status], builder, NO_INFO))
