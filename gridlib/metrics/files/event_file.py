"""The scalars in one of TensorBoard's files."""

import math
import os
import zlib
from pathlib import Path, PurePath
from typing import Any

from ...errors import import_extra
from ...store.xp.attempts import Followed
from ...store.xp.history import STEP
from .file import MetricFile
from .rows import FileRow, joined_by_step

_FRAME_BYTES = 16
"""Around each event: its length, and two checksums."""
_HEAD_BYTES = 24


class EventFile(MetricFile):
    expected = "Have the program log a scalar, and close its writer"

    def __init__(self, path: Path, name: PurePath, record: Followed) -> None:
        super().__init__(path, name, record)
        self._size, self._count = record.files.get(str(name), (0, 0))
        """How many bytes were read, and how many events with scalars they had."""
        self._size_at_start = self._size
        self._loader: Any = None
        self._loaded_bytes = 0
        self.has_metrics = self._count > 0

    def read(self, is_whole: bool) -> None:
        with self.path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
            size = file.seek(0, os.SEEK_END)
        if len(head) < _HEAD_BYTES:
            return
        # The head has the time. tensorboardX names its files by the second, so a writer may
        # overwrite the one before.
        key = str(self.name)
        if self._record.checksums.get(key) not in (None, zlib.crc32(head)):
            self._loader = None
            self._size_at_start = self._count = self._loaded_bytes = 0
        self._record.checksums[key] = zlib.crc32(head)
        if size == self._size_at_start:  # Events with images are slow to read.
            return
        self._add_rows(list(joined_by_step(self._new_rows())))
        self._size = max(size, self._loaded_bytes)
        self._record.files[key] = [self._size, self._count]
        self.problem = ""
        if is_whole and self._loaded_bytes < size:
            self._record.files[key] = [self._loaded_bytes, self._count]  # So a retry looks again.
            self.problem = (
                f"{self.name}, byte {self._loaded_bytes:,}: an event is damaged, and what follows "
                "is lost. Have the program close its writer"
            )

    def begin_attempt(self) -> None:
        super().begin_attempt()
        self._size_at_start = self._size

    def _new_rows(self) -> list[FileRow]:
        loaders = _module("backend.event_processing.event_file_loader")
        parse = _module("compat.proto.event_pb2").Event.FromString
        self._loader = self._loader or loaders.RawEventFileLoader(str(self.path))
        rows: list[FileRow] = []
        for data in self._loader.Load():
            event = parse(data)
            self._loaded_bytes += len(data) + _FRAME_BYTES
            self._began = min(self._began, event.wall_time or math.inf)
            self._began_exactly = self._began < math.inf
            if self._loaded_bytes <= self._size_at_start:
                continue
            if event.session_log.status == event.session_log.START:
                if self.purges_from is None or event.step < self.purges_from:
                    self.purges_from = event.step
                self._set_rows([row for row in self.rows + rows if row[STEP] < event.step])
                rows = []
            scalars = _scalars(event)
            if scalars:
                self._count += 1
                self._open_until = event.wall_time
                rows.append({STEP: event.step} | self._with_split(scalars, scalars))
        return rows


def _scalars(event: Any) -> FileRow:
    import numpy

    scalars = {}
    for value in event.summary.value:
        if value.HasField("simple_value"):
            number: Any = numpy.float32(value.simple_value)
        elif value.HasField("tensor") and not value.tensor.tensor_shape.dim:
            number = _module("util.tensor_util").make_ndarray(value.tensor)
        else:
            continue
        is_lightnings_placeholder = (value.tag, event.step, number) == ("hp_metric", 0, -1)
        if number.dtype.kind in "fiu" and not is_lightnings_placeholder:
            scalars[value.tag] = float(str(number))  # Through text, a 32-bit 0.1 stays 0.1.
    scalars.pop(STEP, None)  # The event's own step is the one that TensorBoard shows.
    return scalars


def _module(name: str) -> Any:
    return import_extra(f"tensorboard.{name}", "tensorboard")
