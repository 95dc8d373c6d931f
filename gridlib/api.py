"""`run_grid` and its siblings."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .errors import UsageError
from .experiment.resources import SlurmConfig, options_of
from .explore.explorer import Explorer
from .explore.launcher import Launcher
from .gridrun import GridRun
from .mains.base import Main
from .monitor.notebook import NotebookView, in_notebook
from .monitor.results import Results
from .monitor.rows import Board
from .monitor.table_options import checked_options
from .monitor.views import View, terminal_view
from .options import RunGridArgs, merge_options
from .settings import load_settings
from .shepherd.farm import Farm, existing_store
from .shepherd.planner import SubmitRules

__all__ = ["RunGridArgs", "load_grid", "pull_grid", "run_grid"]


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
    view = _view(args)
    resources = slurm if isinstance(slurm, Mapping) else options_of(slurm) if slurm else {}
    if not isinstance(main, Main):
        raise UsageError(f"{main!r} is not a main. Decorate it with @gridlib.function_main.")
    if settings.remote:
        from .remote.notebook import run_grid_there

        board = run_grid_there(main, explorer, grid_name, rules, resources, args, settings, view)
        return Results(board, view)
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
    farm = Farm(existing_store(settings), settings)
    sheeps = farm.grid_sheeps(name, _listed(patterns))
    board = Board(name, sheeps, options=checked_options(options))
    board.warning = farm.observe_to_show(sheeps.values())
    return Results(board)


def pull_grid(
    name: str,
    patterns: Sequence[str] = (),
    *,
    cluster: str | None = None,
    files: Sequence[str] = (),
    dir: str | os.PathLike[str] | None = None,
) -> Results:
    """Bring a grid home from a cluster, as `gridlib pull` does, and load it.

    Args:
        files: Globs of further files to bring, such as `"*.pt"`.
    """
    from .remote.pulling import pull

    settings = load_settings(cluster=cluster, dir=dir and os.fspath(dir))
    store, name = pull(settings, _view(RunGridArgs()), name, _listed(patterns), _listed(files))
    return load_grid(name, patterns, store.root)


def _view(args: RunGridArgs) -> View:
    if args.silent:
        return View()
    if in_notebook() and args.jupyter is not False:
        return NotebookView()
    return terminal_view(every_refresh=args.interval is not None)


def _listed(words: Sequence[str]) -> list[str]:
    return [words] if isinstance(words, str) else list(words)
