"""A text file of metrics, which a program may append to or write anew at any time."""

import itertools
import os
import zlib
from collections.abc import Callable
from pathlib import Path, PurePath
from typing import BinaryIO

from ...store.xp.attempts import Followed
from ...store.xp.history import STEP
from .cells import Columns, UnreadableMetrics
from .csv_lines import CsvLines
from .file import MetricFile
from .json_lines import JsonLines
from .rows import FileRow, is_as_far, with_step

FORMATS: dict[str, Callable[[], CsvLines | JsonLines]] = {
    ".csv": CsvLines,
    ".tsv": CsvLines,
    ".jsonl": lambda: JsonLines(is_a_log=False),
    ".ndjson": lambda: JsonLines(is_a_log=False),
    ".json": lambda: JsonLines(is_a_log=True),
    ".txt": lambda: JsonLines(is_a_log=True),
    ".log": lambda: JsonLines(is_a_log=True),
}
_BLOCK_BYTES = 1 << 20


class TextFile(MetricFile):
    def __init__(self, path: Path, name: PurePath, record: Followed) -> None:
        super().__init__(path, name, record)
        self._cuts = record.cuts.setdefault(str(name), {})
        """The length of each line that an attempt has left unfinished, by where it starts."""
        self._unfinished: dict[str, int] = {}
        """The same for the last line, as long as it has no end."""
        self._had_one_row = False
        self._written_at = os.path.getmtime(path)
        self._start_over()
        self.expected = self._lines.expected
        size, _ = record.files.get(str(name), (0, 0))
        checksum = record.checksums.get(str(name))
        with path.open("rb") as file:
            copied = file.read(size)
        if checksum in (None, zlib.crc32(copied)):  # gridlib 0.2 noted none.
            self._parse(copied, is_whole=checksum is not None)
        else:
            self._cuts.clear()
        self.begin_attempt()

    def read(self, is_whole: bool) -> None:
        with self.path.open("rb") as file:
            is_rewritten = _checksum(file, self._offset) != self._checksum
            if is_rewritten:
                self._cuts.clear()
            if is_rewritten or self.problem:  # A look in the middle of a rewrite may see garbage.
                self._had_one_row = len(self._content) == 1
                self._start_over()
            self._written_at = os.fstat(file.fileno()).st_mtime
            file.seek(self._offset)
            data = file.read()
        self._unfinished = _unfinished_line(data, self._offset)
        is_an_old_cut = self._unfinished and self._unfinished.items() <= self._cuts.items()
        if is_an_old_cut and self._written_at <= self._written_before:
            is_whole = False  # This program has ended well, but an earlier one wrote the file.
        self._parse(data, is_whole)
        self._match_with_former_rows(is_whole)
        self._record.files[str(self.name)] = [self._offset, len(self._content)]
        self._record.checksums[str(self.name)] = self._checksum
        if not self.looks:
            self._began = self._written_at
            self._began_exactly = len(self.rows) == 1

    def begin_attempt(self) -> None:
        super().begin_attempt()
        self._earlier = self._content[:]
        self._written_before = self._written_at
        self._cuts.update(self._unfinished)
        self.is_continued = self.has_metrics = bool(self._earlier)

    def _start_over(self) -> None:
        self._lines = FORMATS[self.path.suffix.lower()]()
        self._columns = Columns()
        self._stepless_columns = Columns(may_have_a_config=True)
        self._names = {}
        self._content: list[FileRow] = []
        """The rows that the file has now."""
        self._offset = self._checksum = self.line_count = 0
        self.problem = ""

    def _parse(self, data: bytes, is_whole: bool) -> None:
        lines = data.splitlines(keepends=True)
        if not is_whole and _unfinished_line(data, self._offset):
            lines.pop()
        try:
            for line in lines:
                self.line_count += 1
                self._parse_line(line)
            if is_whole:
                self._lines.end()
        except UnreadableMetrics as error:
            self.problem = f"{self.name}, line {self.line_count}: {error}"

    def _parse_line(self, line: bytes) -> None:
        row = self._lines.read(self._without_cut_start(line))
        stepped = with_step(row)
        # A config may have `steps` too.
        is_of_the_table = self._lines.columns or (STEP in stepped and "steps" not in row)
        columns = self._columns if is_of_the_table else self._stepless_columns
        columns.check(row, self.line_count)
        if stepped:
            self._content.append(self._with_split(stepped, self._lines.columns or row))
        self._offset += len(line)
        self._checksum = zlib.crc32(line, self._checksum)

    def _without_cut_start(self, line: bytes) -> str:
        """What a program appends after a kill follows the half line that the kill has left."""
        length = self._cuts.get(str(self._offset))
        if length:
            rest = line[length:].decode(errors="replace")
            if rest.strip() and self._lines.is_whole(rest):
                return rest
            was_ended = not rest.strip() and self._content
            if was_ended and not self._lines.is_whole(line.decode(errors="replace")):
                return ""
        try:
            return line.decode("utf-8-sig", self._lines.decoding_errors)
        except UnicodeDecodeError:
            raise UnreadableMetrics("it is not UTF-8. Write the file in UTF-8") from None

    def _match_with_former_rows(self, is_whole: bool) -> None:
        content = self._content
        former = self._earlier + self.rows if self.is_continued else self.rows
        is_only_shorter = len(content) < len(former) and former[: len(content)] == content
        if not content or (is_only_shorter and not is_whole):  # The rest may be on its way.
            return
        self.is_continued = bool(self._earlier) and content[: len(self._earlier)] == self._earlier
        if self.is_continued:
            self._set_rows(content[len(self._earlier) :])
        else:
            self._set_rows(self._rows_before(content) + content)

    def _rows_before(self, content: list[FileRow]) -> list[FileRow]:
        """A program may keep only its latest rows in a file."""
        first = content[0]
        if STEP in first:
            return list(itertools.takewhile(lambda row: _precedes(row, first), self.rows))
        if not (self._had_one_row and len(content) == 1):
            return []
        if self.rows and self.rows[-1].items() <= first.items():
            return self.rows[:-1]
        return self.rows


def _unfinished_line(data: bytes, offset: int) -> dict[str, int]:
    """The length of the last line by its offset, if it has no end."""
    start = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
    return {str(offset + start): len(data) - start} if data[start:] else {}


def _precedes(row: FileRow, other: FileRow) -> bool:
    return STEP in row and not is_as_far(row, other)


def _checksum(file: BinaryIO, size: int) -> int:
    checksum = 0
    for start in range(0, size, _BLOCK_BYTES):
        checksum = zlib.crc32(file.read(min(_BLOCK_BYTES, size - start)), checksum)
    return checksum
