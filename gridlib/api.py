"""`run_grid`: declare, observe, plan, apply, watch."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .errors import SchedulerError, UsageError, unknown
from .experiment.resources import SlurmConfig, options_of, with_options
from .experiment.state import State
from .experiment.trackers import refuse_secrets
from .explore.explorer import Explorer
from .explore.launcher import Herd, Launcher
from .mains.base import Main
from .monitor.arranging import arrange
from .monitor.logs import follow_log, print_log
from .monitor.notebook import NotebookView, in_notebook
from .monitor.results import Results
from .monitor.rows import Board, TableOptions, as_list
from .monitor.views import View, terminal_view
from .monitor.watch import check_dashboard, open_dashboard, watch
from .settings import Settings, load_settings
from .shepherd.drift import ON_DRIFT
from .shepherd.fold import Fold, existing_store
from .shepherd.grid import Grid, Request
from .shepherd.planner import SubmitRules
from .shepherd.sheep import Sheep
from .shepherd.wording import count
from .store.locator import remember_store

__all__ = ["RunGridArgs", "load_grid", "run_grid"]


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


def run_grid(
    main: Main,
    explorer: Explorer | Callable[[Launcher], object],
    grid_name: str,
    rules: SubmitRules | None = None,
    slurm: SlurmConfig | Mapping[str, Any] | None = None,
    args: RunGridArgs | None = None,
    **options: Any,
) -> Results:
    """Launch what the grid lacks, cancel what it has dropped, and watch it until it has ended.

    Calling it again is always safe. Interrupting it stops the watching, not the jobs.

    Args:
        slurm: Resources on top of the main's. The explorer's own come on top of these.
        options: Any field of `RunGridArgs` or `SubmitRules`.

    Returns:
        The chosen XPs in the grid's order, as a list that a notebook draws as a table.
    """
    rules, args = merge_options(rules or SubmitRules(), args or RunGridArgs(), options)
    settings = load_settings(
        backend=args.backend, workers=args.workers, cluster=args.cluster, code=args.code
    )
    if args.silent:
        view = View()
    elif in_notebook() and args.jupyter is not False:
        view = NotebookView()
    else:
        view = terminal_view(every_refresh=args.interval is not None)
    resources = slurm if isinstance(slurm, Mapping) else options_of(slurm) if slurm else {}
    run = GridRun(main, explorer, grid_name, rules, resources, args, settings, view)
    board = run.execute()
    run.raise_refusals()
    return Results(board, view)


def load_grid(
    name: str,
    patterns: Sequence[str] = (),
    dir: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Results:
    """A grid's XPs from the store alone: it needs no training code, and launches nothing.

    The options arrange the table, as `sort` and `over` do for `run_grid`.
    """
    settings = load_settings(dir=dir and os.fspath(dir))
    fold = Fold(existing_store(settings), settings)
    sheeps = fold.grid_sheeps(name, [patterns] if isinstance(patterns, str) else patterns)
    board = Board(name, sheeps, options=TableOptions.checked(options))
    board.warning = fold.observe_to_show(sheeps.values())
    return Results(board)


def merge_options(
    rules: SubmitRules, args: RunGridArgs, options: Mapping[str, Any]
) -> tuple[SubmitRules, RunGridArgs]:
    for name in options:
        if name not in vars(rules) and name not in vars(args):
            raise unknown("option", name, [*vars(rules), *vars(args)])
    rules = dataclasses.replace(rules, **{k: v for k, v in options.items() if k in vars(rules)})
    args = dataclasses.replace(args, **{k: v for k, v in options.items() if k in vars(args)})
    if args.cancel and (args.clear or any(vars(rules).values())):
        raise UsageError("--cancel launches nothing, so it cannot go with an option that does.")
    if args.dashboard and args.fail_fast:
        raise UsageError("--fail-fast belongs to the plain watch. Leave out it or --dashboard.")
    if args.on_drift not in (None, *ON_DRIFT):
        raise unknown("on_drift choice", str(args.on_drift), ON_DRIFT)
    if args.interval is not None and not args.interval >= 0:
        raise UsageError(f"The interval must be a number of minutes, not {args.interval!r}.")
    return rules, args


def parse_states(names: str | Sequence[str] | None) -> frozenset[State]:
    known = {state.value: state for state in State}
    words = [word.lower() for word in as_list(names)]
    for word in words:
        if word not in known:
            raise unknown("state", word, known)
    return frozenset(known[word] for word in words)


def default_resources(settings: Settings, main: Main, asked: Mapping[str, Any]) -> SlurmConfig:
    """The site's settings fill the gaps that the caller and the main leave."""
    try:
        site = with_options(SlurmConfig(**main._fallback_resources), settings.slurm)
    except UsageError as error:
        raise UsageError(f"In the settings of {settings.root}: {error}") from None
    return with_options(with_options(site, main._resource_options()), asked)


