"""Choosing XPs by patterns, which may also ask for their metrics and for the age of their code."""

import contextlib
import functools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..code.versions import IN_A_NOTEBOOK, WorkingTree, digest_of_text
from ..errors import StoreError, UsageError
from ..experiment.core import Experiment
from ..experiment.describing import described
from ..experiment.state import State
from ..experiment.values import flatten
from ..explore.explorer import Explorer
from ..explore.patterns import select
from ..ranking.statistics import Estimate
from ..status.status import Facts, Status
from ..store.overlap import overlapped
from ..store.xp.annotations import TAG, annotations_of, texts_of
from .arrange.folding import folded_rows, refuse_wrong_means
from .assemble.code_versions import behind_the_results
from .assemble.cost import attempts_of
from .measure.metrics import metrics_of
from .table import Table


def select_xps(
    xps: Mapping[int, Experiment],
    patterns: Sequence[str | int],
    explorer: Explorer | None = None,
    refusal: str = "",
    is_careful: bool = False,
) -> list[int]:
    """The rows that match. A pattern may name a parameter of an input, as `data.vocab=8000`.

    With a `refusal`, that is the error for a pattern that names no parameter. `is_careful` is
    for a command that cancels or clears.
    """
    if not patterns:
        return sorted(xps)

    @functools.cache
    def metrics() -> dict[int, dict[str, Any]]:
        if refusal:
            raise UsageError(refusal)
        statuses = [Status(xp, row) for row, xp in xps.items()]
        return dict(zip(xps, metrics_of(statuses, explorer), strict=True))

    def is_old() -> dict[int, bool]:
        tree = WorkingTree()
        changes = {row: _changed_files(xp, tree) for row, xp in xps.items()}
        return {row: any(changed) for row, changed in changes.items() if changed}

    def annotations(kind: str) -> dict[int, list[str]]:
        found = overlapped(annotations_of, [xp.files for xp in xps.values()], "Reading tags")
        return {row: texts_of(own, kind) for row, own in zip(xps, found, strict=True)}

    told = dict(zip(xps, described(xps.values()), strict=True))
    return select(told, patterns, metrics, is_old, is_careful, annotations)


def select_rows(
    table: Table, patterns: Sequence[str], among: Collection[str] | None = None
) -> set[str]:
    """The signatures that match, by what the table shows.

    If it is folded, a metric stands for its mean over those XPs that are `among` the chosen.
    """
    chosen = table._replace(rows=[row for row in table.rows if among is None or row.sig in among])
    refuse_wrong_means(chosen, table.options.over)
    metrics = {row.index: row.metrics for row in table.rows}
    for row in folded_rows(chosen, table.options.over):
        values = flatten(row.metrics).items()
        shown = {k: value.mean if isinstance(value, Estimate) else value for k, value in values}
        metrics.update((run.index, shown) for run in (*row.runs, *row.earlier_runs))
    rows = {row.index: replace(row, config={**row.config, **row.of_inputs}) for row in table.rows}

    def annotations(kind: str) -> dict[int, Sequence[str]]:
        return {index: row.tags if kind == TAG else row.notes for index, row in rows.items()}

    matching = select(rows, patterns, lambda: metrics, annotations=annotations)
    return {rows[index].sig for index in matching}.intersection(row.sig for row in chosen.rows)


def _changed_files(xp: Experiment, tree: WorkingTree) -> list[bool]:
    """For each known file behind its results, whether it has changed since."""
    last = None
    with contextlib.suppress(StoreError):
        last = xp.files.last_attempt()
    state = State.RUNNING if last and not last.outcome else State.UNKNOWN
    status = Status(xp, facts=Facts(attempt=last), state=state)
    answers = []
    for attempt in behind_the_results(status, attempts_of(status)):
        sources = xp.files.read_sources(attempt.number)
        if not sources:
            continue
        texts = tree.texts(sources)
        own_text = getattr(xp.owner, "own_text", None)
        if own_text and IN_A_NOTEBOOK in sources.files:
            texts[IN_A_NOTEBOOK] = own_text.encode()
        answers += [
            text is None or digest_of_text(text) != sources.files[name]
            for name, text in texts.items()
            if sources.files[name]
        ]
    return answers
