"""The options of a launch, which `run_grid` and `gridlib grid` share."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .errors import UsageError, refuse_unknown, unknown
from .monitor.table_options import TableOptions
from .monitor.watch import interval_in_seconds
from .shepherd.drift import ON_DRIFT
from .shepherd.planner import SubmitRules


@dataclass(kw_only=True)
class RunGridArgs(TableOptions):
    """What `run_grid` does besides launching. Each field is also a flag of `gridlib grid`.

    Attributes:
        patterns: Handle only the XPs that match all of these.
        state: Handle only the XPs in this state, or in one of these.
        cancel: Cancel the XPs instead of launching them.
        clear: Cancel them, move their folders to the trash, and launch them afresh.
        on_drift: `"keep"` or `"rerun"`, for XPs under which a default has changed.
        dry_run: Show the plan, and change nothing.
        init: With `dry_run`, create the XPs' folders all the same.
        confirm: Show the plan and ask first. A function gets the plan's text and returns consent.
        verbose: With `dry_run`, show the sbatch scripts too.
        monitor: Watch until every XP has ended.
        interval: Minutes between refreshes. By default a few seconds, growing to 30 on Slurm.
        fail_fast: When an XP fails while being watched, cancel the others.
        dashboard: Watch in the full-screen dashboard.
        sort, reverse, top, columns, best, over, maximize, minimize: Arrange the table.
        trim: Cut all histories to the length of this row's.
        trim_last: Cut all histories to the length of the shortest.
        folder: Only print this row's folder.
        log: Only print this row's log.
        tail: Only follow this row's log.
        silent: Print nothing.
        jupyter: Draw HTML. By default, in a notebook.
        backend, workers, cluster, code: Override the settings of these names.
    """

    patterns: Sequence[str] = field(default_factory=list)
    state: str | Sequence[str] | None = None
    cancel: bool = False
    clear: bool = False
    on_drift: str | None = None
    dry_run: bool = False
    init: bool = False
    confirm: bool | Callable[[str], bool] = False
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


def merge_options(
    rules: SubmitRules, args: RunGridArgs, options: Mapping[str, Any]
) -> tuple[SubmitRules, RunGridArgs]:
    refuse_unknown("option", options, [*vars(rules), *vars(args)])
    rules = dataclasses.replace(rules, **{k: v for k, v in options.items() if k in vars(rules)})
    args = dataclasses.replace(args, **{k: v for k, v in options.items() if k in vars(args)})
    if args.cancel and (args.clear or any(vars(rules).values())):
        raise UsageError("--cancel launches nothing, so it cannot go with an option that does.")
    if args.dashboard and args.fail_fast:
        raise UsageError("--fail-fast belongs to the plain watch. Leave out it or --dashboard.")
    if args.on_drift not in (None, *ON_DRIFT):
        raise unknown("on_drift choice", str(args.on_drift), ON_DRIFT)
    interval_in_seconds(args.interval)
    return rules, args


def can_be_repeated(options: Mapping[str, Any]) -> bool:
    """Whether a second call with these options would start nothing that the first has started."""
    again = any(options.get(name) for name in ("retry", "replace", "replace_done", "clear"))
    return bool(options.get("dry_run")) or not again
