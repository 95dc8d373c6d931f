"""One way through the five steps: declare, observe, plan, apply, watch."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from .errors import SchedulerError, UsageError
from .experiment.resources import SlurmConfig, with_options
from .experiment.state import parse_states
from .experiment.trackers import refuse_secrets
from .explore.explorer import Explorer
from .explore.launcher import Herd, Launcher
from .mains.base import Main
from .monitor.arranging import arrange
from .monitor.desk import StoreDesk
from .monitor.logs import follow_log, print_log
from .monitor.rows import Board
from .monitor.table_options import TableOptions, as_list, checked_options
from .monitor.views import View
from .monitor.watch import interval_in_seconds, watch
from .options import RunGridArgs
from .progress import drawn_by
from .settings import Settings
from .shepherd.farm import Farm
from .shepherd.grid import Grid, Request
from .shepherd.planner import SubmitRules
from .shepherd.sheep import Sheep
from .shepherd.wording import count
from .store.locator import remember_store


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
        self._table_options = checked_options({k: getattr(args, k) for k in vars(TableOptions())})
        self._args, self._view, self._name = args, view, name
        self._explorer = explorer if isinstance(explorer, Explorer) else Explorer(explorer)
        refuse_secrets(settings.trackers)
        self.farm = Farm(main._store(settings), settings, view.say)
        self._herd = Herd(main, self.farm.store, resources)
        patterns = [args.patterns] if isinstance(args.patterns, str | int) else args.patterns
        states = parse_states(as_list(args.state))
        request = Request(rules, patterns, states, args.cancel, args.clear, args.on_drift)
        self._grid = Grid(self.farm, self._herd, name, request)
        base = default_resources(settings, main, resources)
        folder = self.farm.store.grid(name).path if name else None
        with main._exploring(folder), drawn_by(view.progress):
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

    def execute(self, resume: Mapping[str, Any] | None = None) -> Board:
        """`resume` has the `rows` and the `failed` XPs of a watch that is only to go on."""
        args, view = self._args, self._view
        if any(row is not None for row in (args.folder, args.log, args.tail)):
            return self._show_one()
        with drawn_by(view.progress):
            if resume:
                self._grid.resume(dict(resume["rows"]), resume["failed"])
            else:
                self._check()
                self._launch()
            board = self._board()
            board.update()
            self.watched = args.monitor and not (args.dry_run or args.cancel or self.declined)
            if self.watched:
                self._watch(board)
                board.update()
            view.finish(board)
        if self.watched and (stray := self._grid.stray_files()):
            view.say(
                f"Jobs saved {count(len(stray), 'file')} in their code snapshot, such as "
                f"{stray[0]}. Save in get_xp().folder, or use to_absolute_path()."
            )
        if self.interrupted:
            view.say("Stopped watching. The jobs go on: run this again to watch, or cancel them.")
        return board

    def raise_refusals(self) -> None:
        if self._grid.refusals:
            raise SchedulerError("\n".join(self._grid.refusals))

    def _check(self) -> None:
        args = self._args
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
            self._view.check_dashboard(self._table_options)
        if not self._herd.declared:
            self._view.say("The explorer declares no XP. To declare one, call launcher(...).")
        for note in dict.fromkeys(self._herd.notes):
            self._view.say(note)

    def _launch(self) -> None:
        args, grid = self._args, self._grid
        if args.dry_run:
            if args.init:
                grid.init()
            self._view.say(f"{grid.preview(args.verbose)[1]}\nThis was a dry run.")
        else:
            ask = ask_on_input if args.confirm is True else args.confirm or None
            above = self.farm.settings.ask_above
            if not ask and self.ask_if_large and len(self._herd.declared) > above:
                self.declined = not grid.apply(self.ask_if_large, above)
            else:
                self.declined = not grid.apply(ask)
            if self._name:
                remember_store(self.farm.settings, self.farm.store.root)
        if self.declined:
            self._view.say("Nothing was changed.")
        if not grid.rows and self._herd.declared:
            self._view.say("No XP matches.")

    def _watch(self, board: Board) -> None:
        flock, interval_s = self._grid.flock(), interval_in_seconds(self._args.interval)
        try:
            with drawn_by(None):
                if self._args.dashboard:
                    self._view.open_dashboard(StoreDesk(self.farm, board, interval_s, flock.top_up))
                    self.interrupted = any(sheep._alive for sheep in flock.sheeps)
                else:
                    watch(self.farm, flock, board, self._view, interval_s, self._args.fail_fast)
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
            self.farm.observer.read(sheep)
            print(sheep.xp.folder)
        else:
            self.farm.observe_to_show([sheep])
            print_log(sheep) if args.log is not None else follow_log(self.farm, sheep)
        return Board(self._name or "XP", {row: sheep}, self._explorer)


def ask_on_input(plan: str) -> bool:
    return input(f"{plan}\nGo ahead? [y/N] ").strip().lower() in ("y", "yes")
