"""A board as messages, and back. After the first, a message has only the rows that changed."""

import functools
import json
import re
import tempfile
import zlib
from pathlib import Path
from typing import Any

from ..backends.base import Report
from ..experiment.state import State
from ..experiment.text import one_line
from ..experiment.xp import XP, Config, Later
from ..explore.explorer import Explorer
from ..mains.base import Main
from ..monitor.columns import Column, schema_of
from ..monitor.rows import Board, Row
from ..monitor.table_options import checked_options
from ..shepherd.sheep import Sheep
from ..store.history import has_steps, read_history
from ..store.layout import Store, XPFolder
from ..store.records import HistoryState, XPRecord
from .wire import Message, as_data


class BoardWriter:
    def __init__(self, with_histories: bool) -> None:
        self._with_histories = with_histories
        self._sent: dict[int, tuple[object, object]] = {}
        self._histories: dict[int, tuple[int, int]] = {}
        self._begun = False

    def changes(self, board: Board) -> Message:
        message = {name: getattr(board, name) for name in ("warning", "trimmed", "best_problem")}
        if not self._begun:
            self._begun, message["head"] = True, _head(board)
        message["rows"] = []
        for row in board.rows:
            sheep = row.sheep
            status = (sheep._state, sheep.note, sheep.job_id, sheep._alive, row.computed_for)
            sent = self._sent.get(row.index)
            if not sent or sent[0] != status or sent[1] is not row.metrics:
                self._sent[row.index] = status, row.metrics
                message["rows"].append(self._row(row))
        return message

    def _row(self, row: Row) -> Message:
        sheep = row.sheep
        data = status_of(sheep) | {
            "index": row.index,
            "alive": sheep._alive,
            "never_starts": bool(sheep._report and sheep._report.never_starts),
            "log": (log := sheep.log) and str(log),
        }
        data |= {"metrics": as_data(row.metrics), "problem": row.problem}
        if not self._with_histories:
            return data
        entries = read_history(sheep.xp._files).entries
        text = "".join(f"{json.dumps(entry)}\n" for entry in entries)
        length, checksum = self._histories.get(row.index, (0, 0))
        start = length if zlib.crc32(text[:length].encode()) == checksum else 0
        self._histories[row.index] = len(text), zlib.crc32(text.encode())
        data["has_steps"] = has_steps(sheep.xp._files, entries)
        return data | {"history": text[start:], "appended": bool(start)}


def status_of(sheep: Sheep) -> Message:
    record = sheep._record
    past = {"kept": record.kept, "began_with": record.began_with} if record else {}
    return {"state": sheep._state.value, "note": sheep.note, "job_id": sheep.job_id, "past": past}


def identity_of(xp: XP) -> Message:
    words: Message = {"sig": xp.sig, "main": xp._main, "argv": xp._words}
    return words | {"delta": xp.delta, "config": xp.config}


def _head(board: Board) -> Message:
    return {
        "name": board.name,
        "store": str(board.rows[0].sheep.xp._store.root) if board.rows else "",
        "options": vars(board.options),
        "schema": [[as_data(vars(c)) for c in columns] for columns in schema_of(board.explorer)],
        "directions": board.explorer.get_directions(),
        "colors": board.explorer.get_colors(),
        "xps": [[row.index, identity_of(row.sheep.xp)] for row in board.rows],
    }


class FarXP(XP):
    """Its `folder` is on the cluster. All that is read here is a passing copy of its history."""

    _copies: tempfile.TemporaryDirectory[str]
    _row: int

    @property
    def _files(self) -> XPFolder:
        return XPFolder(Path(self._copies.name, str(self._row)))


class FarSheep(Sheep):
    _log: Path | None = None

    @property
    def log(self) -> Path | None:
        return self._log


class FarExplorer(Explorer):
    def __init__(self, head: Message) -> None:
        self._head = head

    def get_grid_meta(self) -> list[Any]:
        return list(map(_column, self._head["schema"][0]))

    def get_grid_metrics(self) -> list[Any]:
        return list(map(_column, self._head["schema"][1]))

    def get_directions(self) -> dict[str, str]:
        return dict(self._head["directions"])

    def get_colors(self) -> list[str]:
        return [code for code in self._head["colors"] if re.fullmatch(r"[\d;]+", code)]


class FarBoard(Board):
    """Its metrics come with its rows. Only for another `best` are they computed here."""

    view_there: object = None

    def update(self) -> None:
        if self._view != self.view_there or any(row.computed_for for row in self.rows):
            super().update()


class BoardReader:
    def __init__(self, main: Main | None = None, explorer: Explorer | None = None) -> None:
        self.board: Board | None = None
        self._main, self._explorer = main, explorer

    def read(self, message: Message) -> Board:
        if self.board is None or "head" in message:
            self.board = self._new_board(message["head"])
            self._rows = {row.index: row for row in self.board.rows}
        board = self.board
        board.warning, board.best_problem = message["warning"], message["best_problem"]
        board.trimmed = message["trimmed"]
        for data in message["rows"]:
            _update(self._rows[data["index"]], data)
        return board

    def _new_board(self, head: Message) -> Board:
        store, sheeps = Store(Path(head["store"])), {}
        copies = tempfile.TemporaryDirectory(prefix="gridlib-")
        for index, own in head["xps"]:
            row = int(index)
            cfg: Any = Config(**own["config"])
            if self._main:
                cfg = Later(functools.partial(_cfg_of, self._main, own["argv"], store))
            xp = FarXP(store, own["main"], cfg, own["argv"], own["delta"], own["config"])
            xp.sig, xp._owner, xp._copies, xp._row = own["sig"], self._main, copies, row
            sheeps[row] = FarSheep(xp)
        options = checked_options(head["options"])
        board = FarBoard(head["name"], sheeps, self._explorer or FarExplorer(head), options=options)
        board.view_there = board._view
        return board


def _cfg_of(main: Main, words: list[str], store: Store) -> Any:
    return main._build(words, store).cfg


def _update(row: Row, data: Message) -> None:
    sheep, xp = row.sheep, row.sheep.xp
    assert isinstance(sheep, FarSheep)
    sheep._set(State(data["state"]), data["note"])
    sheep.job_id, sheep._alive = data["job_id"], data["alive"]
    sheep._log = data["log"] and Path(data["log"])
    sheep._report = Report(sheep._state, (), never_starts=data["never_starts"])
    sheep._record = XPRecord(xp.sig, xp._main, xp._words, xp.delta, xp.config, **data["past"])
    row.metrics, row.problem = data["metrics"], data["problem"]
    if "history" in data and (data["history"] or xp._files.path.exists()):
        xp._files.attempts.mkdir(parents=True, exist_ok=True)
        HistoryState(has_steps=data["has_steps"]).write(xp._files.history_state_file)
        with xp._files.history_file.open("a" if data["appended"] else "w") as file:
            file.write(data["history"])


def _column(data: Message) -> Column:
    texts: Message = {
        name: one_line(value) for name, value in data.items() if isinstance(value, str)
    }
    texts["path"] = tuple(map(str, data["path"]))
    return Column(**data | texts)
