"""What `run_grid` returns from a cluster: each XP, with a passing copy of its history."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from ..experiment.core import Experiment, Later
from ..explore.explorer import Explorer
from ..mains.program import Program
from ..results.builder import TableBuilder
from ..results.histories import History, has_own_history, history_of
from ..results.options import TableOptions
from ..results.row import Row
from ..results.table import Table
from ..shepherd.status import Facts, Status
from ..store.history import Stamps, has_steps, read_history
from ..store.history_writer import HistoryWriter
from ..store.layout import Store, XPFolder
from ..store.records import HistoryState
from .wire import Message, as_data


def describe(status: Status) -> Message:
    """What a row leaves out."""
    xp, entries = status.xp, read_history(status.xp.files).entries
    shown = as_data(history_of(status)) if has_own_history(xp) else None
    data = {"words": xp.words, "alive": status.alive, "entries": entries, "shown": shown}
    return data | {"has_steps": has_steps(xp.files, entries)}


class ReceivedResults(TableBuilder):
    """The cluster has computed the metrics. Only for another `best` are they computed here."""

    def __init__(
        self, table: Table, described: Sequence[Message], program: Program, explorer: Explorer
    ) -> None:
        copies = tempfile.TemporaryDirectory(prefix="gridlib-")
        pairs = list(zip(table.rows, described, strict=True))
        self.statuses = [_status(row, data, program, copies) for row, data in pairs]
        self._shown = {row.index: History(*data["shown"]) for row, data in pairs if data["shown"]}
        self._received = table
        super().__init__(table.name, self.statuses, explorer, lambda _: table.trim)

    def table(self, statuses: Sequence[Status], options: TableOptions, warning: str = "") -> Table:
        received, directions = self._received, self.directions(options)
        is_the_same_best = not options.best or directions == received.directions
        if options.best == received.options.best and is_the_same_best:
            return received._replace(options=options, directions=directions)
        return super().table(statuses, options, warning)

    def history(self, status: Status, stamps: Stamps | None = None) -> History:
        return self._shown.get(status.row) or history_of(status, stamps)


class _FarExperiment(Experiment):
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
    cfg = Later(lambda: program.build(data["words"], store).cfg)
    xp = _FarExperiment(store, program.name, cfg, data["words"], row.delta, row.config)
    xp.sig, xp.owner, xp.copies, xp.row = row.sig, program, copies, int(row.index)
    if data["entries"]:
        xp.files.attempts.mkdir(parents=True)
        HistoryState(has_steps=data["has_steps"]).write(xp.files.history_state_file)
        HistoryWriter(xp.files).set(data["entries"])
    facts = Facts(job_id=row.job_id, log=row.log)
    return Status(xp, row.index, facts, row.state, row.note, alive=data["alive"])
