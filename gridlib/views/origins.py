"""From any list of Sheep, such as a slice or a sum of Results, to its table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..status.sheep import Sheep, status_of
from ..tables.assemble.builder import NO_INFO, GridInfo, TableBuilder
from ..tables.assemble.several_grids import joined
from ..tables.options import TableOptions
from ..tables.table import Table


@dataclass(eq=False)
class Origin:
    """The XPs that one call has loaded, and what makes their table."""

    sheeps: Sequence[Sheep]
    builder: TableBuilder
    info: GridInfo = NO_INFO

    def part(self, wanted: Sequence[Sheep], options: TableOptions) -> Table:
        """Rows keep the numbers and names that they have in the whole."""
        statuses = list(map(status_of, self.sheeps))
        if len({status.row for status in statuses}) < len(statuses):
            statuses = [status._replace(row=row) for row, status in enumerate(statuses)]
        table = self.builder.table(statuses, options, self.info)
        if list(wanted) == list(self.sheeps):
            return table
        rows = dict(zip(self.sheeps, table.rows, strict=True))
        shown = [rows[sheep] for sheep in wanted]
        return table._replace(rows=shown, later=(), notes=(), savings=(), time_left="")


def table_of(
    origins: Mapping[Sheep, Origin], options: TableOptions, if_empty: Origin
) -> tuple[Table, dict[str, Sheep]]:
    """The table, and each row's Sheep by its folder."""
    parts: dict[Origin, list[Sheep]] = {} if origins else {if_empty: []}
    for sheep, origin in origins.items():
        parts.setdefault(origin, []).append(sheep)
    tables = [origin.part(sheeps, options) for origin, sheeps in parts.items()]
    firsts: dict[str, Sheep] = {}
    for table, sheeps in zip(tables, parts.values(), strict=True):
        for row, sheep in zip(table.rows, sheeps, strict=True):
            firsts.setdefault(row.folder, sheep)
    return joined(tables), firsts


def origin_of_strays(sheeps: Sequence[Sheep]) -> Origin:
    """For Sheep that came another way, as from a Shepherd or by `append`."""
    return Origin(sheeps, TableBuilder("others", list(map(status_of, sheeps))))
