"""One row for the XPs that differ only in their seed, or in some other parameters."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ...errors import UsageError
from ...experiment.names import split_names
from ...experiment.state import State
from ...ranking.configs import configs_of, folded_keys, refuse_split_seeds, varied_keys
from ...ranking.statistics import estimate, number_in
from ..row import Row, total
from ..table import Table


def refuse_wrong_means(table: Table, over: Sequence[str]) -> None:
    """Those that would lack the poor seeds, and those that would each be of one seed."""
    refuse_chosen_seeds(table, over)
    if not table.row_filter.by_state:
        refuse_split_seeds(table.rows, over)


def refuse_chosen_seeds(table: Table, over: Sequence[str]) -> None:
    patterns = table.row_filter.metric_patterns
    if over and patterns and set(over) != set(table.row_filter.over):
        keys = ",".join(over)
        raise UsageError(
            f"The pattern {patterns[0]!r} has chosen XPs by their results, so a mean over {keys} "
            f"would lack some. To apply it to the means, give --over {keys} along with it."
        )


def folded_rows(table: Table, over: Sequence[str]) -> list[Row]:
    """A row for each config. Only its completed XPs count in its means."""
    rows = table.rows
    if not (over and rows):
        return rows
    groups = [[r for r in runs if not r.is_superseded] or runs for runs in configs_of(rows, over)]
    varied = varied_keys(rows, besides=folded_keys(over, rows))
    configs = [runs[0].parameters for runs in groups]
    # A default is named too: a table in a paper has no base to compare with.
    deltas = [[(key, config[key]) for key in varied if key in config] for config in configs]
    labels, _ = split_names(deltas, configs, {key for row in rows for key in row.input_keys})
    base = rows[0].short_name if len(rows) == 1 else "(base)"
    return [_folded(runs, label or base, table) for label, runs in zip(labels, groups, strict=True)]


def reported_runs(config: Sequence[Row]) -> Sequence[Row]:
    """Its fresh runs, if it has any: the others may have chosen it, by their luck."""
    return [run for run in config if run.is_fresh] or config


def _folded(runs: list[Row], name: str, table: Table) -> Row:
    members = reported_runs(runs)
    done = [row for row in members if row.state is State.COMPLETED]
    codes = dict.fromkeys(code for row in done for code in row.all_code)
    return replace(
        members[0],
        short_name=name,
        members=members,
        earlier_runs=[run for run in runs if run.is_fresh != members[0].is_fresh],
        metrics=_means([row.metrics for row in done], table.options.spread),
        stale=any(row.stale for row in members),
        is_mixed=bool(table.mixed_files(done)),
        code=" ".join(codes) or None,
        elapsed_s=total([row.elapsed_s for row in runs]),
        gpu_hours=total([row.gpu_hours for row in runs]),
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
