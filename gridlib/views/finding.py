"""The table of all the XPs of a store that match, in any grid or none."""

from collections.abc import Callable, Iterator, Sequence

from ..experiment.describing import described
from ..explore.comparisons import PLAIN_WORD
from ..explore.patterns import on_metrics
from ..shepherd.lookup import matching_xps, stored_xps
from ..status.refresh import refresh_to_show
from ..status.status import Status
from ..status.workspace import Workspace
from ..store.layout import Store
from ..store.trash import list_set_aside
from ..store.xp.annotations import TAG, tags_of
from ..store.xp.folder import XPFolder
from ..tables.assemble.builder import GridInfo, TableBuilder
from ..tables.columns import meta_column
from ..tables.options import TableOptions
from ..tables.selection import select_rows
from ..tables.table import RowFilter, Table
from ..text import some


def found_table(
    workspace: Workspace,
    patterns: Sequence[str],
    options: TableOptions,
    is_wanted: Callable[[Status], bool],
) -> Table:
    """The oldest first. Only the XPs whose parameters match are observed and measured."""
    xps = stored_xps(workspace.store)
    by_metric = on_metrics(described(s.xp for s in xps), patterns) if patterns else []
    others = [pattern for pattern in patterns if pattern not in by_metric]
    observed, warning = refresh_to_show(workspace, matching_xps(xps, others))
    chosen = [status for status in observed if is_wanted(status)]
    row_filter = RowFilter(by_state=len(chosen) < len(observed))
    if by_metric and chosen:
        sigs = select_rows(_table(chosen, options, GridInfo(row_filter=row_filter)), by_metric)
        chosen = [status for status in chosen if status.xp.sig in sigs]
        row_filter = RowFilter(by_metric, options.over, row_filter.by_state)
    table = _table(chosen, options, GridInfo(row_filter=row_filter, warning=warning))
    holders = workspace.store.holders(row.sig for row in table.rows)
    for row in table.rows:
        row.grids = holders.get(row.sig, [])
    added = ["grid", "date", *(["tags"] if any(row.tags for row in table.rows) else [])]
    meta = [column for column in table.meta if column.meta != "sid"]
    notes = [f"#{row.index} note: {note}" for row in table.rows for note in row.notes]
    notes += _hints(workspace.store, patterns, is_empty=not chosen)
    # What races have saved cannot be told from a part of their XPs.
    return table._replace(meta=[*meta, *map(meta_column, added)], notes=notes, savings=())


def _hints(store: Store, patterns: Sequence[str], is_empty: bool) -> Iterator[str]:
    if any(pattern.lstrip("@").startswith(f"{TAG}=") for pattern in patterns):
        entries = list_set_aside(store.trash, store.drifted)
        tagged = [entry.sig for entry in entries if tags_of(XPFolder(entry.path))]
        if tagged:
            yield f"The trash has tagged XPs too: {some(tagged)}. See: gridlib restore --list"
    elif is_empty and any(map(PLAIN_WORD.fullmatch, patterns)):
        yield "A bare word is part of a name or signature. For a tag, write tag=WORD."


def _table(statuses: Sequence[Status], options: TableOptions, info: GridInfo) -> Table:
    ordered = sorted(statuses, key=lambda status: (not status.date, status.date))
    numbered = [status._replace(row=row) for row, status in enumerate(ordered)]
    return TableBuilder("Found", numbered).table(numbered, options, info)
