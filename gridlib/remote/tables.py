"""A Table as messages, and back. After the first, a message has only the rows that changed."""

import re
from typing import Any

from ..experiment.state import State
from ..ranking.objective import Objective
from ..tables.columns import Column
from ..tables.measure.histories import Trim
from ..tables.options import checked_options
from ..tables.row import Row
from ..tables.table import RowFilter, Table
from ..text import one_line
from .wire import Message, as_data


def encode_table(table: Table, before: Table | None) -> Message:
    sent = set(before.rows if before else ())
    return table._asdict() | {
        "rows": [_encode_row(row) for row in table.rows if row not in sent],
        "is_whole": sent.isdisjoint(table.rows),
        "later": list(map(_encode_row, table.later)),
        "options": vars(table.options),
        "objectives": [objective.as_stored() for objective in table.objectives],
        "meta": [as_data(vars(column)) for column in table.meta],
        "metrics": [as_data(vars(column)) for column in table.metrics],
    }


def decode_table(data: Message, before: Table | None) -> Table:
    is_whole = data.pop("is_whole")  # As it is once the grid has gained rows.
    rows = {row.index: row for row in before.rows} if before and not is_whole else {}
    rows |= {row["index"]: _decode_row(row) for row in data["rows"]}
    return Table(**data)._replace(
        rows=list(rows.values()),
        later=list(map(_decode_row, data["later"])),
        options=checked_options(data["options"]),
        objectives=list(map(Objective.from_stored, data["objectives"])),
        row_filter=RowFilter(*data["row_filter"]),
        meta=list(map(_column, data["meta"])),
        metrics=list(map(_column, data["metrics"])),
        colors=[code for code in data["colors"] if re.fullmatch(r"[\d;]+", code)],
        trim=data["trim"] and Trim(*data["trim"]),
    )


def _encode_row(row: Row) -> Message:
    fields = {name: getattr(row, name) for name in Row.__dataclass_fields__}
    return fields | {"metrics": as_data(row.metrics)}


def _decode_row(data: Message) -> Row:
    row = Row(**data)
    row.state = State(row.state)
    return row


def _column(data: Message) -> Column:
    texts: dict[str, Any] = {k: one_line(v) for k, v in data.items() if isinstance(v, str)}
    texts["path"] = tuple(map(str, data["path"]))
    return Column(**data | texts)
