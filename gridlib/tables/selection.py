"""Choosing XPs by patterns, which may also ask for their metrics and for the age of their code."""

import contextlib
import functools
from collections.abc import Mapping, Sequence
from typing import Any

from ..code.versions import IN_A_NOTEBOOK, WorkingTree, digest_of_text
from ..errors import StoreError, UsageError
from ..experiment.core import Experiment
from ..experiment.inputs import described
from ..experiment.state import State
from ..explore.explorer import Explorer
from ..explore.patterns import select
from ..mains.program import Program
from ..status.status import Facts, Status
from .assemble.builder import TableBuilder
from .assemble.cost import attempts_of, behind_the_results
from .options import TableOptions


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

    @functools.cache
    def metrics() -> dict[int, dict[str, Any]]:
        if refusal:
            raise UsageError(refusal)
        statuses = [Status(xp, row) for row, xp in xps.items()]
        table = TableBuilder("", statuses, explorer).table(statuses, TableOptions())
        return {row.index: row.metrics for row in table.rows}

    def is_old() -> dict[int, bool]:
        tree = WorkingTree()
        answers = {row: _has_old_code(xp, tree) for row, xp in xps.items()}
        return {row: answer for row, answer in answers.items() if answer is not None}

    told = dict(zip(xps, described(xps.values()), strict=True)) if patterns else xps
    return select(told, patterns, metrics, is_old, is_careful)


def _has_old_code(xp: Experiment, tree: WorkingTree) -> bool | None:
    """Whether a file behind its results has changed since. None if that is not known."""
    last, answers = None, []
    with contextlib.suppress(StoreError):
        last = xp.files.last_attempt()
    state = State.RUNNING if last and not last.outcome else State.UNKNOWN
    status = Status(xp, facts=Facts(attempt=last), state=state)
    for attempt in behind_the_results(status, attempts_of(status)):
        if sources := xp.files.read_sources(attempt.number):
            texts = tree.texts(sources)
            if IN_A_NOTEBOOK in sources.files and isinstance(xp.owner, Program):
                texts |= {IN_A_NOTEBOOK: own.encode()} if (own := xp.owner.own_text) else {}
            answers += [
                text is None or digest_of_text(text) != sources.files[name]
                for name, text in texts.items()
                if sources.files[name]
            ]
    return any(answers) if answers else None
