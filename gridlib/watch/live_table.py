"""The table of a grid that is being watched."""

from dataclasses import dataclass

from ..tables.assemble.builder import NO_INFO, GridInfo, TableBuilder
from ..tables.options import TableOptions
from ..tables.table import Table
from ..views.stored_grids import LoadedGrid, stored_info
from .follower import Follower


@dataclass
class LiveTable:
    follower: Follower
    builder: TableBuilder
    options: TableOptions
    info: GridInfo = NO_INFO
    """As the watch begins. Later passes may add to it, if the grid `is_stored`."""
    is_stored: bool = True
    is_filtered: bool = False

    def grid(self) -> LoadedGrid:
        follower = self.follower
        info = self.info
        if self.is_stored and follower.grid is not None:
            outlook = follower.outlook(with_rows=not self.is_filtered)
            info = stored_info(follower.workspace.store, follower.grid, follower.statuses, outlook)
            objectives = list(dict.fromkeys([*info.objectives, *self.info.objectives]))
            info = info._replace(objectives=objectives, row_filter=self.info.row_filter)
        return LoadedGrid(follower.statuses, self.builder, info._replace(warning=follower.warning))

    def table(self) -> Table:
        return self.grid().table(self.options)
