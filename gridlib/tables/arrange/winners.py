"""Which rows are best. The table's mark and sort, the report and `Results.best` all ask here."""

import contextlib
import itertools
from collections.abc import Sequence
from dataclasses import replace

from ...errors import UsageError
from ...metrics.names import matching, the_one
from ...ranking.configs import configs_of, parameter_names
from ...ranking.objective import BEST, Objective, objective_for
from ...ranking.rank import Values, best_position, rank, why_no_winner
from ...ranking.statistics import number_in
from ..columns import Column, found_in
from ..row import Row
from ..table import Table
from .folding import refuse_wrong_means

MAY_LACK_SEEDS = "--state may have left out some seeds, so no config is ranked. Leave it out."


def winners(table: Table, rows: Sequence[Row], column: Column, objective: Objective) -> list[Row]:
    """Those of the table's rows, folded or not, that tie for the first place.

    If single XPs are ranked over their seeds, each config is represented by its best XP.
    """
    over = table.options.over or fitting_over(objective.over, rows)
    if over and table.row_filter.by_state:
        raise UsageError(MAY_LACK_SEEDS)
    if not over or (rows and rows[0].members):
        return [rows[place] for place in rank(_values(rows, column), objective).best]
    refuse_wrong_means(table, over)
    rows = [row for row in rows if not row.is_superseded]
    configs = [[rows[place] for place in places] for places in configs_of(rows, over)]
    values = [[_value(row, column) for row in config] for config in configs]
    best = rank(values, objective).best
    return [configs[place][best_position(values[place], objective) or 0] for place in best]


def best_row(table: Table, column: Column, objective: Objective) -> Row:
    """The winner among single XPs. If there is none, the error says why."""
    for winner in winners(table, table.rows, column, objective):
        return winner
    lacking = [row.sig for row in table.rows if _value(row, column) is None]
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
    rows: Sequence[Row], column: Column, objective: Objective, reverse: bool
) -> list[Row]:
    """Rows that cannot win follow those that can. Those without a number go last either way."""
    ranked = rank(_values(rows, column), objective).order
    by_value = rank([[number_in(column.value(row))] for row in rows], objective)
    order = list(dict.fromkeys([*ranked, *by_value.order]))
    if reverse:
        order.reverse()
    return [rows[place] for place in dict.fromkeys([*order, *by_value.diverged, *range(len(rows))])]


def is_at_its_entry(table: Table, objective: Objective) -> bool:
    """Whether the rows have the values that the grid ranks by. The reader's choice beats that."""
    if table.options.best or table.options.last or not objective.call:
        return True
    if objective.at == BEST:
        return bool(table.best and matching(table.best, [objective.metric]))
    return not table.best


def fitting_over(over: Sequence[str], rows: Sequence[Row]) -> list[str]:
    """Another main may lack those parameters."""
    names = parameter_names(rows) if over else {}
    return [word for word in over if word == "repetition" or matching(word, names)]


def _values(rows: Sequence[Row], column: Column) -> list[Values]:
    if rows and rows[0].members:
        return [[_value(run, column) for run in row.members] for row in rows]
    return [(number_in(column.value(row)) if row.may_win else None,) for row in rows]


def _value(run: Row, column: Column) -> float | None:
    return number_in(column.value(run)) if run.may_win else None
