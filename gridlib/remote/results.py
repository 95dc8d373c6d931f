"""What `run_grid` returns from a cluster: each XP, with a temporary copy of its history."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..experiment.core import Config, Experiment, Later
from ..explore.explorer import Explorer
from ..mains.program import Program
from ..ranking.objective import overruled
from ..status.status import Facts, Status
from ..store.layout import Store
from ..store.xp.attempts import Beginning, HistoryState
from ..store.xp.folder import XPFolder
from ..store.xp.history import Ahead, Stamps, has_steps, read_history
from ..store.xp.history_writer import HistoryWriter
from ..store.xp.record import XPRecord
from ..tables.assemble.builder import NO_INFO, GridInfo, TableBuilder, best_shown
from ..tables.measure.histories import ShownHistory, has_own_history, history_of
from ..tables.options import TableOptions, asked_directions
from ..tables.row import Row
from ..tables.table import Table
from ..views.stored_grids import LoadedGrid
from .wire import Message, as_data


def beyond_the_row(status: Status) -> Message:
    """What a row leaves out."""
    xp = status.xp
    entries = read_history(xp.files).entries
    data: Message = {
        "words": xp.words,
        "main": xp.main_name,
        "identity": (xp.delta, xp.config) if xp.inputs else None,
        "record": status.facts.record and status.facts.record.as_dict(),
        "alive": status.alive,
        "entries": entries,
        "has_steps": has_steps(xp.files, entries),
    }
    if has_own_history(xp):
        hooked = history_of(status)
        data["hooked"] = hooked._replace(entries=list(map(as_data, hooked.entries)))
    return data


class RemoteTableBuilder(TableBuilder):
    """The cluster has computed the metrics. Only for another `best` are they computed here."""

    def __init__(
        self, table: Table, described: Sequence[Message], program: Program, explorer: Explorer
    ) -> None:
        copies = tempfile.TemporaryDirectory(prefix="gridlib-")
        self._statuses = []
        self._hooked = {}
        for row, data in zip(table.rows, described, strict=True):
            self._statuses.append(_status(row, data, program, copies))
            if "hooked" in data:
                self._hooked[row.index] = ShownHistory(*data["hooked"])
        self._received = table
        super().__init__(table.name, self._statuses, explorer, lambda _: table.trim)

    def loaded_grid(self) -> LoadedGrid:
        received = self._received
        info = GridInfo(objectives=received.objectives, row_filter=received.row_filter)
        return LoadedGrid(self._statuses, self, info)

    def table(
        self, statuses: Sequence[Status], options: TableOptions, info: GridInfo = NO_INFO
    ) -> Table:
        received = self._received
        objectives = overruled(info.objectives, asked_directions(options))
        best = best_shown(options, objectives)
        table = received._replace(options=options, objectives=objectives, best=best)
        if _what_counts(table) == _what_counts(received):
            return table
        here = super().table(statuses, options, info)
        rows = [
            replace(old, metrics=new.metrics, remarks=new.remarks)
            for old, new in zip(received.rows, here.rows, strict=True)
        ]
        return table._replace(rows=rows, problem=here.problem)

    def history(
        self, status: Status, stamps: Stamps | None = None, ahead: Ahead | None = None
    ) -> ShownHistory:
        return self._hooked.get(status.row) or history_of(status, stamps, ahead)


def _what_counts(table: Table) -> object:
    """What decides the entry at which its rows are shown."""
    return table.best and (table.best, table.options.best, asked_directions(table.options))


class _RemoteExperiment(Experiment):
    """Its `folder` is on the cluster."""

    copies: tempfile.TemporaryDirectory[str]
    row: int

    @property
    def files(self) -> XPFolder:
        return XPFolder(Path(self.copies.name, str(self.row)))


def _status(
    row: Row, data: Message, program: Program, copies: tempfile.TemporaryDirectory[str]
) -> Status:
    store = Store(Path(row.folder).parents[1])
    owner = program if row.main == (program.given_name or "") else None
    cfg = Later(lambda: program.build(data["words"], store).cfg) if owner else Config(**row.config)
    delta, config = data["identity"] or (row.delta, row.config)
    xp = _RemoteExperiment(store, data["main"], cfg, data["words"], delta, config)
    xp.sig = row.sig
    xp.owner = owner
    xp.copies = copies
    xp.row = int(row.index)
    if data["entries"]:
        xp.files.attempts.mkdir(parents=True)
        HistoryState(has_steps=data["has_steps"]).write(xp.files.history_state_file)
        HistoryWriter(xp.files).set(data["entries"])
        if row.inherited_entries:
            Beginning(0, row.inherited_entries, row.inherited_steps, 0).write(
                xp.files.beginning_file
            )
    facts = Facts(data["record"] and XPRecord.of(data["record"]), job_id=row.job_id, log=row.log)
    return Status(xp, row.index, facts, row.state, row.note, alive=data["alive"])
