"""Answering `launcher.best` from the store, with the numbers that a table would show."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from ...errors import UsageError
from ...experiment.core import Experiment
from ...experiment.state import State
from ...explore.declaration import Answer, Declaration, Question
from ...explore.explorer import Explorer
from ...metrics.names import matching
from ...ranking.configs import configs_of
from ...ranking.objective import BEST, Objective, needed_objective
from ...ranking.rank import why_no_winner
from ...status.refresh import refresh_to_show
from ...status.status import Status
from ...status.workspace import Workspace
from ...store.agenda import Choice
from ...tables.arrange.winners import best_run, metric_column, ranked, value_of
from ...tables.assemble.builder import GridInfo, TableBuilder
from ...tables.assemble.code_versions import mixed_files
from ...tables.columns import Column, found_in
from ...tables.measure.histories import has_hook
from ...tables.options import TableOptions
from ...tables.row import Row
from ...tables.table import Table
from ...text import count, some
from ..races.review import has_overrun


def choose(unfinished: Collection[str], declaration: Declaration, question: Question) -> Answer:
    """`unfinished` has the signatures of XPs that are known to be running, or to run again."""
    xps = question.candidates
    metric = question.objective.metric
    statuses = [Status(xp, row) for row, xp in enumerate(xps)]
    if all(xp.sig not in unfinished for xp in xps):
        workspace = Workspace(declaration.store, declaration.settings)
        statuses = refresh_to_show(workspace, statuses)[0]
    is_made = all(status.is_done for status in statuses)
    latest = max(status.started for status in statuses) if is_made else 0
    declaration.outlook.choices.append(Choice([xp.sig for xp in xps], is_made, latest))
    if not is_made:
        return Answer([], f"waits for the best {metric} of {count(len(xps))}")
    try:
        return Answer(_best_first(declaration, question.objective, statuses))
    except UsageError as error:
        declaration.outlook.problems.append(f"There is no best {metric}: {error}")
        return Answer([], f"there is no best {metric}: {error}", is_blocked=True)


def _best_first(
    declaration: Declaration, objective: Objective, statuses: Sequence[Status]
) -> list[Experiment]:
    """The best XP of each config that can be ranked. Those that ended in NaN come last."""
    _refuse_unreadable(statuses)
    table = _table(declaration, objective, statuses, declaration.explorer)
    done = [row for row in table.rows if row.may_win]
    if not done:
        raise UsageError(f"none of its {count(len(statuses), 'candidate')} has completed.")
    names = sorted(column.name for column in found_in(done))
    if not (table.problem or matching(objective.metric, names)):
        raise UsageError(f"no candidate has it. They have: {some(names, 30, ', ') or 'no metric'}.")
    column = metric_column(table, objective.metric)
    by_name = needed_objective(column.name, table.objectives)
    configs = configs_of(table.rows, objective.over)
    ranking = ranked(configs, column, by_name)
    if not ranking.order:
        lacking = [row.sig for row in table.rows if value_of(row, column) is None]
        raise UsageError(why_no_winner(column.name, objective.over, lacking))
    whole = [configs[place] for place in (*ranking.order, *ranking.diverged)]
    rows = [best_run(runs, column, by_name) for runs in whole]

    notes = [f"of {count(len(statuses))}: {rows[0].sig} {rows[0].short_name}"]
    if len(ranking.best) > 1:
        notes[0] += f" (the first of {len(ranking.best):,} that tie)"
    most = max(map(len, configs))
    if objective.over and most == 1:
        notes.append(f"is no mean, since each config has one {' and '.join(objective.over)}")
    elif len(whole[0]) < most:
        notes.append(f"is a mean of {count(len(whole[0]))}, and other configs have up to {most}")
    files = mixed_files(done, table.versions)
    if files:
        notes.append(f"compares several versions of {some(files, 3, ', ')}")
    notes += _passed_over(table.rows, column, {run for runs in whole for run in runs})
    if has_hook(declaration.explorer):
        plain = _table(declaration, objective, statuses, None).rows
        plain_configs = [[plain[run.index] for run in runs] for runs in configs]
        for place in ranked(plain_configs, column, by_name).order[:1]:
            if best_run(plain_configs[place], column, by_name).sig != rows[0].sig:
                declaration.add_objective(replace(objective, needs_hook=True))
                notes.append("is by the explorer's numbers, so `status` marks none")
    declaration.outlook.notes += [f"The best {objective.metric} {note}" for note in notes]
    return [statuses[row.index].xp for row in rows]


def _table(
    declaration: Declaration,
    objective: Objective,
    statuses: Sequence[Status],
    explorer: Explorer | None,
) -> Table:
    options = TableOptions(best=objective.metric if objective.at == BEST else None, last=True)
    overrun = {status.xp.sig for status in statuses if _ran_on_after_losing(status, declaration)}
    info = GridInfo(objectives=declaration.objectives, overrun=overrun)
    return TableBuilder("", statuses, explorer).table(statuses, options, info)


def _passed_over(rows: Sequence[Row], column: Column, whole: Collection[Row]) -> Iterator[str]:
    """`whole` has the rows whose config has all its seeds."""
    sigs = defaultdict(list)
    for row in rows:
        number = value_of(row, column)
        if row.state is State.STOPPED:
            continue
        if row.state is State.CANCELLED:
            remark = "passes over {} that --retry would run after a cancel"
        elif row.state is not State.COMPLETED:
            remark = "passes over {} that did not complete"
        elif row.has_overrun:
            remark = "passes over {} that ran on after losing"
        elif number is None:
            remark = "passes over {} without a number for it"
        elif row not in whole:
            remark = "passes over {} whose config lacks some of its seeds"
        elif math.isnan(number):
            remark = "ranks last {} that ended in NaN"
        elif row.stale:
            remark = "counts {} whose inputs have run again since"
        else:
            continue
        sigs[remark].append(row.sig)
    for remark, group in sigs.items():
        yield f"{remark.format(count(len(group)))}: {some(group)}"


def _ran_on_after_losing(status: Status, declaration: Declaration) -> bool:
    declared = declaration.xps.get(status.xp.digest)
    return bool(declared and not declared.is_spared and has_overrun(status, declaration.grid))


def _refuse_unreadable(statuses: Sequence[Status]) -> None:
    """A candidate that has trained to its end may well be the best."""
    for status in statuses:
        attempt = status.facts.attempt
        if attempt and attempt.unreadable and attempt.exit_code == 0:
            raise UsageError(f"XP {status.xp.sig} has {attempt.cause}. Then use --retry.")
