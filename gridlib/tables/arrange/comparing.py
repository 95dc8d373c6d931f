"""Comparing rows: their means over seeds, and which are best. Every view asks here."""

import contextlib
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ...errors import UsageError
from ...experiment.names import split_names
from ...experiment.state import State
from ...metrics.names import matching, the_one
from ...ranking.configs import (
    configs_of,
    fitting_over,
    folded_keys,
    refuse_split_seeds,
    varied_keys,
)
from ...ranking.objective import BEST, Objective, objective_for
from ...ranking.rank import Values, best_position, rank, why_no_winner
from ...ranking.statistics import estimate, number_in
from ..columns import Column, found_in
from ..row import Row, total
from ..table import Table

MAY_LACK_SEEDS = "--state may have left out some seeds, so no config is ranked. Leave it out."


def refuse_wrong_means(table: Table, over: Sequence[str]) -> None:
    """Those that would lack the poor seeds, and those that would each be of one seed."""
    patterns = table.row_filter.metric_patterns
    if over and patterns and set(over) != set(table.row_filter.over):
        keys = ",".join(over)
        raise UsageError(
            f"The pattern {patterns[0]!r} has chosen XPs by their results, so a mean over {keys} "
            f"would lack some. To apply it to the means, give --over {keys} along with it."
        )
    if not table.row_filter.by_state:
        refuse_split_seeds(table.rows, over)


def folded_rows(table: Table, over: Sequence[str]) -> list[Row]:
    """A row for each config. Only its completed XPs count in its means."""
    rows = table.rows
    if not (over and rows):
        return rows
    groups = [[r for r in runs if not r.is_superseded] or runs for runs in configs_of(rows, over)]
    varied = varied_keys(rows, besides=folded_keys(over, rows))
    configs = [members[0].parameters for members in groups]
    # A default is named too: a table in a paper has no base to compare with.
    deltas = [[(key, config[key]) for key in varied if key in config] for config in configs]
    labels, _ = split_names(deltas, configs, {key for row in rows for key in row.input_keys})
    base = rows[0].short_name if len(rows) == 1 else "(base)"
    return [_folded(runs, label or base, table) for label, runs in zip(labels, groups, strict=True)]


def _folded(members: list[Row], name: str, table: Table) -> Row:
    done = [row for row in members if row.state is State.COMPLETED]
    codes = dict.fromkeys(code for row in done for code in row.all_code)
    return replace(
        members[0],
        short_name=name,
        members=members,
        metrics=_means([row.metrics for row in done], table.options.spread),
        stale=any(row.stale for row in members),
        is_mixed=bool(table.mixed_files(done)),
        code=" ".join(codes) or None,
        elapsed_s=total([row.elapsed_s for row in members]),
        gpu_hours=total([row.gpu_hours for row in members]),
    )


def _means(trees: Sequence[Mapping[str, Any]], spread: str | None) -> dict[str, Any]:
    means: dict[str, Any] = {}
    for key in dict.fromkeys(key for tree in trees for key in tree):
        values = [tree[key] for tree in trees if key in tree]
        numbers = [number for number in map(number_in, values) if number is not None]
        subtrees = [v for v in values if type(v) is not float and isinstance(v, Mapping)]
        if subtrees:
            means[key] = _means(subtrees, spread)
        elif numbers:
            means[key] = estimate(numbers, spread)
    return means


def _values(configs: Sequence[Sequence[Row]], column: Column) -> list[Values]:
    return [[number_in(column.value(r)) if r.may_win else None for r in runs] for runs in configs]


def winners(table: Table, rows: Sequence[Row], column: Column, objective: Objective) -> list[Row]:
    """Those of the table's rows, folded or not, that tie for the first place.

    If single XPs are ranked over their seeds, each config is represented by its best XP.
    """
    if objective.needs_hook and not (table.options.best or table.options.last):
        raise UsageError(
            f"The grid ranks by the {column.name} that its explorer computes, and the stored one "
            'gives another winner. Ask the results of run_grid, or give at="last" or at="best".'
        )
    over = table.options.over or fitting_over(objective.over, rows)
    if over and table.row_filter.by_state:
        raise UsageError(MAY_LACK_SEEDS)
    if not over or (rows and rows[0].members):
        best = rank(_values([row.runs for row in rows], column), objective).best
        return [rows[place] for place in best]
    rows = [row for row in rows if not row.is_superseded]
    refuse_wrong_means(table._replace(rows=rows), over)
    configs = configs_of(rows, over)
    values = _values(configs, column)
    best = rank(values, objective).best
    return [configs[place][best_position(values[place], objective) or 0] for place in best]


def best_row(table: Table, column: Column, objective: Objective) -> Row:
    """The winner among single XPs. If there is none, the error says why."""
    mains = {row.main for row in table.rows if column.value(row) is not None}
    rivals = [row for row in table.rows if row.main in mains]
    for winner in winners(table, rivals, column, objective):
        return winner
    lacking = [row.sig for row in rivals if not row.may_win or number_in(column.value(row)) is None]
    over = table.options.over or objective.over
    raise UsageError(f"There is no best: {why_no_winner(column.name, over, lacking)}")


def metric_column(table: Table, word: str) -> Column:
    """Of the metric that `word` names, among those of the completed XPs."""
    if table.problem:
        raise UsageError(table.problem)
    completed = [row for row in table.rows if row.may_win]
    if not completed:
        raise UsageError(f"No XP of {table.name} has completed, so none is best.")
    columns = {column.name: column for column in found_in(completed)}
    return columns[the_one(word, columns)]


def marked(table: Table, rows: Sequence[Row], column: Column) -> list[Row]:
    """The winners by the column's own objective. There are none where any could mislead."""
    objective = None if column.field else objective_for(column.name, table.objectives)
    if objective and is_at_its_entry(table, objective):
        with contextlib.suppress(UsageError):
            return winners(table, rows, column, objective)
    return []


def with_marks(table: Table, rows: Sequence[Row], column: Column) -> Column:
    values = (column.value(row) for row in rows)
    shown = (value for value in values if value is not None)
    if len(list(itertools.islice(shown, 2))) < 2:
        return column  # One value alone is not the best of anything.
    return replace(column, best={row.index for row in marked(table, rows, column)})


def best_first(
    table: Table, rows: Sequence[Row], column: Column, objective: Objective
) -> list[Row]:
    """Rows that cannot win follow those that can. Those without a number go last either way."""
    may_win = rank(_values([row.runs for row in rows], column), objective).order
    by_value = rank([[number_in(column.value(row))] for row in rows], objective)
    leaders = marked(table, rows, column)  # Over its seeds, the best XP may not be the luckiest.
    order = list(dict.fromkeys([*leaders, *(rows[p] for p in (*may_win, *by_value.order))]))
    if table.options.reverse:
        order.reverse()
    return list(dict.fromkeys([*order, *(rows[p] for p in by_value.diverged), *rows]))


def is_at_its_entry(table: Table, objective: Objective) -> bool:
    """Whether the rows have the values that the grid ranks by. The reader's choice beats that."""
    if table.options.best or table.options.last or not objective.call:
        return True
    if objective.at == BEST:
        return bool(table.best and matching(table.best, [objective.metric]))
    return not table.best