class GridRun:
    """One call of `run_grid`, or one `gridlib grid`."""

    def __init__(
        self,
        main: Main,
        explorer: Explorer | Callable[[Launcher], object],
        name: str | None,
        rules: SubmitRules,
        resources: Mapping[str, Any],
        args: RunGridArgs,
        settings: Settings,
        view: View,
    ) -> None:
        if not isinstance(main, Main):
            raise UsageError(f"{main!r} is not a main. Decorate it with @gridlib.function_main.")
        self._table_options = TableOptions.checked(
            {k: getattr(args, k) for k in vars(TableOptions())}
        )
        self._args, self._view, self._name = args, view, name
        self._explorer = explorer if isinstance(explorer, Explorer) else Explorer(explorer)
        refuse_secrets(settings.trackers)
        self.fold = Fold(main._store(settings), settings, view.say)
        self._herd = Herd(main, self.fold.store, resources)
        patterns = [args.patterns] if isinstance(args.patterns, str | int) else args.patterns
        states = parse_states(args.state)
        request = Request(rules, patterns, states, args.cancel, args.clear, args.on_drift)
        self._grid = Grid(self.fold, self._herd, name, request)
        base = default_resources(settings, main, resources)
        with main._exploring(self.fold.store.grid(name).path if name else None):
            self._explorer(Launcher(self._herd, base))
        for option, value in resources.items():
            if any(
                getattr(item.slurm, option) != getattr(base, option)
                for item in self._herd.declared.values()
            ):
                self._herd.notes.append(
                    f"The explorer sets {option} itself, which beats {value!r}."
                )
        self.ask_if_large: Callable[[str], bool] | None = None
        self.watched = self.interrupted = self.declined = False

    def execute(self) -> Board:
        args, grid = self._args, self._grid
        if any(row is not None for row in (args.folder, args.log, args.tail)):
            return self._show_one()
        if args.trim is not None:
            self._declared(args.trim)
        # A faulty schema or option must not wait for a launch.
        sample = {
            row: Sheep(item.xp)
            for row, item in enumerate(self._herd.declared.values())
            if row < 1000
        }
        arrange(Board("", sample, self._explorer, options=self._table_options))
        if args.dashboard:
            check_dashboard(self._table_options)
        if not self._herd.declared:
            self._view.say("The explorer declares no XP. To declare one, call launcher(...).")
        for note in dict.fromkeys(self._herd.notes):
            self._view.say(note)
        if args.dry_run:
            if args.init:
                grid.init()
            self._view.say(f"{grid.preview(args.verbose)[1]}\nThis was a dry run.")
        else:
            ask = _ask_on_input if args.confirm is True else args.confirm or None
            above = self.fold.settings.ask_above
            if not ask and self.ask_if_large and len(self._herd.declared) > above:
                self.declined = not grid.apply(self.ask_if_large, above)
            else:
                self.declined = not grid.apply(ask)
            if self._name:
                remember_store(self.fold.settings.root, self.fold.store.root)
        if self.declined:
            self._view.say("Nothing was changed.")
        if not grid.rows and self._herd.declared:
            self._view.say("No XP matches.")
        board = self._board()
        self.watched = args.monitor and not (args.dry_run or args.cancel or self.declined)
        if self.watched:
            self._watch(board)
        board.update()
        self._view.finish(board)
        if self.watched and (stray := grid.stray_files()):
            self._view.say(
                f"Jobs saved {count(len(stray), 'file')} in their code snapshot, such as "
                f"{stray[0]}. Save in get_xp().folder, or use to_absolute_path()."
            )
        if self.interrupted:
            self._view.say(
                "Stopped watching. The jobs go on: run this again to watch, or cancel them."
            )
        return board

    def raise_refusals(self) -> None:
        if self._grid.refusals:
            raise SchedulerError("\n".join(self._grid.refusals))

    def _watch(self, board: Board) -> None:
        interval = self._args.interval
        interval_s = None if interval is None else max(interval * 60, 0.1)
        try:
            if self._args.dashboard:
                open_dashboard(self.fold, board, interval_s, self._grid.top_up)
                self.interrupted = any(row.sheep._alive for row in board.rows)
            else:
                watch(self.fold, self._grid, board, self._view, interval_s, self._args.fail_fast)
        except KeyboardInterrupt:
            self.interrupted = True
        finally:
            self._view.close()

    def _board(self) -> Board:
        args = self._args
        sheeps = {row: wanted.sheep for row, wanted in self._grid.rows.items()}
        trim_to = None if args.trim is None else self._declared(args.trim).xp
        return Board(
            self._name or "XP", sheeps, self._explorer, trim_to, args.trim_last, self._table_options
        )

    def _declared(self, row: int) -> Sheep:
        declared = list(self._herd.declared.values())
        if not 0 <= row < len(declared):
            raise UsageError(f"There is no row {row}: the table ends at row {len(declared) - 1}.")
        return Sheep(declared[row].xp)

    def _show_one(self) -> Board:
        args = self._args
        row = next(row for row in (args.folder, args.log, args.tail) if row is not None)
        self._grid.settle()
        sheep = self._declared(row)
        if args.folder is not None:
            self.fold.observer.read(sheep)
            print(sheep.xp.folder)
        else:
            self.fold.observe_to_show([sheep])
            print_log(sheep) if args.log is not None else follow_log(self.fold, sheep)
        return Board(self._name or "XP", {row: sheep}, self._explorer)


def _ask_on_input(plan: str) -> bool:
    return input(f"{plan}\nGo ahead? [y/N] ").strip().lower() in ("y", "yes")
