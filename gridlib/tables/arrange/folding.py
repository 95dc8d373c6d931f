"""One row for the XPs that differ only in their seed, or in some other parameters."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ...errors import UsageError
from ...experiment.names import split_names
from ...experiment.state import State
from ...ranking.configs import by_main, configs_of, folded_keys, refuse_split_seeds, varied_keys
from ...ranking.units import estimate_over_units, unit_keys, unit_of
from ..row import Row, peaks, total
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
    keys = {stage[0].main: _unit_keys(stage, groups, over) for stage in by_main(rows)}
    return [
        _folded(runs, label or base, keys[runs[0].main], table)
        for label, runs in zip(labels, groups, strict=True)
    ]


def _unit_keys(stage: list[Row], groups: Sequence[list[Row]], over: Sequence[str]) -> list[str]:
    folded = folded_keys(over, stage)
    configs = [runs for runs in groups if runs[0].main == stage[0].main]
    return unit_keys(configs, folded, varied_keys(stage, besides=folded))


def reported_runs(config: Sequence[Row]) -> Sequence[Row]:
    """Its fresh runs, if it has any: the others may have chosen it, by their luck."""
    return [run for run in config if run.is_fresh] or config


def _folded(runs: list[Row], name: str, keys: Sequence[str], table: Table) -> Row:
    members = reported_runs(runs)
    done = [row for row in members if row.state is State.COMPLETED]
    codes = dict.fromkeys(code for row in done for code in row.all_code)
    grids = dict.fromkeys(name for run in runs for name in run.grids or ())
    return replace(
        members[0],
        short_name=name,
        members=members,
        units=[unit_of(run, keys) for run in members],
        earlier_runs=[run for run in runs if run.is_fresh != members[0].is_fresh],
        metrics=_means([(unit_of(run, keys), run.metrics) for run in done], table.options.spread),
        grids=None if runs[0].grids is None else list(grids),
        stale=any(row.stale for row in members),
        is_mixed=bool(table.mixed_files(done)),
        code=" ".join(codes) or None,
        elapsed_s=total([row.elapsed_s for row in runs]),
        usage=peaks(runs),
        gpu_hours=total([row.gpu_hours for row in runs]),
    )


def _means(trees: Sequence[tuple[str, Mapping[str, Any]]], spread: str | None) -> dict[str, Any]:
    """From each run's unit and metrics."""
    means: dict[str, Any] = {}
    for key in dict.fromkeys(key for _, tree in trees for key in tree):
        values = [(unit, tree[key]) for unit, tree in trees if key in tree]
        subtrees = [(u, v) for u, v in values if type(v) is not float and isinstance(v, Mapping)]
        if subtrees:
            means[key] = _means(subtrees, spread)
        elif found := estimate_over_units(values, spread):
            means[key] = found
    return means
