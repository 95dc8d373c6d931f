"""The options of a launch, which `run_grid` and `gridlib grid` share."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..errors import UsageError, refuse_text, refuse_unknown
from ..shepherd.request import Action, Request, SubmitRules, listed_patterns, request_for
from ..tables.options import TableOptions, explained_options, options_in
from .loop import interval_in_seconds


@dataclass(kw_only=True)
class RunGridArgs(TableOptions):
    """What `run_grid` does besides launching. Each field is also a flag of `gridlib grid`.

    Attributes:
        patterns: Handle only the XPs that match all of these.
        state: Handle only the XPs in this state, or in one of these.
        old_code: Handle only the XPs whose files have changed since they ran.
        cancel: Cancel the XPs instead of launching them.
        clear: Cancel them, move their folders to the trash, and launch them afresh.
        on_drift: `"keep"` or `"rerun"`, for XPs under which a default has changed.
        dry_run: Show the plan, and change nothing.
        init: With `dry_run`, create the XPs' folders all the same.
        confirm: Show the plan and ask first. A function gets the plan's text and returns consent.
        yes: Agree to every question, as to dropping XPs that another user has launched.
        verbose: With `dry_run`, show the sbatch scripts too.
        monitor: Watch until every XP has ended.
        interval: Minutes between refreshes. By default a few seconds, growing to 30 on Slurm.
        fail_fast: When an XP fails while being watched, cancel the others.
        dashboard: Watch in the full-screen dashboard.
        trim: Cut all histories to the length of this row's.
        trim_last: Cut all histories to the length of the shortest.
        folder: Only print this row's folder.
        log: Only print this row's log.
        tail: Only follow this row's log.
        silent: Print nothing.
        jupyter: Draw HTML. By default, in a notebook.
        backend: `"auto"`, `"local"` or `"slurm"`. This and the next three beat the settings.
        workers: How many XPs run at a time on this machine.
        cluster: Use the settings of this cluster, or with `"none"` of no cluster.
        code: Which code jobs run: `"snapshot"`, `"clean"`, `"pushed"` or `"off"`.
    """

    patterns: Sequence[str] = field(default_factory=list)
    state: str | Sequence[str] | None = None
    old_code: bool = False
    cancel: bool = False
    clear: bool = False
    on_drift: str | None = None
    dry_run: bool = False
    init: bool = False
    confirm: bool | Callable[[str], bool] = False
    yes: bool = False
    verbose: bool = False
    monitor: bool = True
    interval: float | None = None
    fail_fast: bool = False
    dashboard: bool = False
    trim: int | None = None
    trim_last: bool = False
    folder: int | None = None
    log: int | None = None
    tail: int | None = None
    silent: bool = False
    jupyter: bool | None = None
    backend: str | None = None
    workers: int | None = None
    cluster: str | None = None
    code: str | None = None


RunGridArgs.__doc__ = f"{RunGridArgs.__doc__}{explained_options()}"


def merge_options(
    rules: SubmitRules, args: RunGridArgs, options: Mapping[str, Any]
) -> tuple[Request, RunGridArgs]:
    """With `options` on top of both. Whatever is wrong with them is raised here."""
    refuse_unknown("option", options, [*vars(rules), *vars(args)])
    args = dataclasses.replace(args, **{k: v for k, v in options.items() if k in vars(args)})
    switches = [name for name, default in vars(RunGridArgs()).items() if type(default) is bool]
    refuse_text(vars(args), [*switches, "jupyter", "interval", "trim", "folder", "log", "tail"])
    args.patterns = listed_patterns(args.patterns)
    action = Action.LAUNCH
    if args.cancel:
        action = Action.CANCEL
    elif args.clear:
        action = Action.CLEAR
    request = request_for(action, {**vars(rules), **options, **vars(args)})
    if args.cancel and (args.clear or any(vars(request.rules).values())):
        raise UsageError("--cancel launches nothing, so it cannot go with an option that does.")
    interval_in_seconds(args.interval)
    options_in(args)
    return request, args


def only_row(args: Any) -> int | None:
    """The row whose folder or log is all that is asked for."""
    return next((row for row in (args.folder, args.log, args.tail) if row is not None), None)


def relaunching_flags(options: Mapping[str, Any]) -> list[str]:
    """Those with which a second call would start again what the first has started."""
    names = () if options.get("dry_run") else ("clear", "replace", "replace_done", "retry")
    return [f"--{name.replace('_', '-')}" for name in names if options.get(name)]


def again(options: Mapping[str, Any]) -> str:
    """How to repeat a command with these options, so that nothing starts a second time."""
    flags = " and ".join(relaunching_flags(options))
    return f"again without {flags}" if flags else "again"
